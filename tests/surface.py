"""The public surface, a line for each thing that a program may rely on.

`python -m tests.surface` prints the part of it that the docs show, for the fixture of a release.
"""

import dataclasses
import inspect
import re
from importlib import import_module
from pathlib import Path

import httpx
import torch

from capsnet.app.settings import Settings
from tests.pictures import SEVEN
from tests.processes import Server, capsnet

MODULES = ["capsnet.model", "capsnet.model.nn", "capsnet.model.training", "capsnet.app.client"]
MODEL = "/v2/models/digits"
PAGES = ["/", "/docs", "/v2", "/v2/health/live", "/v2/health/ready", MODEL, f"{MODEL}/ready", "/v1/models/digits"]
DOCS = Path(__file__).parents[1] / "docs"
UNDOCUMENTED_CALLS = r"\(self\b|\.forward\b|\.close\b|(CapsuleNetwork|CapsnetError)\(|\(options at "


def surface(http):
    return {*routes(http), *replies(http), *metrics(http), *commands(), *settings(), *python_names()}


def documented(lines):
    """Without the Python names that no page of the docs has, and without the layers that a model's card lists."""
    words = set(re.findall(r"\w+", " ".join(page.read_text() for page in DOCS.glob("*.md"))))

    def is_shown(line):
        if line.startswith("python"):
            return set(re.findall(r"(?<=[.(])\w+", line)) <= words and not re.search(UNDOCUMENTED_CALLS, line)
        return "architecture." not in line

    return set(filter(is_shown, lines))


def routes(http):
    for path, methods in http.get("/openapi.json").json()["paths"].items():
        for method, operation in methods.items():
            yield f"route {method} {path}"
            yield from (
                f"route {method} {path} takes {form}" for form in operation.get("requestBody", {}).get("content", ())
            )
            for parameter in operation.get("parameters", ()):
                for choice in parameter["schema"].get("enum", [""]):
                    yield f"route {method} {path} ?{parameter['name']}={choice}"
    yield from (f"route get {path}" for path in PAGES if http.get(path).status_code == 200)


def keys(document, prefix=""):
    if isinstance(document, dict):
        for name, value in document.items():
            yield from (f"{prefix}{name}", *keys(value, f"{prefix}{name}."))
    elif isinstance(document, list) and document:
        yield from keys(document[0], prefix)


def replies(http):
    file = SEVEN.read_bytes()
    posted = ["classify", "capsules", "routing?input_poses=true", "explain", "batch", "classify?model=absent"]
    posted += ["read?couplings=true", "batch?detail=read"]
    documents = {f"/v1/{route}": http.post(f"/v1/{route}", content=file).json() for route in posted}
    documents |= {path: http.get(path).json() for path in ("/v1/models", "/healthz", "/readyz", "/v2", MODEL)}
    image = {"name": "image", "datatype": "FP32", "shape": [1, 1, 28, 28], "data": [0] * 784}
    documents[f"{MODEL}/infer"] = inferred = http.post(f"{MODEL}/infer", json={"inputs": [image]}).json()
    for path, document in documents.items():
        yield from (f"reply {path} {key}" for key in keys(document))
    yield from (f"tensor {one['name']} {one['datatype']} {one['shape']}" for one in inferred["outputs"])
    for model in documents["/v1/models"]["models"] + documents["/v1/models"]["readers"]:
        yield f"model {model['name']} {model['labels']} {model['input_grid']}"


def metrics(http):
    for name, labels in re.findall(r"^(capsnet_\w+)(?:\{(.*)\})? ", http.get("/metrics").text, re.MULTILINE):
        yield " ".join(["metric", name, *sorted(re.findall(r'(\w+)="', labels)), *re.findall(r'stage="(\w+)', labels)])


def commands():
    for command in re.findall(r"^  ([a-z]+)  ", capsnet("--help").stdout.partition("Commands:")[2], re.MULTILINE):
        for line in re.findall(r"^  (--\S.*?)(?:  |$)", capsnet(command, "--help").stdout, re.MULTILINE):
            choices = re.search(r"[\[<](\S+\|\S+)[\]>]", line)
            for flag in re.findall(r"--[\w-]+", line):
                yield from (
                    f"flag {command} {flag} {choice}".strip() for choice in (choices[1] if choices else "").split("|")
                )


def settings():
    return (f"setting CAPSNET_{name.upper()}" for name in Settings.model_fields)


def python_names():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            value, path = getattr(module, name), f"python {module.__name__}.{name}"
            yield path
            if dataclasses.is_dataclass(value):
                yield from (f"{path}.{field.name}" for field in dataclasses.fields(value))
                continue
            yield from parameters(path, value)
            for member, method in inspect.getmembers(value, inspect.isroutine) if inspect.isclass(value) else ():
                if not member.startswith("_") and (getattr(method, "__module__", None) or "").startswith("capsnet"):
                    yield from (f"{path}.{member}", *parameters(f"{path}.{member}", method))
    nn = import_module("capsnet.model.nn")
    trace = nn.CapsuleNetwork.from_preset(decoder=False)(torch.zeros(1, 1, 28, 28))
    for name, result in (("network()", trace), ("route()", nn.route(torch.zeros(1, 1, 1, 1)))):
        yield from (f"python {name}.{member}" for member in dir(result) if not member.startswith("_"))


def parameters(path, function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        yield f"{path}({parameter.name}=)"
        if parameter.kind not in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD):
            yield f"{path}({parameter.name} at {place})"
        if parameter.default is not parameter.empty:
            yield f"{path}({parameter.name} is optional)"


if __name__ == "__main__":
    with Server() as server, httpx.Client(base_url=server.url, timeout=60) as client:
        print(*sorted(documented(surface(client))), sep="\n")
