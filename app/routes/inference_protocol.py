"""The Open Inference Protocol's REST routes, which Triton's and KServe's clients speak."""

import math
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from typing import Any, get_args

import numpy as np
from fastapi import FastAPI, Request, Response

from capsnet.app import tensors
from capsnet.app.jobs import Job, check_count
from capsnet.app.replies import json_reply
from capsnet.app.service import not_ready, service_of
from capsnet.model.architecture import POSE_DIM
from capsnet.model.errors import CapsnetError
from capsnet.model.images.preprocess import Prepared
from capsnet.model.inference import Model, Query
from capsnet.model.results import Classification, Failure


class _Inference(Job):
    def __init__(self, request: Request) -> None:
        super().__init__(_model(request), Query("capsules"))
        self.settings = service_of(request).settings
        self.encoding = request.headers.get("content-encoding", "").lower()
        self.header_length = request.headers.get(tensors.HEADER_LENGTH)

    def unpack(self, body: bytes) -> Sequence[bytes | Prepared]:
        body = tensors.inflate(body, self.encoding, self.settings.max_body_bytes)
        asked, binary = tensors.parse_request(body, self.header_length)
        self.id = asked.id
        all_binary = asked.parameters is not None and asked.parameters.binary_data_output
        self.binary = dict.fromkeys(get_args(tensors.OutputName), all_binary)
        if asked.outputs:
            wishes = {output.name: output.parameters and output.parameters.binary_data for output in asked.outputs}
            self.binary = {name: all_binary if wish is None else bool(wish) for name, wish in wishes.items()}

        [image] = asked.inputs
        check_count(image.shape[0], self.settings.max_batch_files, "split it")
        if "couplings" in self.binary:
            check_count(image.shape[0], self.settings.max_routing_files, "name outputs other than `couplings`")
            self.query = Query("routing")
        if image.datatype == "BYTES":
            return tensors.read_files(image, binary)
        a = self.model.architecture
        pixels = tensors.read_pixels(image, binary, [a.channels, a.size, a.size])
        return [Prepared(one, (0, 0, a.size, a.size)) for one in pixels]

    def encode(self, results: list[Classification | Failure]) -> Response:
        for index, result in enumerate(results):
            if isinstance(result, Failure):
                raise CapsnetError(f"image {index}: {result.detail}", result.code)
        outputs = []
        for name, binary in self.binary.items():
            values = [getattr(result, name) for result in results]
            is_text = name in ("label", "status")
            outputs.append((name, [value or "" for value in values] if is_text else np.stack(values), binary))
        head = {"model_name": self.model.name, "model_version": self.model.version}
        return tensors.inference_reply(head if self.id is None else {**head, "id": self.id}, outputs)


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
    a = model.architecture

    def tensor(name: str, datatype: str, *shape: int) -> dict[str, Any]:
        return {"name": name, "datatype": datatype, "shape": [-1, *shape]}

    return json_reply(
        {
            "name": model.name,
            "versions": [model.version],
            "platform": "capsnet",
            "inputs": [tensor("image", "BYTES")],  # the protocol cannot list FP32 as a second form
            "outputs": [
                tensor("label", "BYTES"),
                tensor("status", "BYTES"),
                tensor("probabilities", "FP32", a.classes),
                tensor("poses", "FP32", a.classes, POSE_DIM),
                tensor("couplings", "FP32", a.iterations, math.prod(a.input_grid), a.classes),
            ],
        }
    )


async def infer(request: Request) -> Response:
    return await service_of(request).answer(request, _Inference(request))


def add_routes(app: FastAPI) -> None:
    """They are left out of the OpenAPI schema, because the protocol publishes its own."""
    add = partial(app.add_api_route, include_in_schema=False)
    add("/v2", server_metadata)
    add("/v2/health/live", server_live)
    add("/v2/health/ready", server_ready)
    for model in ("/v2/models/{name}", "/v2/models/{name}/versions/{version}"):
        add(model, model_metadata)
        add(f"{model}/ready", model_ready)
        add(f"{model}/infer", infer, methods=["POST"])
