"""The routes that take images, and the one that draws one."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.routing import APIRoute
from PIL import Image
from pydantic import ValidationError

from capsnet.app.api.replies import NPZ, fields, json_reply, negotiated_reply
from capsnet.app.api.uploads import Form, Options, check_count, check_json_size, may_hold_options, unpack
from capsnet.app.api.v1 import queries
from capsnet.app.api.v1.messages import Batch, Pose, upload_forms
from capsnet.app.problems import PROBLEMS, invalid
from capsnet.app.service.jobs import Job
from capsnet.app.service.service import service_of
from capsnet.model.errors import CapsnetError
from capsnet.model.images.formats import READERS
from capsnet.model.images.png import to_png
from capsnet.model.results import Capsules, Classification, Explanation, Failure, Reading, Routing
from capsnet.model.tasks.base import Query, Task
from capsnet.model.tasks.reconstruct import ClassPose


class _BareRoute(APIRoute):
    """Its endpoint takes the request as it is. FastAPI's own parsing would cost as much as the network does."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


@dataclass(frozen=True)
class _Call:
    """A request to one of these routes, whose body has not been read yet."""

    request: Request
    known: type[queries.Parameters]

    def ask(self, options: Options = ()) -> tuple[Query, Task[Any, Any, Any]]:
        name, query = queries.parse_query(self.request.scope["query_string"], self.known, options)
        return query, query.task(service_of(self.request).model(self.request, name, query.kind))

    def form(self, body: bytes, most: int) -> Form:
        return unpack(body, self.request.headers.get("content-type", ""), most, self.known.model_fields)

    def reply(self, document: dict[str, Any]) -> Response:
        return negotiated_reply(document, self.request.headers.get("accept", ""))


def _only(results: list[Any]) -> Any:
    [result] = results
    if isinstance(result, Failure):
        raise CapsnetError(result.detail, result.code)
    return result


def _one_image(call: _Call, body: bytes) -> Job:
    form = call.form(body, most=1)
    if len(form.files) > 1:
        raise CapsnetError("this route takes one file: send several to /v1/batch")
    _, task = call.ask(form.options)
    return Job(task, [form.files[0].content], lambda results: call.reply(fields(_only(results))))


def _many_images(call: _Call, body: bytes) -> Job:
    settings = service_of(call.request).settings
    form = call.form(body, max(settings.max_batch_files, settings.max_routing_files))
    query, task = call.ask(form.options)
    check_count(
        len(form.files), settings.max_routing_files if query.couplings else settings.max_batch_files, "split it"
    )
    filenames = [upload.filename for upload in form.files]

    def encode(results: list[Any]) -> Response:
        items = [{"index": k, "filename": filenames[k], **fields(result)} for k, result in enumerate(results)]
        return call.reply({"results": items})

    return Job(task, [upload.content for upload in form.files], encode, query.couplings)


def _one_pose(call: _Call, body: bytes) -> Job:
    check_json_size(body)
    try:
        asked = Pose.model_validate_json(body)
    except ValidationError as error:
        raise invalid(error) from None
    _, task = call.ask((("model", asked.model),) if asked.model else ())

    def encode(results: list[Any]) -> Response:
        return Response(to_png(Image.fromarray(_only(results))), media_type="image/png")

    return Job(task, [ClassPose(asked.label, asked.pose)], encode)


def add_routes(app: FastAPI) -> None:
    add = partial(_add_route, app)
    for name, summary, parameters, reply in (
        ("classify", "The label and each class's probability", queries.ClassifyParameters, Classification),
        ("capsules", "Also each class's pose", queries.CapsulesParameters, Capsules),
        ("routing", "Also every iteration's couplings", queries.RoutingParameters, Routing),
        ("explain", "Each grid cell's share of each class", queries.ExplainParameters, Explanation),
        ("read", "The whole number, and each of its characters", queries.ReadParameters, Reading),
    ):
        add(name, summary, parameters, _one_image, upload_forms(), response_model=reply)
    add(
        "batch",
        "Many files at once",
        queries.BatchParameters,
        _many_images,
        upload_forms(many=True),
        response_model=Batch,
    )
    pose = {"required": True, "content": {"application/json": {"schema": Pose.model_json_schema()}}}
    add(
        "reconstruct",
        "Draw a pose",
        queries.ReconstructParameters,
        _one_pose,
        pose,
        "image/png",
        response_class=Response,
    )
    add("explore", "For the explorer page", queries.ExploreParameters, _one_image, {}, include_in_schema=False)

    @app.get("/v1/explore/limits", include_in_schema=False)
    async def limits(request: Request) -> Response:
        """So that the page can refuse a file without uploading it."""
        return json_reply({"bytes": service_of(request).settings.max_body_bytes, "heic": "HEIF" in READERS})


def _add_route(
    app: FastAPI,
    name: str,
    summary: str,
    known: type[queries.Parameters],
    parse: Callable[[_Call, bytes], Job],
    body_schema: dict[str, Any],
    binary_reply: str = NPZ,
    **documentation: Any,
) -> None:
    async def endpoint(request: Request) -> Response:
        call = _Call(request, known)
        try:
            call.ask()  # so that a mistake is refused before the upload
        except CapsnetError:
            if not may_hold_options(request.headers.get("content-type", "")):
                raise
        return await service_of(request).answer(request, partial(parse, call))

    app.router.add_api_route(
        f"/v1/{name}",
        endpoint,
        route_class_override=_BareRoute,
        methods=["POST"],
        summary=summary,
        operation_id=name,
        tags=["images"],
        responses={200: {"content": {binary_reply: {"schema": {"type": "string", "format": "binary"}}}}, **PROBLEMS},
        openapi_extra={"parameters": queries.documented(known), "requestBody": body_schema},
        **documentation,
    )
