"""Probes and metrics."""

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel
from starlette.responses import PlainTextResponse

from capsnet.app.api.v1.openapi import PROBLEMS
from capsnet.app.service.service import not_ready, service_of


class Health(BaseModel):
    status: str


def add_routes(app: FastAPI) -> None:
    @app.get("/healthz", tags=["operations"])
    async def health() -> Health:
        """The process answers. Overload does not change this."""
        return Health(status="ok")

    @app.get("/readyz", tags=["operations"], responses=PROBLEMS)
    async def readiness(request: Request) -> Health:
        """The models are loaded, and the service is not stopping."""
        if not service_of(request).ready:
            raise not_ready()
        return Health(status="ready")

    @app.get("/metrics", tags=["operations"], response_class=PlainTextResponse, responses=PROBLEMS)
    def metrics(request: Request) -> Response:
        """For Prometheus, summed over the workers."""
        return Response(service_of(request).metrics.exposition(), media_type=CONTENT_TYPE_LATEST)
