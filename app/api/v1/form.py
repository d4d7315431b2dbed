"""The route that reads a document's pages as a form. A stack takes minutes, so each page is sent as it is done."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from functools import partial
from time import perf_counter
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.types import Receive, Scope, Send

from capsnet.app.api.multipart import no_image
from capsnet.app.api.options import Options
from capsnet.app.api.replies import json_reply, to_json
from capsnet.app.api.uploads import Unpacked, unpack
from capsnet.app.api.v1 import queries
from capsnet.app.api.v1.exploration import preview
from capsnet.app.api.v1.openapi import FORM_BODY
from capsnet.app.api.v1.routes import add_route
from capsnet.app.service.call import Call
from capsnet.app.service.job import decoding_limits, opened_within
from capsnet.app.service.service import service_of
from capsnet.app.settings import KIB, Settings
from capsnet.model.errors import CapsnetError
from capsnet.model.images.decode import Picture, decode
from capsnet.model.images.pages import Page, pages_of
from capsnet.model.kinds.reader.api import FormParameters
from capsnet.model.kinds.reader.card import ReaderCard
from capsnet.model.kinds.reader.forms.boxes import form_fields
from capsnet.model.kinds.reader.forms.task import PAGE_SIDE, Form, ReadForm, about_the_reference, failed_page
from capsnet.model.kinds.reader.results import FormReading, PageResult
from capsnet.model.kinds.reader.task import ReadQuery
from capsnet.model.options import Ink
from capsnet.model.results import fields

MAX_PAGES, MAX_FIELDS = 1000, 500
_LONGEST_CSV = 256 * KIB
_WORK = 16_000_000  # pixels of the backlog for a whole document, which lets a worker read seven at once
_DECODING, _DECODING_PER_PAGE = 30, 3  # seconds that a document's pages may take to decode, or to draw
_PICTURE_SIDE = 2000  # for the page /forms


class _Document:
    """One request's pages, from its upload to the lines of its reply."""

    def __init__(self, request: Request, call: Call, with_pictures: bool) -> None:
        self._request, self._call, self._with_pictures = request, call, with_pictures
        self._service = service_of(request)
        self._turn: asyncio.Lock = request.app.state.page_turn
        self._seconds_left = float(_DECODING)

    async def lines(self) -> AsyncGenerator[bytes]:
        """One JSON document, with a line for each page. A mistake in the request is raised before the first."""
        task, pages = await self._begin()
        yield to_json({"model": task.model.name, "model_version": task.model.version})[:-1] + b',"pages":[\n'
        for page in pages:
            async with self._turn:
                line = await self._read(task, page, len(pages))
            yield b"," * (page.number > 1) + line + b"\n"
        yield b"]}"

    async def _begin(self) -> tuple[ReadForm, list[Page]]:
        request, compute = self._request, partial(self._call.compute, work=_WORK)
        uploads, options = await self._call.parse(partial(_unpack, request.headers.get("content-type", "")))
        name, query = queries.parse_query(request.scope["query_string"], FormParameters, options)
        assert isinstance(query, ReadQuery)
        model = self._service.model(request, name, ReaderCard)
        named = await compute(partial(parse_fields, uploads.parts["fields"], query))
        pages = await compute(partial(pages_of, uploads.files[0].content))
        if len(pages) > MAX_PAGES:
            raise CapsnetError(f"the file has over {MAX_PAGES:,} pages: split it", "too_large")
        async with self._turn:
            reference = None
            if content := uploads.parts.get("reference"):
                with about_the_reference():
                    reference = await first_picture(self._call, content, self._service.settings, query.ink)
            return await compute(lambda: ReadForm(model, Form(named, query.ink, reference))), pages

    async def _read(self, task: ReadForm, page: Page, count: int) -> bytes:
        call, picture = self._call, None
        result: PageResult
        try:
            picture = await call.compute(partial(self._decode, page, task.form.ink), _WORK)
            placed = await call.compute(partial(task.form.place, picture), _WORK)
            # The request already holds `_WORK` of the backlog. Asking for less means that it is not refused here.
            readings = await call.run(task, placed, _WORK // 2)
            result = task.page_reading(page, readings)
        except CapsnetError as error:
            if error.code == "client_closed":
                raise
            result = failed_page(page, error)

        def encode() -> bytes:
            more = {"pages": count, "picture": picture and picture_for_page(picture)} if self._with_pictures else {}
            return to_json({"page": page.number} | fields(result) | more)

        return await call.compute(encode, _WORK)

    def _decode(self, page: Page, ink: Ink) -> Picture:
        if self._seconds_left < 0:
            raise CapsnetError("the pages before this one took too long to decode: export them as images", "too_large")
        began = perf_counter()
        try:
            return _decoded(page, self._service.settings, ink)
        finally:
            self._seconds_left += _DECODING_PER_PAGE - (perf_counter() - began)


class _Streamed(Response):
    """It reads the request too, so that the upload stays charged to the worker until the last page is sent."""

    def __init__(self, request: Request, with_pictures: bool) -> None:
        self._request, self._with_pictures = request, with_pictures
        self.background = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = self._request
        async with Call(request) as call, aclosing(_Document(request, call, self._with_pictures).lines()) as lines:
            line = await anext(lines)
            headers = [
                (b"content-type", b"application/json"),
                (b"x-accel-buffering", b"no"),  # tells nginx to pass each page on at once
                (b"connection", b"close"),  # or the next request could go to a model that was replaced meanwhile
            ]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            with suppress(CapsnetError):  # the client hung up, or was dropped for not reading
                while line:
                    await send({"type": "http.response.body", "body": line, "more_body": True})
                    line = await anext(lines, b"")
                await send({"type": "http.response.body"})


def _unpack(content_type: str, body: bytes) -> tuple[Unpacked, Options]:
    uploads = unpack(body, content_type, 1, queries.FORM_PARTS)
    options = queries.options_in(uploads.fields, [*FormParameters.model_fields, *queries.FORM_PARTS])
    if len(uploads.files) > 1:
        raise CapsnetError("this route takes one file: join the pages into a PDF or a TIFF, or send each by itself")
    if not uploads.parts.get("fields"):
        raise no_image(
            "the part 'fields' is missing: send multipart, as with curl -F file=@scan.pdf -F fields=@form.csv"
        )
    if uploads.parts.get("reference") == b"":
        raise CapsnetError("the part 'reference' is empty: send the page on which the boxes were traced, or omit it")
    return uploads, options


def parse_fields(content: bytes, defaults: ReadQuery) -> dict[str, ReadQuery]:
    if len(content) > _LONGEST_CSV:
        raise CapsnetError(f"the fields' CSV is over {_LONGEST_CSV:,} bytes: is it the right file?", "too_large")
    if len(named := form_fields(content, defaults)) > MAX_FIELDS:
        raise CapsnetError(f"the form has over {MAX_FIELDS} fields: read it in parts", "too_large")
    return named


async def first_picture(call: Call, file: bytes, settings: Settings, ink: Ink) -> Picture:
    pages = await call.compute(partial(pages_of, file), _WORK)
    return await call.compute(partial(_decoded, pages[0], settings, ink), _WORK)


def _decoded(page: Page, settings: Settings, ink: Ink) -> Picture:
    opened = opened_within(settings, page.open(settings.max_image_pixels, PAGE_SIDE))
    with decoding_limits(settings, opened):
        return decode(opened, ink)


def picture_for_page(picture: Picture) -> dict[str, Any]:
    return preview(picture, _PICTURE_SIDE) | {"aspect": picture.pixels.shape[1] / picture.pixels.shape[0]}


def add_routes(app: FastAPI) -> None:
    app.state.page_turn = asyncio.Lock()  # one decoded page at a time, however many documents are being read

    async def form(_: object, request: Request, with_pictures: bool = False) -> Response:
        return _Streamed(request, with_pictures)

    known, summary = FormParameters, "Every field of every page of a form"
    add_route(app, "form", summary, known, form, FORM_BODY, response_model=FormReading)
    add_route(app, "explore/form", "For /forms", known, partial(form, with_pictures=True), {}, include_in_schema=False)
    _add_tracing_routes(app)


def _add_tracing_routes(app: FastAPI) -> None:
    """What the page /forms needs to trace a form's boxes. Only that page may rely on these routes."""

    @app.post("/v1/explore/page", include_in_schema=False)
    async def page(request: Request) -> Response:
        """A file's first page, since a browser can draw neither a PDF nor a TIFF."""
        async with Call(request) as call, request.app.state.page_turn:
            picture = await first_picture(call, call.take_body(), service_of(request).settings, "auto")
            content = await call.compute(partial(picture_for_page, picture))
            return await call.reply(lambda: json_reply(content))

    @app.post("/v1/explore/fields", include_in_schema=False)
    async def boxes(request: Request) -> Response:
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
