"""The model list, probes and metrics."""

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.responses import PlainTextResponse

from capsnet.app.schemas import PROBLEMS, Health, ModelInfo, ModelList
from capsnet.app.service import not_ready, service_of


def add_routes(app: FastAPI) -> None:
    @app.get("/v1/models", tags=["models"], responses=PROBLEMS)
    async def list_models(request: Request) -> ModelList:
        """The first is the default."""
        return ModelList(models=[ModelInfo.of(model) for model in service_of(request).models.values()])

    @app.get("/v1/models/{name}", tags=["models"], responses=PROBLEMS)
    async def describe_model(request: Request, name: str) -> ModelInfo:
        return ModelInfo.of(service_of(request).model(request, name))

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
