"""`create_app` builds the service."""

from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from capsnet.app.api import explorer, operations
from capsnet.app.api.middleware import Observe, Refusals, RequireKey
from capsnet.app.api.v1 import form, images, models, openapi
from capsnet.app.api.v1.routes import DirectRoutes
from capsnet.app.api.v2 import routes as inference_protocol
from capsnet.app.api.v2.messages import HEADER_LENGTH
from capsnet.app.problems import problem
from capsnet.app.service.service import Service
from capsnet.app.settings import Settings, open_checkpoints
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.errors import CapsnetError


def create_app(settings: Settings | None = None, checkpoints: list[Checkpoint] | None = None) -> FastAPI:
    """`checkpoints`, if given, are those of the settings, already opened."""
    settings = settings or Settings()
    service = Service(settings, checkpoints or open_checkpoints(settings))
    app = FastAPIOffline(
        title="capsnet",
        summary="Class probabilities, poses and coupling coefficients from a capsule network.",
        version=version("capsnet"),
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"syntaxHighlight": False},  # colouring a reply with couplings freezes the page
        static_url="/static",
        root_path=settings.root_path,
        lifespan=service.running,
        exception_handlers={CapsnetError: _refuse, HTTPException: _refuse_route},
    )
    app.state.service = service
    for family in (images, form, models, operations, inference_protocol, explorer):
        family.add_routes(app)
    openapi.complete(app, has_key=settings.api_key is not None)

    # The last added is the first to see a request.
    app.add_middleware(DirectRoutes, app.routes)
    if settings.api_key:
        app.add_middleware(RequireKey, settings.api_key.get_secret_value(), settings.public_metrics)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=[origin.rstrip("/") for origin in settings.cors_origins],
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["X-Request-ID", "Retry-After", HEADER_LENGTH],
        )
    app.add_middleware(Refusals, settings)
    app.add_middleware(Observe, settings, service.metrics)
    return app


async def _refuse(request: Request, error: CapsnetError) -> Response:
    return problem(request.scope, error)


async def _refuse_route(request: Request, error: HTTPException) -> Response:
    if error.status_code == 405:
        refusal = CapsnetError(f"this route does not take {request.method}: see /docs", "method_not_allowed")
    else:
        refusal = CapsnetError("there is no such route: see /docs", "not_found")
    response = problem(request.scope, refusal)
    response.headers.update(error.headers or {})
    return response
