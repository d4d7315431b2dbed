"""The query parameters of the image routes."""

from functools import lru_cache
from typing import Any, Literal
from urllib.parse import parse_qsl

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from capsnet.app.problems import invalid
from capsnet.model.errors import CapsnetError
from capsnet.model.inference import Detail, Query
from capsnet.model.options import MAX_ITERATIONS, Ink, Preprocess


class ModelParameters(BaseModel):
    model_config = ConfigDict(frozen=True)

    model: str | None = Field(None, description="A served model's name. By default, the first.")


class ImageParameters(ModelParameters):
    preprocess: Preprocess = Field(
        "auto", description="`auto`: what the training images went through. `resize`: channels and size only."
    )
    ink: Ink = Field("auto", description="Whether the digit is darker or lighter than its paper.")


class RoutingParameters(ImageParameters):
    iterations: int | None = Field(None, ge=1, le=MAX_ITERATIONS, description="By default, as trained.")
    input_poses: bool = Field(False, description="Add the input capsules.")


class BatchParameters(RoutingParameters):
    detail: Literal["classify", "capsules", "routing"] = Field("classify", description="Each item's fields.")


@lru_cache(maxsize=256)  # clients repeat a few query strings, and validating one costs as much as decoding
def parse_query(text: bytes, known: type[ModelParameters], detail: Detail = "classify") -> tuple[str | None, Query]:
    """The model's name, and what to ask of it."""
    given: dict[str, str] = {}
    for name, value in parse_qsl(text.decode(errors="replace"), keep_blank_values=True):
        if name not in known.model_fields:
            raise CapsnetError(f"unknown query parameter {name!r}: the known ones are {', '.join(known.model_fields)}")
        if given.setdefault(name, value) != value:
            raise CapsnetError(f"{name} is given twice, with different values")
    try:
        fields: dict[str, Any] = {"detail": detail} | known.model_validate(given).model_dump()
    except ValidationError as error:
        raise invalid(error) from None
    model = fields.pop("model")
    query = Query(**fields)
    if query.detail != "routing" and (query.iterations or query.input_poses):
        raise CapsnetError("iterations and input_poses need detail=routing")
    return model, query


def documented(known: type[ModelParameters]) -> list[dict[str, Any]]:
    """As OpenAPI parameters. A query string cannot say null, so that alternative is dropped."""
    return [
        {
            "name": name,
            "in": "query",
            "description": schema.pop("description"),
            "schema": schema.get("anyOf", [schema])[0],
        }
        for name, schema in known.model_json_schema()["properties"].items()
    ]
