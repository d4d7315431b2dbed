"""The Open Inference Protocol's REST routes, which Triton's and KServe's clients speak."""

from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
from fastapi import FastAPI, Request, Response

from capsnet.app.api.replies import json_reply
from capsnet.app.api.uploads import check_count
from capsnet.app.api.v2 import messages
from capsnet.app.api.v2.signatures import Signature, signature_of
from capsnet.app.service.jobs import Job
from capsnet.app.service.service import not_ready, service_of
from capsnet.model.arrays import Floats
from capsnet.model.errors import CapsnetError
from capsnet.model.results import Failure
from capsnet.model.tasks.model import Model


def _parse(request: Request, model: Model, body: bytes) -> Job:
    settings, headers = service_of(request).settings, request.headers
    body = messages.inflate(body, headers.get("content-encoding", "").lower(), settings.max_body_bytes)
    asked, binary = messages.parse_request(body, headers.get(messages.HEADER_LENGTH))
    signature, [image] = signature_of(model), asked.inputs
    wanted = asked.wanted(signature.outputs)
    query = signature.query(wanted, asked.parameters or messages.Parameters())
    check_count(image.shape[0], settings.max_batch_files, "split it")
    if query.couplings:
        check_count(image.shape[0], settings.max_routing_files, "name outputs other than `couplings`")
    sources: Sequence[object]
    if image.datatype == "BYTES":
        sources = messages.read_files(image, binary)
    elif signature.pixels:
        sources = list(messages.read_pixels(image, binary, signature.pixels))
    else:
        raise CapsnetError(f"the model {model.name!r} takes image files, as BYTES, not FP32")
    head = {"model_name": model.name, "model_version": model.version} | ({} if asked.id is None else {"id": asked.id})
    return Job(query.task(model), sources, partial(_encode, head, signature, wanted), query.couplings)


def _encode(head: dict[str, str], signature: Signature, wanted: dict[str, bool], results: list[Any]) -> Response:
    """The protocol has no null, so a missing text is empty and a missing number is 0."""
    for index, result in enumerate(results):
        if isinstance(result, Failure):
            raise CapsnetError(f"image {index}: {result.detail}", result.code)
    outputs: list[tuple[str, Floats | list[str], bool]] = []
    for name, binary in wanted.items():
        values = [getattr(result, name) for result in results]
        if signature.outputs[name] is None:
            outputs.append((name, [value or "" for value in values], binary))
        else:
            outputs.append((name, np.array([0 if value is None else value for value in values], np.float32), binary))
    return messages.inference_reply(head, outputs)


def _model(request: Request) -> Model:
    model = service_of(request).model(request, request.path_params["name"])
    if request.path_params.get("version", model.version) != model.version:
        raise CapsnetError(f"the only version of {model.name!r} is {model.version}", "unknown_model")
    return model


async def server_metadata() -> Response:
    return json_reply({"name": "capsnet", "version": version("capsnet"), "extensions": ["binary_tensor_data"]})


async def server_live() -> Response:
    return json_reply({"live": True})


async def server_ready(request: Request) -> Response:
    return _readiness(request, {})


async def model_ready(request: Request) -> Response:
    return _readiness(request, {"name": _model(request).name})


def _readiness(request: Request, subject: dict[str, str]) -> Response:
    if service_of(request).ready:
        return json_reply({**subject, "ready": True})
    return json_reply({**subject, "ready": False, "error": str(not_ready())}, 400)


async def model_metadata(request: Request) -> Response:
    model = _model(request)

    def tensor(name: str, shape: tuple[int, ...] | None) -> dict[str, Any]:
        return {"name": name, "datatype": "BYTES" if shape is None else "FP32", "shape": [-1, *(shape or ())]}

    return json_reply(
        {
            "name": model.name,
            "versions": [model.version],
            "platform": "capsnet",
            "inputs": [tensor("image", None)],  # the protocol cannot list FP32 as a second form
            "outputs": [tensor(name, shape) for name, shape in signature_of(model).outputs.items()],
        }
    )


async def infer(request: Request) -> Response:
    return await service_of(request).answer(request, partial(_parse, request, _model(request)))


def add_routes(app: FastAPI) -> None:
    """They are left out of the OpenAPI schema, because the protocol publishes its own."""
    add = partial(app.add_api_route, include_in_schema=False)
    add("/v2", server_metadata)
    add("/v2/", server_metadata)
    add("/v2/health/live", server_live)
    add("/v2/health/ready", server_ready)
    for model in ("/v2/models/{name}", "/v2/models/{name}/versions/{version}"):
        add(model, model_metadata)
        add(f"{model}/ready", model_ready)
        add(f"{model}/infer", infer, methods=["POST"])
