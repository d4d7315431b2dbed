"""Dimensions of a pose that have a name, and the same meaning in every class."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from capsnet.model.arrays import Floats
from capsnet.model.options import POSE_DIM

_FULL_LENGTH = 0.5  # of a capsule: the direction of a shorter one means less
# The widest margins with which an answer is still `ok`, as shares of a period (27° of a turn) and of a plain range.
_CLEAR_OF_PERIOD, _CLEAR_OF_RANGE = 0.075, 0.25
HELD = 0.9  # the share of the true values that lie within their margins
_MAGNITUDES = np.linspace(0, 1, 11)  # where a card states the margins
# Validation images seldom have a low magnitude, so there a rule sets the margin: it widens to the widest as the
# magnitude falls from the second of these to the first.
_SHORT = 0.3, 0.7
_SLOPES = 0, 2, 5, 10, 20, 40  # candidates for how fast a margin grows as the magnitude falls
_FEW = 3  # a margin from n errors is wider by this many nths: so few are right on average, but often far too narrow


@dataclass(frozen=True)
class Attribute:
    """With `u` the pose scaled to length 1, its value is `offset + scale * u[dimension]`.

    With a `period`, the value is `period / 2π * atan2(u[dimension + 1], u[dimension])`, from 0 up to the period.
    That pair of dimensions is `1 / scale` long when the network is sure of the value.
    """

    name: str
    dimension: Annotated[int, Field(ge=0, lt=POSE_DIM)]
    unit: str
    scale: float
    offset: float
    period: Annotated[float, Field(gt=0)] | None = None
    turning: Literal["clockwise", "anticlockwise"] | None = None  # how a picture must turn for the value to rise
    margins: tuple[float, ...] = ()  # at even steps of `magnitude` from 0 to 1. Only a measure has them
    validation_error: float | None = None  # a measure's mean error, in its own unit
    test_error: float | None = None

    def __post_init__(self) -> None:
        if self.period and self.dimension + 1 >= POSE_DIM:
            raise ValueError(f"{self.name} wraps, so it needs two dimensions")

    def read(self, pose: Floats) -> tuple[float, float]:
        """The value, and the magnitude of its part of the pose, from 0 to 1. The network shortens a doubtful one."""
        length = max(float(np.linalg.norm(pose)), 1e-30)
        x, magnitude = pose.item(self.dimension) / length, min(length / _FULL_LENGTH, 1)
        if not self.period:
            return self.offset + self.scale * x, magnitude
        y = pose.item(self.dimension + 1) / length
        return self.period * (math.atan2(y, x) / math.tau % 1), min(magnitude, self.scale * math.hypot(x, y))

    def margin(self, magnitude: float) -> float:
        return float(np.interp(magnitude, np.linspace(0, 1, len(self.margins)), self.margins))

    @property
    def span(self) -> float:
        """Of a measure: its period, or the range of its training values."""
        return self.period or self.margins[0]

    def is_unclear(self, magnitude: float) -> bool:
        return self.margin(magnitude) > self.span * (_CLEAR_OF_PERIOD if self.period else _CLEAR_OF_RANGE)

    def distance(self, first: Any, second: Any) -> Any:
        """Between values or arrays of them, the short way round."""
        return abs(
            (first - second + self.period / 2) % self.period - self.period / 2 if self.period else first - second
        )

    def rounded(self, value: float) -> float:
        """To three decimals, or more where the values are small."""
        return round(value, max(3, 3 - math.floor(math.log10(self.period or abs(self.scale) or 1))))


def read_attributes(
    attributes: Sequence[Attribute], pose: Floats, familiar: bool = True
) -> dict[str, dict[str, float]]:
    """A reply's `attributes` and `margins`. A picture that is not `familiar` gets the widest margins."""
    values, margins = {}, {}
    for a in attributes:
        value, magnitude = a.read(pose)
        values[a.name] = a.rounded(value) if a.rounded(value) != a.period else 0.0
        if a.margins:
            margins[a.name] = a.rounded(a.margin(magnitude * familiar))
    return {"attributes": values, "margins": margins}


def errors_and_magnitude(attribute: Attribute, poses: Floats, truths: Floats) -> tuple[Floats, Floats]:
    """Of the winning `poses` [N, 16] whose `truths` [N] are not NaN."""
    known = ~np.isnan(truths)
    values, magnitude = np.array([attribute.read(pose) for pose in poses[known]]).reshape(-1, 2).T
    return attribute.distance(values, truths[known]), magnitude


def with_margins(attribute: Attribute, errors: Floats, magnitude: Floats) -> Attribute:
    """Quantile regression of the errors on the magnitude. The first margin, which is the widest, stays as it is."""
    widest = attribute.margins[0]
    rule = np.interp(_MAGNITUDES, _SHORT, (widest, 0))
    share = min(HELD * (len(errors) + 1) / len(errors), 1)  # as conformal prediction corrects for few images

    def fitted(slope: float) -> Attribute:
        growth = 1 + slope * (1 - _MAGNITUDES)
        needed = (errors - np.interp(magnitude, _MAGNITUDES, rule)) / np.interp(magnitude, _MAGNITUDES, growth)
        narrowest = max(np.quantile(needed, share) * (1 + _FEW / len(errors)), widest / 1000)
        return replace(
            attribute, margins=tuple(map(attribute.rounded, (rule + narrowest * growth).clip(0, widest).tolist()))
        )

    def pinball_loss(candidate: Attribute) -> float:
        excess = errors - np.interp(magnitude, _MAGNITUDES, candidate.margins)
        return float(np.maximum(HELD * excess, (HELD - 1) * excess).mean())

    return min(map(fitted, _SLOPES), key=pinball_loss)
