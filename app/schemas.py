"""The request and reply schemas that only the service uses. Those of the results are `capsnet.model.results`."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field

from capsnet.app.problems import MEDIA_TYPE, Problem
from capsnet.model.architecture import POSE_DIM, Architecture, ReceptiveField
from capsnet.model.inference import Model
from capsnet.model.options import Method
from capsnet.model.results import Grid


class ModelInfo(BaseModel):
    model_config = ConfigDict(protected_namespaces=())

    name: str
    model_version: str
    weights_sha256: str
    labels: tuple[str, ...]
    input_size: int = Field(description="The network reads squares of this side.")
    channels: int
    preprocess: Method
    architecture: Architecture
    input_grid: Grid
    receptive_field: ReceptiveField
    validation_error: float
    test_error: float | None

    @classmethod
    def of(cls, model: Model) -> Self:
        a = model.architecture
        return cls(
            name=model.name,
            model_version=model.version,
            weights_sha256=model.checkpoint.sha256,
            labels=model.card.labels,
            input_size=a.size,
            channels=a.channels,
            preprocess=model.card.preprocess,
            architecture=a,
            input_grid=a.input_grid,
            receptive_field=a.receptive_field,
            validation_error=model.card.validation_error,
            test_error=model.card.test_error,
        )


class ModelList(BaseModel):
    models: list[ModelInfo]


class Health(BaseModel):
    status: str


class Pose(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    label: str = Field(examples=["7"])
    pose: list[Annotated[float, Field(ge=-1000, le=1000, strict=True)]] = Field(
        min_length=POSE_DIM, max_length=POSE_DIM, examples=[[0.2] * POSE_DIM]
    )


class BatchItem(BaseModel):
    """With the fields of the reply that `detail` names, or those of a `Failure`."""

    model_config = ConfigDict(extra="allow")

    index: int
    filename: str | None
    status: str


class Batch(BaseModel):
    results: list[BatchItem]


def upload_forms(many: bool = False) -> dict[str, Any]:
    """The OpenAPI request body of an image route. Multipart comes first, which gives /docs its file picker."""
    file = {"type": "string", "format": "binary"}

    def holding(name: str, schema: dict[str, Any]) -> dict[str, Any]:
        return {"schema": {"type": "object", "properties": {name: schema}, "required": [name]}}

    return {
        "required": True,
        "content": {
            "multipart/form-data": holding("file", {"type": "array", "items": file} if many else file),
            "application/json": holding("image", {"type": "string", "description": "Base64, or a data URL"}),
            "application/octet-stream": {"schema": file},
        },
    }


PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"description": description, "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
    for status, description in (("4XX", "A mistake in the request"), ("503", "Overloaded or not ready"))
}
