"""The Open Inference Protocol's REST routes, which Triton's and KServe's clients speak."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
from fastapi import FastAPI, Request, Response

from capsnet.app.api.replies import json_reply, reply_work
from capsnet.app.api.uploads import check_count
from capsnet.app.api.v1 import queries
from capsnet.app.api.v2 import messages
from capsnet.app.service.call import Call
from capsnet.app.service.service import not_ready, service_of
from capsnet.model.arrays import Floats
from capsnet.model.errors import CapsnetError
from capsnet.model.results import Failure
from capsnet.model.tasks.api import Signature
from capsnet.model.tasks.base import Model, Query

_MOST_PADDED = 4_000_000  # numbers in one output


@dataclass(frozen=True)
class _Inference:
    """A parsed request."""

    query: Query
    sources: Sequence[object]
    head: dict[str, str]  # how the reply begins
    wanted: dict[str, bool]  # the outputs, and for each whether to send it in binary


async def infer(request: Request) -> Response:
    model = _model(request)
    async with Call(request, request.headers.get("content-encoding", "").lower()) as call:
        asked = await call.parse(partial(_parse, request, model))
        results = await call.run(asked.query.task(model), asked.sources, reply_work(asked.query, len(asked.sources)))
        return await call.reply(
            partial(_encode, asked.head, model.checkpoint.kind.api.signature(model), asked.wanted, results)
        )


def _parse(request: Request, model: Model, body: bytes) -> _Inference:
    settings = service_of(request).settings
    asked, binary = messages.parse_request(body, request.headers.get(messages.HEADER_LENGTH))
    signature, [image] = model.checkpoint.kind.api.signature(model), asked.inputs
    wanted = asked.wanted(signature.outputs)
    # An option of /v1 is honoured or refused. Other parameters may be meant for a proxy, and are ignored.
    options = queries.options_in([*request.query_params.multi_items(), *asked.extra_parameters()], signature.options)
    for name, value in options:
        if image.datatype == "FP32" and value != "auto":
            raise CapsnetError(f"FP32 pixels are fed as they are: omit {name}, or send files as BYTES")
    _, query = queries.parse_query(b"", signature.route(wanted), options)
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
    return _Inference(query, sources, head, wanted)


def _encode(head: dict[str, str], signature: Signature, wanted: dict[str, bool], results: list[Any]) -> Response:
    """The protocol has no null, so a missing text is empty and a missing number is 0."""
    for index, result in enumerate(results):
        if isinstance(result, Failure):
            raise CapsnetError(f"image {index}: {result.detail}", result.code)
    outputs: list[tuple[str, Floats | list[str], bool]] = []
    for name, binary in wanted.items():
        values = [getattr(result, name) for result in results]
        if (shape := signature.outputs[name]) is None:
            outputs.append((name, [value or "" for value in values], binary))
        else:
            outputs.append((name, _tensor(values, shape), binary))
    return messages.inference_reply(head, outputs)


def _tensor(values: list[Any], shape: tuple[int, ...]) -> Floats:
    """Named numbers come in the order of the model's attributes."""
    lengths = [max(map(len, values)) if length < 0 else length for length in shape]
    if -1 in shape and len(values) * math.prod(lengths) > _MOST_PADDED:
        raise CapsnetError("padded to the longest, an output would be too large: send fewer images", "too_large")
    tensor = np.zeros((len(values), *lengths), np.float32)
    for row, value in zip(tensor[:, None], values, strict=True):
        if (value := [*value.values()] if isinstance(value, dict) else value) is not None and np.size(value):
            row[(0, slice(len(value))) if shape else 0] = value
    return tensor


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
            "outputs": [
                tensor(name, shape) for name, shape in model.checkpoint.kind.api.signature(model).outputs.items()
            ],
        }
    )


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
