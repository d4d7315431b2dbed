"""The routes that describe the served models."""

from functools import reduce
from operator import or_
from types import GenericAlias
from typing import Any

from fastapi import FastAPI, Request
from pydantic import Field, create_model

from capsnet.app.api.v1.openapi import PROBLEMS
from capsnet.app.service.service import service_of
from capsnet.model.kinds import KINDS
from capsnet.model.tasks.api import Info


def add_routes(app: FastAPI) -> None:
    infos: dict[str, Any] = {kind.name: kind.api.info for kind in KINDS.values()}
    lists: dict[str, Any] = {
        KINDS[name].api.listed_as: (GenericAlias(list, info), Field(description=f"The {name}s."))
        for name, info in infos.items()
    }

    @app.get("/v1/models", tags=["models"], responses=PROBLEMS, response_model=create_model("ModelList", **lists))
    async def list_models(request: Request) -> dict[str, list[Info]]:
        """The first of each list is the default for its routes."""
        listed: dict[str, list[Info]] = {name: [] for name in lists}
        for model in service_of(request).models.values():
            api = model.checkpoint.kind.api
            listed[api.listed_as].append(api.describe(model))
        return listed

    @app.get("/v1/models/{name}", tags=["models"], responses=PROBLEMS, response_model=reduce(or_, infos.values()))
    async def describe_model(request: Request, name: str) -> Info:
        model = service_of(request).model(request, name)
        return model.checkpoint.kind.api.describe(model)
