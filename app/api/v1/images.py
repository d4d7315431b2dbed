"""The routes that take images, and the one that draws one."""

from functools import partial
from typing import Any

from fastapi import FastAPI, Request, Response
from PIL import Image
from pydantic import ValidationError

from capsnet.app.api.multipart import Upload
from capsnet.app.api.options import Options
from capsnet.app.api.replies import json_reply, negotiated_reply, reply_work
from capsnet.app.api.uploads import check_count, check_json_size, may_hold_options, unpack
from capsnet.app.api.v1 import openapi, queries
from capsnet.app.api.v1.openapi import Pose
from capsnet.app.api.v1.routes import Known, add_route
from capsnet.app.problems import invalid
from capsnet.app.service.call import Call
from capsnet.app.service.service import service_of
from capsnet.model.errors import CapsnetError
from capsnet.model.images.formats import READERS
from capsnet.model.images.png import to_png
from capsnet.model.kinds.classifier.api import ReconstructParameters
from capsnet.model.kinds.classifier.task import ClassPose
from capsnet.model.results import Failure, fields
from capsnet.model.tasks.base import Query, Task


async def _one_image(known: Known, request: Request) -> Response:
    asked = _ask_before_upload(request, known)
    async with Call(request) as call:
        files, options = await _unpack(call, request, known, most=1)
        if len(files) > 1:
            raise CapsnetError("this route takes one file: send several to /v1/batch")
        _, task = asked or _ask(request, known, options)
        result = _only(await call.run(task, [files[0].content]))
        return await call.reply(lambda: negotiated_reply(fields(result), request))


async def _many_images(known: Known, request: Request) -> Response:
    asked, settings = _ask_before_upload(request, known), service_of(request).settings
    async with Call(request) as call:
        files, options = await _unpack(call, request, known, max(settings.max_batch_files, settings.max_routing_files))
        query, task = asked or _ask(request, known, options)
        check_count(len(files), settings.max_routing_files if query.couplings else settings.max_batch_files, "split it")
        results = await call.run(task, [file.content for file in files], reply_work(query, len(files)))
        items = ({"index": k, "filename": files[k].filename, **fields(result)} for k, result in enumerate(results))
        return await call.reply(lambda: negotiated_reply({"results": list(items)}, request))


async def _one_pose(known: Known, request: Request) -> Response:
    asked = _ask_before_upload(request, known)
    async with Call(request) as call:
        pose = await call.parse(_parse_pose)
        _, task = _ask(request, known, (("model", pose.model),)) if pose.model else asked or _ask(request, known)
        pixels = _only(await call.run(task, [ClassPose(pose.label, pose.pose)]))
        return await call.reply(lambda: Response(to_png(Image.fromarray(pixels)), media_type="image/png"))


def _ask(request: Request, known: Known, options: Options = ()) -> tuple[Query, Task[Any, Any, Any]]:
    """`options` are the parameters that came in the body."""
    name, query = queries.parse_query(request.scope["query_string"], known, options)
    return query, query.task(service_of(request).model(request, name, query.kind))


def _ask_before_upload(request: Request, known: Known) -> tuple[Query, Task[Any, Any, Any]] | None:
    """A bare file brings no options, so a mistake in its query is refused without waiting for it."""
    return None if may_hold_options(request.headers.get("content-type", "")) else _ask(request, known)


async def _unpack(call: Call, request: Request, known: Known, most: int) -> tuple[list[Upload], Options]:
    content_type = request.headers.get("content-type", "")

    def parse(body: bytes) -> tuple[list[Upload], Options]:
        unpacked = unpack(body, content_type, most)
        return unpacked.files, queries.options_in(unpacked.fields, known.model_fields)

    return await call.parse(parse) if may_hold_options(content_type) else parse(call.take_body())


def _parse_pose(body: bytes) -> Pose:
    check_json_size(body)
    try:
        return Pose.model_validate_json(body)
    except ValidationError as error:
        raise invalid(error) from None


def _only(results: list[Any]) -> Any:
    [result] = results
    if isinstance(result, Failure):
        raise CapsnetError(result.detail, result.code)
    return result


def add_routes(app: FastAPI) -> None:
    add = partial(add_route, app)
    for name, route in queries.IMAGE_ROUTES.items():
        add(name, route.summary, route.parameters, _one_image, openapi.IMAGE_BODY, response_model=route.result)
    add("batch", "Many files at once", queries.BatchParameters, _many_images, openapi.BATCH_BODY, openapi.BATCH_REPLY)
    drawing = ReconstructParameters, _one_pose, openapi.POSE_BODY, openapi.PNG_REPLY
    add("reconstruct", "Draw a pose", *drawing, response_class=Response)
    add("explore", "For the explorer page", queries.ExploreParameters, _one_image, {}, include_in_schema=False)

    @app.get("/v1/explore/limits", include_in_schema=False)
    async def limits(request: Request) -> Response:
        """So that the page can refuse a file without uploading it."""
        return json_reply({"bytes": service_of(request).settings.max_body_bytes, "heic": "HEIF" in READERS})
