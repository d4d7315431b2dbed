"""`card.json`: all that travels with the weights. Each kind of model adds its own fields to these."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Protocol

from pydantic import Field

from capsnet.model.checkpoint.graphs import Graph, Shape

# The newest format. A release ignores keys that it does not know, so a card whose meaning depends on a newer key
# must say a newer format. Each card says the oldest format that can describe it, so that older releases open it.
FORMAT = 3

Share = Annotated[float, Field(ge=0, le=1)]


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
    # For the message to whoever asks one kind of model to do the other's work.
    purpose: ClassVar[str]
    used_by: ClassVar[str]
    example: ClassVar[str]

    format: int
    architecture: Layers
    labels: tuple[str, ...]
    training: Provenance
    validation_error: Share
    test_error: Share | None
    files: dict[str, str]  # each other file's SHA-256

    def __post_init__(self) -> None:
        if not len(self.labels) == len(set(self.labels)) == self.architecture.classes:
            raise ValueError(f"labels must be {self.architecture.classes} different names")

    def errors(self) -> str:
        """In words, for the end of a run."""
        tested = "" if self.test_error is None else f", test error {self.test_error:.2%}"
        return f"validation error {self.validation_error:.2%}{tested}"
