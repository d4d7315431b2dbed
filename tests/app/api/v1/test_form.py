import json
import os
import signal

import httpx
import psutil
import pytest

from capsnet.app.api.replies import to_json
from capsnet.app.client import Client
from capsnet.model import Predictor
from capsnet.model.results import fields
from tests import pdfs
from tests.app.server.test_supervisor import patched
from tests.forms import A4, fields_csv, form_page
from tests.pictures import encoded, sheet
from tests.processes import Server, capsnet, eventually, problem_of

FIELDS, BLANK = fields_csv("zip", "total").encode(), encoded(form_page(["", ""]))
PAGE = form_page(["03268", "27.5"], shift=(7, 9))


def stack(*pages, format="TIFF"):
    first, *others = (page.copy() for page in pages)  # Pillow keeps an appended image's last encoder settings
    return encoded(first, format, save_all=True, append_images=others, compression="tiff_lzw")


def test_the_route_the_client_the_predictor_and_the_command_agree(http, server, tmp_path):
    parts = {"file": stack(PAGE, sheet(A4), form_page(["945", ""]), format="PDF"), "fields": FIELDS, "reference": BLANK}
    for name, content in parts.items():
        (tmp_path / name).write_bytes(content)
    before = server.metric("capsnet_answers_total", model="numbers", status="blank")
    reply = http.post("/v1/form", files=parts).json()
    assert server.metric("capsnet_answers_total", model="numbers", status="blank") == before + 1
    assert list(reply) == ["model", "model_version", "pages"]
    assert [(page["page"], page.get("code")) for page in reply["pages"]] == [(1, None), (2, "page_mismatch"), (3, None)]
    assert [field["text"] for field in reply["pages"][0]["fields"].values()] == ["03268", "27.5"]

    printed = capsnet(
        "read", "file", "--fields", "fields", "--reference", "reference", "--json", cwd=tmp_path, status=1
    )
    assert list(map(json.loads, printed.stdout.splitlines())) == [{"path": "file"} | page for page in reply["pages"]]
    with Client(server.url, timeout=120) as client:
        for reader in (client, Predictor("numbers")):
            result = reader.read_form(tmp_path / "file", str(tmp_path / "fields"), BLANK)
            assert json.loads(to_json([fields(page) for page in result.pages])) == reply["pages"]


def test_with_no_reference_no_field_is_ok(http):
    document = stack(form_page(["945", ""]), PAGE)
    pages = http.post("/v1/form", files={"file": document, "fields": FIELDS}).json()["pages"]
    read = [(field["text"], field["reason"]) for page in pages for field in page["fields"].values()]
    assert read == [(text, "no_reference") for text in ("945", "", "03268", "27.5")]
    assert (
        json.loads(to_json([fields(page) for page in Predictor("numbers").read_form(document, FIELDS).pages])) == pages
    )


MANY_FIELDS = "name,left,top,right,bottom\n" + "".join(f"{k},0,0,1,1\n" for k in range(501))
MISTAKES = {
    "no fields": ({"fields": b""}, "", 400, "no_image", "'fields' is missing"),
    "no file": ({"file": None}, "", 400, "no_image", "named 'file'"),
    "bad fields": ({"fields": b"name,left\n"}, "", 422, "bad_parameter", "the fields' CSV has no header"),
    "many fields": ({"fields": MANY_FIELDS.encode()}, "", 413, "too_large", "over 500 fields"),
    "a scan for fields": ({"fields": bytes(300_000)}, "", 413, "too_large", "the right file"),
    "many pages": ({"file": pdfs.pdf(*[""] * 1001)}, "", 413, "too_large", "over 1,000 pages"),
    "text": ({"file": b"text"}, "", 415, "unsupported_format", "not an image"),
    "encrypted": ({"file": pdfs.encrypted()}, "", 415, "unsupported_format", "encrypted"),
    "bad reference": ({"reference": BLANK[:99]}, "", 400, "damaged_image", "the reference cannot be read"),
    "empty reference": ({"reference": b""}, "", 422, "bad_parameter", "'reference' is empty"),
    "mistyped reference": ({"refrence": BLANK}, "", 422, "bad_parameter", "did you mean 'reference'"),
    "a field of read": ({"digits": (None, "3")}, "", 422, "bad_parameter", "an option of /v1/read"),
    "a classifier": ({}, "?model=digits", 422, "bad_parameter", "/v1/classify"),
    "an option of read": ({}, "?digits=3", 422, "bad_parameter", "unknown query parameter"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_refused_before_any_page(http, name):
    changes, query, status, code, words = MISTAKES[name]
    parts = {name: part for name, part in ({"file": BLANK, "fields": FIELDS} | changes).items() if part is not None}
    assert words in problem_of(http.post(f"/v1/form{query}", files=parts), status, code)


def test_the_other_routes_point_here(http):
    assert "/v1/form" in problem_of(http.post("/v1/read", content=pdfs.pdf("")), 415, "unsupported_format")
    for route in ("read", "classify"):
        assert "/v1/form" in problem_of(
            http.post(f"/v1/{route}", content=stack(sheet(), sheet())), 415, "unsupported_format"
        )
    assert "/v1/form" in http.get("/openapi.json").json()["paths"]["/v1/read"]["post"]["summary"]


def test_each_page_has_the_services_limits_and_a_client_may_leave_between_pages():
    with (
        Server("numbers", max_image_pixels=3_000_000, max_decode_bytes=50_000_000) as server,
        Client(server.url) as client,
    ):
        pages = client.read_form(stack(sheet((1800, 1800)), PAGE, PAGE.convert("L")), FIELDS).pages
        assert [getattr(page, "code", None) for page in pages] == ["too_large", "too_large", None]
        assert "3,000,000 pixels" in pages[0].detail and "50,000,000" in pages[1].detail

        parts = {"file": stack(*[PAGE.convert("1")] * 60), "fields": FIELDS}
        with client._http.stream("POST", "/v1/form", files=parts, timeout=120) as reply:
            assert '"page":1' in next(line for line in reply.iter_lines() if "status" in line)
        eventually(lambda: len(server.logged(route="/v1/form")) == 2)
        assert [entry["status"] for entry in server.logged(route="/v1/form")] == [200, 499]
        assert server.metric("capsnet_stage_seconds_count", stage="infer") < 30
        assert not server.logged(message="request failed")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_stopping_every_process_of_the_service_spoils_no_page(number):
    def drawing():
        return psutil.Process(*server.workers()).children()

    parts = {"file": stack(PAGE, PAGE, format="PDF"), "fields": FIELDS, "reference": BLANK}
    with (
        Server("numbers", command=patched("import os; os.setsid()"), shutdown_timeout=600) as server,
        httpx.stream("POST", f"{server.url}/v1/form", files=parts, timeout=120) as reply,
    ):
        eventually(drawing)
        os.killpg(server.process.pid, number)
        assert [page["fields"]["zip"]["text"] for page in json.loads(reply.read())["pages"]] == ["03268"] * 2
