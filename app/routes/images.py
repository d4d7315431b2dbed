"""The routes that take images, and the one that draws one."""

from typing import Any

import numpy as np
from fastapi import FastAPI, Request, Response
from PIL import Image
from pydantic import ValidationError

from capsnet.app.jobs import Job, check_count
from capsnet.app.problems import invalid
from capsnet.app.queries import (
    BatchParameters,
    ImageParameters,
    ModelParameters,
    RoutingParameters,
    documented,
    parse_query,
)
from capsnet.app.replies import NPZ, fields, negotiated_reply
from capsnet.app.schemas import PROBLEMS, Batch, Pose, upload_forms
from capsnet.app.service import service_of
from capsnet.app.uploads import unpack
from capsnet.model.errors import CapsnetError
from capsnet.model.images.png import to_png
from capsnet.model.inference import Detail
from capsnet.model.results import Capsules, Classification, Explanation, Failure, Routing


class _QueriedJob(Job):
    def __init__(self, request: Request, known: type[ModelParameters], detail: Detail = "classify") -> None:
        name, query = parse_query(request.scope["query_string"], known, detail)
        self.service = service_of(request)
        super().__init__(self.service.model(request, name), query)
        self.content_type = request.headers.get("content-type", "")
        self.accept = request.headers.get("accept", "")


class _OneImage(_QueriedJob):
    def unpack(self, body: bytes) -> list[bytes]:
        first, *more = unpack(body, self.content_type, most=1)
        if more:
            raise CapsnetError("this route takes one file: send several to /v1/batch")
        return [first.content]

    def encode(self, results: list[Classification | Failure]) -> Response:
        [result] = results
        if isinstance(result, Failure):
            raise CapsnetError(result.detail, result.code)
        return negotiated_reply(fields(result), self.accept)


class _ManyImages(_QueriedJob):
    def unpack(self, body: bytes) -> list[bytes]:
        settings = self.service.settings
        most = settings.max_routing_files if self.query.detail == "routing" else settings.max_batch_files
        uploads = unpack(body, self.content_type, most)
        check_count(len(uploads), most, "split it")
        self.filenames = [upload.filename for upload in uploads]
        return [upload.content for upload in uploads]

    def encode(self, results: list[Classification | Failure]) -> Response:
        items = [{"index": k, "filename": self.filenames[k], **fields(result)} for k, result in enumerate(results)]
        return negotiated_reply({"results": items}, self.accept)


class _Reconstruction(_QueriedJob):
    def unpack(self, body: bytes) -> list[bytes]:
        if not self.model.architecture.decoder:
            raise CapsnetError(f"the model {self.model.name!r} has no decoder: train one with --decoder")
        try:
            self.asked = Pose.model_validate_json(body)
        except ValidationError as error:
            raise invalid(error) from None
        if self.asked.label not in (labels := self.model.card.labels):
            raise CapsnetError(f"unknown label {self.asked.label!r}: the known ones are {', '.join(labels)}")
        return []

    def encode(self, results: list[Classification | Failure]) -> Response:
        j = self.model.card.labels.index(self.asked.label)
        pixels = self.model.reconstruct(j, np.array(self.asked.pose, np.float32))
        return Response(to_png(Image.fromarray(pixels)), media_type="image/png")


def add_routes(app: FastAPI) -> None:
    """The endpoints take the bare request: FastAPI's own parsing would cost as much as the network does."""

    def add(
        name: str,
        summary: str,
        job: type[_QueriedJob],
        known: type[ModelParameters],
        detail: Detail,
        **docs: Any,
    ) -> None:
        async def endpoint(request: Request) -> Response:
            return await service_of(request).answer(request, job(request, known, detail))

        binary = {"schema": {"type": "string", "format": "binary"}}
        app.add_api_route(
            f"/v1/{name}",
            endpoint,
            methods=["POST"],
            summary=summary,
            operation_id=name,
            tags=["images"],
            responses={200: {"content": {docs.pop("media_type", NPZ): binary}}, **PROBLEMS},
            openapi_extra={"parameters": documented(known), "requestBody": docs.pop("body", upload_forms())},
            **docs,
        )

    add(
        "classify",
        "The label and each class's probability",
        _OneImage,
        ImageParameters,
        "classify",
        response_model=Classification,
    )
    add("capsules", "Also each class's pose", _OneImage, ImageParameters, "capsules", response_model=Capsules)
    add(
        "routing",
        "Also every iteration's couplings",
        _OneImage,
        RoutingParameters,
        "routing",
        response_model=Routing,
    )
    add(
        "explain",
        "Each grid cell's share of each class",
        _OneImage,
        ImageParameters,
        "explain",
        response_model=Explanation,
    )
    add(
        "batch",
        "Many files at once",
        _ManyImages,
        BatchParameters,
        "classify",
        response_model=Batch,
        body=upload_forms(many=True),
    )
    pose = {"required": True, "content": {"application/json": {"schema": Pose.model_json_schema()}}}
    add(
        "reconstruct",
        "Draw a pose",
        _Reconstruction,
        ModelParameters,
        "classify",
        response_class=Response,
        media_type="image/png",
        body=pose,
    )
