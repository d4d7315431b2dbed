"""The parts of the OpenAPI schema that FastAPI cannot infer. Each has a name, which generated clients give its type."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import FastAPI
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from capsnet.app.api.v1.queries import IMAGE_ROUTES
from capsnet.app.problems import MEDIA_TYPE, Problem
from capsnet.model.images.png import to_data_url
from capsnet.model.options import LARGEST_COMPONENT, POSE_DIM
from capsnet.model.results import Failure

Schema = dict[str, Any]

_FILE = {"type": "string", "format": "binary"}
_SAMPLE = Path(__file__).parents[2] / "explorer/samples/7.png"


class Pose(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        coerce_numbers_to_str=True,
        json_schema_extra={"examples": [{"label": "7", "pose": [0.2] * POSE_DIM}]},  # /docs would invent a model's name
    )

    model: str | None = Field(None, max_length=500, description="As the query parameter.")
    label: str
    pose: list[Annotated[float, Field(ge=-LARGEST_COMPONENT, le=LARGEST_COMPONENT, strict=True)]] = Field(
        min_length=POSE_DIM, max_length=POSE_DIM
    )


def _named(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _object(*, optional: str = "", **properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": [name for name in properties if name != optional]}


def _body(schemas: dict[str, Schema]) -> Schema:
    return {"required": True, "content": {media_type: {"schema": schema} for media_type, schema in schemas.items()}}


def _images(multipart: str, unpicked: object) -> Schema:
    """Multipart comes first, which gives /docs its file picker. `unpicked` is that picker's first value."""
    others = {"application/json": _named("Base64Image"), "application/octet-stream": _FILE}
    body = _body({"multipart/form-data": _named(multipart), **others})
    # /docs takes a form that differs from its example for the user's work, and carries it over into the JSON body.
    body["content"]["multipart/form-data"]["example"] = {"file": unpicked}
    return body


IMAGE_BODY, BATCH_BODY = _images("ImageFile", ""), _images("ImageFiles", ["string"])
FORM_BODY = _body({"multipart/form-data": _named("FormFiles")})
POSE_BODY = _body({"application/json": _named("Pose")})
# `Accept: application/x-npz` is left out, since generators would add its bytes to the type of every reply.
BATCH_REPLY = {"content": {"application/json": {"schema": _named("Batch")}}}
# openapi-python-client reads bytes only under the second, general name.
PNG_REPLY = {"content": {"image/png": {"schema": _FILE}, "application/octet-stream": {"schema": _FILE}}}
PROBLEMS: dict[int | str, Schema] = {
    status: {"description": description, "content": {MEDIA_TYPE: {"schema": _named("Problem")}}}
    for status, description in (
        ("4XX", "A mistake in the request"),
        ("500", "A fault of the service"),
        ("503", "Overloaded or not ready"),
    )
}


def complete(app: FastAPI, has_key: bool) -> None:
    """Add the schemas that are named above, when the document is first asked for."""
    generate = app.openapi

    def openapi() -> Schema:
        document = generate()  # FastAPI keeps it, and returns the same one each time
        components = document["components"]
        components["schemas"] |= _schemas()
        if has_key:  # which gives /docs its Authorize button
            components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
            document["security"] = [{"key": []}]
        return document

    app.openapi = openapi  # type: ignore[method-assign]


def _schemas() -> dict[str, Schema]:
    # A client tries each kind of item in turn, so those that extend another must come before it.
    results = [Failure, *reversed([route.result for route in IMAGE_ROUTES.values()])]
    items = {f"{kind.__name__}Item": {"allOf": [_named("BatchPlace"), _named(kind.__name__)]} for kind in results}
    with Image.open(_SAMPLE) as sample:
        example = to_data_url(np.asarray(sample))
    return {
        **{kind.__name__: TypeAdapter(kind).json_schema() for kind in (Failure, Pose, Problem)},
        "ImageFile": _object(file=_FILE),
        "ImageFiles": _object(file={"type": "array", "items": _FILE}),
        "Base64Image": _object(image={"type": "string", "description": "Base64, or a data URL", "examples": [example]}),
        "FormFiles": _object(
            file=_FILE | {"description": "An image, or a TIFF or a PDF of many pages"},
            fields=_FILE | {"description": "The CSV of the form's boxes"},
            reference=_FILE | {"description": "The page on which the boxes were traced. Do not send it empty"},
            optional="reference",
        ),
        "BatchPlace": _object(index={"type": "integer"}, filename={"type": ["string", "null"]}),
        **items,
        "Batch": _object(results={"type": "array", "items": {"anyOf": [*map(_named, items)]}}),
    }
