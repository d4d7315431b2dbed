"""The routes that describe the served models."""

from fastapi import FastAPI, Request

from capsnet.app.api.v1.messages import ModelInfo, ModelList, ReaderInfo, describe
from capsnet.app.api.v1.openapi import PROBLEMS
from capsnet.app.service.service import service_of


def add_routes(app: FastAPI) -> None:
    @app.get("/v1/models", tags=["models"], responses=PROBLEMS)
    async def list_models(request: Request) -> ModelList:
        """The first of each list is the default for its routes."""
        infos = [describe(model) for model in service_of(request).models.values()]
        return ModelList(
            models=[info for info in infos if isinstance(info, ModelInfo)],
            readers=[info for info in infos if isinstance(info, ReaderInfo)],
        )

    @app.get("/v1/models/{name}", tags=["models"], responses=PROBLEMS)
    async def describe_model(request: Request, name: str) -> ModelInfo | ReaderInfo:
        return describe(service_of(request).model(request, name))
