"""Registers a route that parses its own request, and documents it."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.routing import APIRoute

from capsnet.app.api.replies import NPZ
from capsnet.app.api.v1 import queries
from capsnet.app.problems import PROBLEMS

Known = type[queries.Parameters]  # the parameters that a route takes


class _BareRoute(APIRoute):
    """Its endpoint takes the request as it is. FastAPI's own parsing would cost as much as the network does."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


def add_route(
    app: FastAPI,
    name: str,
    summary: str,
    known: Known,
    answer: Callable[[Known, Request], Awaitable[Response]],
    body_schema: dict[str, Any],
    binary_reply: str | None = NPZ,
    **documentation: Any,
) -> None:
    async def endpoint(request: Request) -> Response:
        return await answer(known, request)

    binary = {binary_reply: {"schema": {"type": "string", "format": "binary"}}} if binary_reply else {}
    app.router.add_api_route(
        f"/v1/{name}",
        endpoint,
        route_class_override=_BareRoute,
        methods=["POST"],
        summary=summary,
        operation_id=name,
        tags=["images"],
        responses={200: {"content": binary}, **PROBLEMS},
        openapi_extra={"parameters": queries.documented(known), "requestBody": body_schema},
        **documentation,
    )
