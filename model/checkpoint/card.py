"""`card.json`: all that travels with the weights. Each kind of model adds its own fields to these."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Protocol, TypeVar

from pydantic import Field

from capsnet.model.migration import CARD_FORMAT

Graph = str  # names a computation that a checkpoint holds as one ONNX file
Shape = tuple[int | None, ...]  # of one input to a graph; None marks an axis of any length

INPUT = "batch"
_EXAMPLE_LENGTH = 64


Share = Annotated[float, Field(ge=0, le=1)]


def graph_file(graph: Graph) -> str:
    return f"{graph}.onnx"


def example_shape(shape: Shape) -> tuple[int, ...]:
    return tuple(length or _EXAMPLE_LENGTH for length in shape)


class Layers(Protocol):
    """What every kind of architecture tells about itself."""

    @property
    def classes(self) -> int: ...

    @property
    def graphs(self) -> dict[Graph, Shape]: ...


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """What a run learned from and was measured on, and how it ran."""

    training_images: int
    validation_images: int
    test_images: int
    generated_images: int
    fonts: tuple[str, ...]
    command: str
    data: str
    initial_weights: str | None  # the SHA-256 of the weights that `--init` named
    epochs: int
    hardware: str
    minutes: float


@dataclass(frozen=True, kw_only=True)
class Card:
    graph_names: ClassVar[tuple[Graph, ...]]  # all that a checkpoint of this kind may hold
    # For the message to whoever asks one kind of model to do the other's work.
    purpose: ClassVar[str]
    used_by: ClassVar[str]
    example: ClassVar[str]

    format: int = CARD_FORMAT
    kind: str
    architecture: Layers
    labels: tuple[str, ...]
    training: Provenance
    validation_error: Share
    test_error: Share | None
    files: dict[str, str]  # each other file's SHA-256

    def __post_init__(self) -> None:
        if not len(self.labels) == len(set(self.labels)) == self.architecture.classes:
            raise ValueError(f"labels must be {self.architecture.classes} different names")

    @property
    def preset(self) -> str:
        return self.kind

    @property
    def uses_kernel(self) -> bool:
        """Whether the native kernel routes it, where there is one."""
        return False

    def errors(self) -> str:
        """In words, for the end of a run."""
        tested = "" if self.test_error is None else f", test error {self.test_error:.2%}"
        return f"validation error {self.validation_error:.2%}{tested}"


SomeCard = TypeVar("SomeCard", bound=Card)
