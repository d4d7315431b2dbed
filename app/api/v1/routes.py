"""Routes that parse their own request, which with FastAPI's parsing would cost as much as the network does."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.routing import APIRoute
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from capsnet.app.api.v1 import queries
from capsnet.app.api.v1.openapi import PROBLEMS
from capsnet.app.problems import problem, route_path
from capsnet.model.errors import CapsnetError
from capsnet.model.tasks.api import Parameters

Known = type[Parameters]  # the parameters that a route takes


class _DirectRoute(APIRoute):
    """FastAPI documents it and refuses other methods, but `DirectRoutes` calls its endpoint."""


class DirectRoutes:
    """The innermost middleware. FastAPI's router and the layers around it would add 5% to a small request."""

    def __init__(self, app: ASGIApp, routes: Iterable[BaseRoute]) -> None:
        self.app = app
        self._routes = {route.path: route for route in routes if isinstance(route, _DirectRoute)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or not (route := self._routes.get(route_path(scope))):
            return await self.app(scope, receive, send)
        scope["route"] = route
        try:
            response = await route.endpoint(Request(scope, receive))
            await response(scope, receive, send)
        except CapsnetError as error:
            await problem(scope, error)(scope, receive, send)


def add_route(
    app: FastAPI,
    name: str,
    summary: str,
    known: Known,
    answer: Callable[[Known, Request], Awaitable[Response]],
    body_schema: dict[str, Any],
    reply: dict[str, Any] | None = None,
    **documentation: Any,
) -> None:
    """`reply` describes one that no `response_model` can."""

    async def endpoint(request: Request) -> Response:
        return await answer(known, request)

    app.router.add_api_route(
        f"/v1/{name}",
        endpoint,
        route_class_override=_DirectRoute,
        methods=["POST"],
        summary=summary,
        operation_id=name,
        tags=["images"],
        responses={200: reply or {}, **PROBLEMS},
        openapi_extra={"parameters": queries.documented(known), "requestBody": body_schema},
        **documentation,
    )
