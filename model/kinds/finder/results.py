"""A finder's result."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from capsnet.model.arrays import Floats, Integers
from capsnet.model.options import POSE_DIM
from capsnet.model.results import Bounds, Floats1, Floats3, Grid, documented

Reason = Literal["faint", "several_classes", "unclear_direction"]


@documented
@dataclass(frozen=True, eq=False, kw_only=True)
class Thing:
    """One thing in a picture, and the capsule that found it. Places are in the upright upload's pixels."""

    label: str
    status: Literal["ok", "uncertain"]
    reason: Reason | None
    """Whether it is its presence, its class or its direction that is in doubt."""
    probability: float
    """The capsule's length."""
    x: float
    y: float
    box: Bounds
    """Left, top, right and bottom."""
    attributes: dict[str, float]
    """`angle`, in degrees clockwise from straight up, and `length` from tail to head. Empty with no direction."""
    margins: dict[str, float]
    """How far the true angle may be from this one, nine times in ten."""
    pose: Floats1
    """[16]"""
    couplings: Floats3 | None = None
    """[T][I][J]: how the parts around its cell were routed, only if asked for. The last parent is the background."""
    window: Bounds | None = None
    """The box of those parts' cells. Only with the couplings."""

    @property
    def arrow(self) -> tuple[float, float]:
        """From its tail to its head, with its centre halfway. NaN with no direction."""
        angle, length = (self.attributes.get(name, math.nan) for name in ("angle", "length"))
        return length * math.sin(math.radians(angle)), -length * math.cos(math.radians(angle))


@documented
@dataclass(frozen=True, eq=False, kw_only=True)
class Finding:
    """The things in a picture."""

    model: str
    model_version: str
    """The start of the weights' SHA-256."""
    status: Literal["ok", "uncertain"]
    """`uncertain` if any object is."""
    count: int
    counts: dict[str, int]
    """For every class."""
    objects: list[Thing]
    """The likeliest first."""
    labels: tuple[str, ...] | None = None
    """The classes in their order, with the maps or the couplings."""
    maps: Floats3 | None = None
    """[J][rows][columns]: each class's capsule's length in each cell, only if asked for."""
    cell_size: float | None = None
    """A cell's side in the upload's pixels. The first cell lies in the corner of the upload, or of `box`."""
    input_grid: Grid | None = None
    """Rows, columns and types of the parts that route to one cell. Only with the couplings."""

    # The objects as arrays, which are also the tensors of /v2.

    @property
    def label_indices(self) -> Integers:
        indices = {label: j for j, label in enumerate(self.counts)}
        return np.array([indices[thing.label] for thing in self.objects], np.int64)

    @property
    def probabilities(self) -> Floats:
        return _rows([thing.probability for thing in self.objects])

    @property
    def uncertain(self) -> Floats:
        return _rows([thing.status == "uncertain" for thing in self.objects])

    @property
    def centres(self) -> Floats:
        return _rows([(thing.x, thing.y) for thing in self.objects], 2)

    @property
    def boxes(self) -> Floats:
        return _rows([thing.box for thing in self.objects], 4)

    @property
    def angles(self) -> Floats:
        return _rows([thing.attributes.get("angle", math.nan) for thing in self.objects])

    @property
    def margins(self) -> Floats:
        return _rows([thing.margins.get("angle", math.nan) for thing in self.objects])

    @property
    def poses(self) -> Floats:
        return _rows([thing.pose for thing in self.objects], POSE_DIM)


def _rows(values: list[Any], *shape: int) -> Floats:
    return np.array(values, np.float32).reshape(-1, *shape)
