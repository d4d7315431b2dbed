"""The schema, and the clients that two generators make from it, against a real server."""

import base64
import json
from pathlib import Path

import pytest

from capsnet.app.api.v1.queries import IMAGE_ROUTES
from tests.pictures import SEVEN
from tests.processes import run, tool

PYTHON = """
import io, json, pathlib, sys

from generated import Client, models
from generated.api.images import batch, capsules, classify, reconstruct
from generated.api.models import list_models
from generated.types import File

client, seven = Client(sys.argv[1]), pathlib.Path(sys.argv[2]).read_bytes()

def files(*contents):
    return [File(io.BytesIO(content), f"{k}.png") for k, content in enumerate(contents)]

one = capsules.sync(client=client, body=models.ImageFile(*files(seven)))
batches = {
    detail: batch.sync(client=client, body=models.ImageFiles(files(seven, b"text")), detail=detail).results
    for detail in models.BatchDetail
}
good, bad = batches["capsules"]
drawn = reconstruct.sync(client=client, body=models.Pose(one.label, one.poses[7]))
print(json.dumps({
    "one": [one.label, len(one.poses[7])],
    "batch": [good.filename, good.label, len(good.poses[7]), bad.index, bad.code],
    "error": classify.sync(client=client, body=File(seven), model="cats").code,
    "types": {detail: [type(item).__name__ for item in items] for detail, items in batches.items()},
    "drawn": drawn.payload.read()[1:4].decode(),
    "model": list_models.sync(client=client).models[0].name,
}))
"""
TYPESCRIPT = """
import createClient from "openapi-fetch";
import type { components, paths } from "./api.js";

const client = createClient<paths>({ baseUrl: "{url}" }), image = "{image}";

const one = await client.POST("/v1/capsules", { body: { image } });
const label: string | null | undefined = one.data?.label;
// @ts-expect-error: the reply is typed, and has no such field
one.data?.couplings;

const form = new FormData();
form.append("file", new Blob([Uint8Array.from(atob(image), (byte) => byte.charCodeAt(0))]), "0.png");
form.append("file", new Blob(["text"]), "1.png");
const many = await client.POST("/v1/batch", {
  params: { query: { detail: "capsules" } }, body: { file: [] }, bodySerializer: () => form,
});
const batch = many.data?.results.flatMap((item): unknown[] =>
  item.status === "error" ? [item.index, item.code]
  : "poses" in item ? [item.filename, item.label, item.poses[7].length] : []);

const refused = await client.POST("/v1/classify", { params: { query: { model: "cats" } }, body: { image } });
const error: components["schemas"]["Problem"]["code"] | undefined = refused.error?.code;
// @ts-expect-error: the codes are listed
error === "no_such_code";

console.log(JSON.stringify({ one: [label, one.data?.poses[7].length], batch, error }));
"""
EXPECTED = {"one": ["7", 16], "batch": ["0.png", "7", 16, 1, "unsupported_format"], "error": "unknown_model"}


@pytest.fixture
def folder(http, tmp_path):
    (tmp_path / "openapi.json").write_bytes(http.get("/openapi.json").content)
    return tmp_path


def test_openapi_python_client_generates_a_whole_client(server, folder):
    generator = Path(tool("openapi-python-client")).resolve()
    (folder / "config.json").write_text('{"post_hooks": []}')  # they only format the code
    options = ["--config", "config.json", "--meta", "none", "--output-path", "generated", "--fail-on-warning"]
    run(generator, "generate", "--path", "openapi.json", *options, cwd=folder)
    # The generator's own environment has what its code imports.
    printed = json.loads(run(generator.with_name("python"), "-c", PYTHON, server.url, SEVEN, cwd=folder))
    types = {name: [f"{route.result.__name__}Item", "FailureItem"] for name, route in IMAGE_ROUTES.items()}
    assert printed == EXPECTED | {"types": types, "drawn": "PNG", "model": "digits"}


def test_openapi_typescript_generates_types_that_pass_strict_checks(server, folder):
    generator, compiler, node = map(tool, ("openapi-typescript", "tsc", "node"))
    modules = Path(generator).resolve().parents[2]
    if not (modules / "openapi-fetch").exists():
        pytest.skip("needs openapi-fetch beside openapi-typescript")
    (folder / "node_modules").symlink_to(modules)
    (folder / "package.json").write_text('{"type": "module"}')
    image = base64.b64encode(SEVEN.read_bytes()).decode()
    (folder / "main.ts").write_text(TYPESCRIPT.replace("{url}", server.url).replace("{image}", image))
    run(generator, "openapi.json", "--output", "api.ts", cwd=folder)
    run(compiler, "--strict", "--skipDefaultLibCheck", "--module", "nodenext", "main.ts", cwd=folder)
    assert json.loads(run(node, "main.js", cwd=folder)) == EXPECTED
