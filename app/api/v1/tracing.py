"""What the page /forms needs to trace a form's boxes. Only that page may rely on these routes."""

from functools import partial

from fastapi import FastAPI, Request, Response

from capsnet.app.api.replies import json_reply
from capsnet.app.api.v1.form import first_picture, parse_fields, picture_for_page
from capsnet.app.service.call import Call
from capsnet.app.service.service import service_of
from capsnet.model.kinds.reader.task import ReadQuery


def add_routes(app: FastAPI) -> None:
    @app.post("/v1/explore/page", include_in_schema=False)
    async def page(request: Request) -> Response:
        """A file's first page, since a browser can draw neither a PDF nor a TIFF."""
        async with Call(request) as call, request.app.state.page_turn:
            picture = await first_picture(call, call.take_body(), service_of(request).settings, "auto")
            content = await call.compute(partial(picture_for_page, picture))
            return await call.reply(lambda: json_reply(content))

    @app.post("/v1/explore/fields", include_in_schema=False)
    async def fields(request: Request) -> Response:
        """So that the page takes the same CSV as the command does."""
        async with Call(request) as call:
            named = await call.compute(partial(parse_fields, call.take_body(), ReadQuery()))
        listed = [
            {"name": name, "box": one.box, "digits": one.digits or "", "decimals": _cell(one.decimals)}
            for name, one in named.items()
        ]
        return json_reply({"fields": listed, "reference_size": next(iter(named.values())).reference_size})


def _cell(count: int | None) -> str:
    return "" if count is None else str(count)
