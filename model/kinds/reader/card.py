"""A reader's card: its classes, its layers as plain data, and its calibration."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from capsnet.model.arrays import Floats
from capsnet.model.checkpoint.card import Card, Graph, Shape, Share
from capsnet.model.errors import CapsnetError
from capsnet.model.options import NOTHING, OTHER, SoftmaxAxis, check_routing

CHARACTERS = (*"0123456789.-", OTHER, NOTHING)

# The first dimensions of a character's unit pose give its box. In heights of the strip, each measure is
# `BOX_USUAL + dimension / BOX_SCALE`, and `x` counts from the middle of the capsule's position.
BOX_DIMENSIONS = ("x", "y", "width", "height")
BOX_USUAL = (0.0, 0.5, 0.45, 0.6)
BOX_SCALE = 0.7

_CERTAIN = 1e-6  # a probability is kept this far from 0 and 1, where its logit is infinite


@dataclass(frozen=True)
class StemLayer:
    """A square convolution, padded so that only its strides shrink the map."""

    outputs: int
    kernel: int = 3
    row_stride: int = 1
    column_stride: int = 1


@dataclass(frozen=True)
class ReaderArchitecture:
    """Every layer is spelled out, so that a checkpoint does not depend on how the preset is defined."""

    height: int  # of the strip
    classes: int
    stem: tuple[StemLayer, ...]
    features: int  # for each position, once the stem's rows are merged
    context: tuple[int, ...]  # the dilation of each residual layer along the strip
    types: int  # of primary capsules at each position
    window: int  # the positions whose primary capsules route to one position's characters
    softmax_over: SoftmaxAxis
    iterations: int

    def __post_init__(self) -> None:
        check_routing(self.iterations, self.softmax_over)
        if self.window % 2 == 0:
            raise CapsnetError(f"a reader's window must be odd, not {self.window}")

    @classmethod
    def from_preset(cls, softmax_over: SoftmaxAxis = "parents", iterations: int = 3) -> Self:
        stem = (
            StemLayer(32, 5, 2, 2),
            StemLayer(80, 3, 2, 2),
            StemLayer(80),
            StemLayer(128, 3, 2, 1),
            StemLayer(128),
            StemLayer(192, 3, 2, 1),
        )
        return cls(32, len(CHARACTERS), stem, 224, (1, 2, 4), 4, 3, softmax_over, iterations)

    @property
    def graphs(self) -> dict[Graph, Shape]:
        return {"read": (1, self.height, None)}

    @property
    def stride(self) -> int:
        """The strip's columns for each position. Position p is the columns from p * stride up to the next."""
        return int(np.prod([layer.column_stride for layer in self.stem]))

    @property
    def input_grid(self) -> tuple[int, int, int]:
        """Rows, columns and types of the capsules that route to one position's characters."""
        return 1, self.window, self.types

    def box(self, pose: Floats, position: int) -> tuple[float, float, float, float]:
        """Left, top, right and bottom, in the strip's pixels, of the character whose `pose` is at `position`."""
        unit = pose[: len(BOX_DIMENSIONS)] / max(float(np.linalg.norm(pose)), 1e-6)
        x, y, width, height = ((BOX_USUAL + unit / BOX_SCALE) * self.height).tolist()
        x += (position + 0.5) * self.stride
        width, height = max(width, 1), max(height, 1)
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def logit(probability: float) -> float:
    probability = min(max(probability, _CERTAIN), 1 - _CERTAIN)
    return math.log(probability / (1 - probability))


@dataclass(frozen=True)
class ReaderCalibration:
    """`sharpness` is learned with the weights. The others are fitted on validation data."""

    sharpness: Annotated[float, Field(ge=0, le=1000)]
    slope: Annotated[float, Field(ge=0, le=20)]
    offset: Annotated[float, Field(ge=-100, le=100)]
    min_confidence: Share  # a confidence below this means `unclear`

    def probabilities(self, lengths: Floats) -> Floats:
        """Each character's probability at each position, for `lengths` [P, J]."""
        odds = np.exp(self.sharpness * (lengths - lengths.max(axis=-1, keepdims=True)))
        probabilities: Floats = odds / odds.sum(axis=-1, keepdims=True)
        return probabilities

    def confidence(self, probability: float) -> float:
        """For the probability that the decoder gives a text."""
        return 1 / (1 + math.exp(-self.slope * logit(probability) - self.offset))


@dataclass(frozen=True, kw_only=True)
class ReaderCard(Card):
    graph_names = ("read",)
    purpose, used_by, example = "reads whole numbers", "/v1/read or `capsnet read`", "numbers"

    kind: Literal["reader"] = "reader"
    architecture: ReaderArchitecture
    calibration: ReaderCalibration
    # Whether it reads several cuts and lines of a field. That needs a reader which was taught that scraps of boxes and
    # inverted pictures show nothing, and calibrated on such readings. Any other reads the first cut alone.
    several_cuts: bool = False
