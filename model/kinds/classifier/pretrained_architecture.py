"""The layers of a classifier whose stem was trained by others."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from capsnet.model.checkpoint.card import Graph, Shape
from capsnet.model.kinds.classifier.architecture import MAX_SIZE, MIN_SIZE, ReceptiveField, Window
from capsnet.model.options import SoftmaxAxis, check_routing

Count = Annotated[int, Field(ge=1)]
# Which cells count: all alike, those on the photo, or those of them that the class token attends to.
Weighting = Literal["even", "photo", "attention"]


@dataclass(frozen=True)
class Backbone:
    """Where the stem came from, and what `transformers` needs to build it again."""

    name: str
    revision: str  # the hub's commit, or the SHA-256 of a folder's weights
    licence: str | None  # as its model card states it
    mean: list[float]  # of each channel of the images that it was trained on
    deviation: list[float]
    config: dict[str, Any]
    bgr: bool = False  # whether it takes blue first. `mean` and `deviation` are in its own order
    weighting: Weighting = "even"
    quantised: bool = False  # whether its linear layers' weights are kept in 8 bits


@dataclass(frozen=True)
class PretrainedArchitecture:
    preset: Literal["pretrained"]
    size: Annotated[int, Field(ge=MIN_SIZE, le=MAX_SIZE)]
    classes: Count
    backbone: Backbone
    features: Count  # for each cell of the backbone's grid
    cells: Count  # along a side of that grid
    types: Count  # of capsule, in each cell
    references: Count  # training images whose features are kept, to tell what is unfamiliar
    softmax_over: SoftmaxAxis
    iterations: int
    channels: Literal[3] = 3
    decoder: Literal[False] = False

    conv_capsules: ClassVar[tuple[Window, ...]] = ()
    heavy: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_routing(self.iterations, self.softmax_over)

    @property
    def graphs(self) -> dict[Graph, Shape]:
        """One graph answers every request: each loaded graph holds a copy of the stem, which dwarfs the routing."""
        return {"trace10": (self.channels, self.size, self.size)}

    @property
    def grids(self) -> list[tuple[int, int, int]]:
        return [self.input_grid]

    @property
    def input_grid(self) -> tuple[int, int, int]:
        return self.cells, self.cells, self.types

    @property
    def receptive_field(self) -> ReceptiveField:
        """Each cell lies at its own place, but can see the whole image."""
        stride = self.size // self.cells
        return ReceptiveField(2 * self.size - stride, stride, stride - self.size)
