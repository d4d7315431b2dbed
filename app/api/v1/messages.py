"""The request and reply schemas that only the service uses. Those of the results are `capsnet.model.results`."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field

from capsnet.model.kinds.classifier.architecture import ReceptiveField
from capsnet.model.kinds.classifier.attributes import Attribute
from capsnet.model.kinds.classifier.card import ClassifierArchitecture, ClassifierCard
from capsnet.model.kinds.reader.architecture import ReaderArchitecture
from capsnet.model.kinds.reader.card import ReaderCard
from capsnet.model.options import LARGEST_COMPONENT, POSE_DIM, Method
from capsnet.model.results import Grid
from capsnet.model.tasks.model import Model


class ModelInfo(BaseModel):
    model_config = ConfigDict(protected_namespaces=())

    name: str
    model_version: str
    weights_sha256: str
    labels: tuple[str, ...]
    input_size: int = Field(description="The network reads squares of this side.")
    channels: int
    preprocess: Method
    architecture: ClassifierArchitecture
    input_grid: Grid
    receptive_field: ReceptiveField
    attributes: tuple[Attribute, ...] = Field(description="The poses' named dimensions.")
    several_labels: bool = Field(description="Whether more than one present class is an `ok` answer.")
    validation_error: float
    test_error: float | None

    @classmethod
    def of(cls, model: Model) -> Self:
        card = model.checkpoint.card_of(ClassifierCard)
        a = card.architecture
        return cls(
            name=model.name,
            model_version=model.version,
            weights_sha256=model.checkpoint.sha256,
            labels=card.labels,
            input_size=a.size,
            channels=a.channels,
            preprocess=card.preprocess,
            architecture=a,
            input_grid=a.input_grid,
            receptive_field=a.receptive_field,
            attributes=card.attributes,
            several_labels=card.calibration.several,
            validation_error=card.validation_error,
            test_error=card.test_error,
        )


class ReaderInfo(BaseModel):
    model_config = ConfigDict(protected_namespaces=())

    name: str
    model_version: str
    weights_sha256: str
    labels: tuple[str, ...] = Field(description="Its capsules: the characters, `?` for any other mark, and nothing.")
    architecture: ReaderArchitecture
    input_grid: Grid
    validation_error: float
    test_error: float | None

    @classmethod
    def of(cls, model: Model) -> Self:
        card = model.checkpoint.card_of(ReaderCard)
        return cls(
            name=model.name,
            model_version=model.version,
            weights_sha256=model.checkpoint.sha256,
            labels=card.labels,
            architecture=card.architecture,
            input_grid=card.architecture.input_grid,
            validation_error=card.validation_error,
            test_error=card.test_error,
        )


def describe(model: Model) -> ModelInfo | ReaderInfo:
    return (ReaderInfo if isinstance(model.checkpoint.card, ReaderCard) else ModelInfo).of(model)


class ModelList(BaseModel):
    models: list[ModelInfo] = Field(description="The classifiers.")
    readers: list[ReaderInfo]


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
