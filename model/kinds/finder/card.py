"""A finder's card: its layers, the scales at which it looks at a picture, and what its poses mean."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from capsnet.model.checkpoint.attributes import Attribute
from capsnet.model.checkpoint.card import Card, Graph, Shape, Share
from capsnet.model.errors import CapsnetError
from capsnet.model.options import INPUT_DIM, SoftmaxAxis, check_routing

Positive = Annotated[float, Field(gt=0)]

CELL = 8  # pixels of the network's input for each cell of a map
COARSEST = 16  # the stem's largest stride. A picture moved by this much has the same maps, moved by two cells
REACH = 96  # a cell's capsules depend on no pixel farther away than this
WINDOW = 3  # cells on a side, whose primary capsules route to the middle one's classes

# The first dimensions of a unit pose. Lengths count in `FinderArchitecture.size`, and each value is multiplied by its
# weight here, so that all of them fit into a vector of length 1.
PLACE, SIDES, DIRECTION, LENGTH = slice(0, 2), slice(2, 4), slice(4, 6), 6
PLACE_WEIGHT = 0.5  # of x and y from the middle of the cell to that of the thing
LOG_WEIGHT = 0.25  # of the logarithms of the box's width and height, and of the length from tail to head
DIRECTION_WEIGHT = 0.55  # of the cosine and sine of the angle, clockwise from straight up
ANGLE = Attribute("angle", DIRECTION.start, "degrees", 1 / DIRECTION_WEIGHT, 0, 360, "clockwise", margins=(180,))

# Of several scales, each answers for the things within this ratio of `size`, so that neighbours' ranges overlap.
BAND = 1.6
_MOST_ENLARGED = 3  # a finer scale would only look for things of under ten pixels


@dataclass(frozen=True)
class FinderArchitecture:
    classes: int
    channels: Literal[1, 3] = 3
    size: int = 32  # pixels that a typical thing is long, as the network sees it
    widths: tuple[int, int, int, int] = (16, 32, 64, 96)  # the stem's channels at strides of 2, 4, 8 and 16
    types: int = 4  # of primary capsules in a cell
    softmax_over: SoftmaxAxis = "parents"
    iterations: int = 3

    def __post_init__(self) -> None:
        check_routing(self.iterations, self.softmax_over)
        if not 16 <= self.size <= 64:
            raise CapsnetError(f"a finder's size must be from 16 to 64, not {self.size}")

    @property
    def graphs(self) -> dict[Graph, Shape]:
        return {"map": (self.channels, None, None), "route": (math.prod(self.input_grid), INPUT_DIM)}

    @property
    def input_grid(self) -> tuple[int, int, int]:
        """Rows, columns and types of the capsules that route to one cell's classes."""
        return WINDOW, WINDOW, self.types


@dataclass(frozen=True)
class Framing:
    """How large the things were in the training pictures, and so how a new picture is resized."""

    typical: Positive  # a thing's length: in pixels, or if `relative` as a share of the picture's longer side
    relative: bool
    zooms: Annotated[tuple[Positive, ...], Field(min_length=1)] = (1,)  # finest first. 1 suits a typical thing

    def thing_size(self, longer_side: float) -> float:
        return self.typical * (longer_side if self.relative else 1)

    def scales(self, size: int, longer_side: float, thing_size: float | None = None) -> list[float]:
        """The network's pixels for each of the picture's, finest first. A stated `thing_size` rules out the finer."""
        typical = size / (thing_size or self.thing_size(longer_side))
        scales = [typical * zoom for zoom in self.zooms if zoom <= 1 or not thing_size]
        return [scale for scale in scales if scale <= _MOST_ENLARGED] or scales[-1:]


@dataclass(frozen=True)
class FinderCalibration:
    """Capsules' lengths, fitted on validation pictures."""

    present: Share  # from here a thing is reported
    min_confidence: Share  # from here it is `ok`


@dataclass(frozen=True, kw_only=True)
class FinderCard(Card):
    graph_names = ("map", "route")
    purpose, used_by, example = "finds things in a picture", "/v1/find or `capsnet find`", "digit-finder"

    kind: Literal["finder"] = "finder"
    architecture: FinderArchitecture
    framing: Framing
    calibration: FinderCalibration
    angle: Attribute | None = None  # with its margins, if the things have a direction

    def errors(self) -> str:
        """A finder's error is 1 - F1."""
        tested = "" if self.test_error is None else f", test F1 {1 - self.test_error:.3f}"
        turned = f"; angles are off by {self.angle.validation_error}° on average in validation" if self.angle else ""
        return f"validation F1 {1 - self.validation_error:.3f}{tested}{turned}"
