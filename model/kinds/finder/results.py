"""A finder's result."""

from dataclasses import dataclass
from typing import Literal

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
