"""A classifier's results, from the least detailed to the most."""

from dataclasses import dataclass, field
from typing import Literal

from capsnet.model.options import SoftmaxAxis
from capsnet.model.results import Bounds, Floats1, Floats2, Floats3, Floats4, Grid, Png, Status, documented

Doubt = Literal["no_class", "several_classes", "unfamiliar", "unclear"]


@documented
@dataclass(frozen=True, eq=False, kw_only=True)
class Classification:
    """Index j means the same class in every array."""

    model: str
    model_version: str
    """The start of the weights' SHA-256. Poses of different versions cannot be compared."""
    status: Status
    reason: Doubt | None
    """Why the status is `uncertain`."""
    label: str | None
    """The best guess. Null only when the image is blank."""
    label_index: int | None
    confidence: float | None
    """The chance that `label` is right, calibrated on validation data. With several labels: that `present` is."""
    present: tuple[str, ...] = ()
    """The labels whose capsules pass the model's threshold, longest first."""
    labels: tuple[str, ...]
    probabilities: Floats1
    """[J]: the class capsules' lengths. Each is in [0, 1]; they do not sum to 1."""


@documented
@dataclass(frozen=True, eq=False, kw_only=True)
class Capsules(Classification):
    """A classification, and the class capsules."""

    poses: Floats2
    """[J][16]. Each class has its own basis: compare `poses[j]` only with another image's `poses[j]`."""
    attributes: dict[str, float] = field(default_factory=dict)
    """The winning pose's named dimensions, in their units. Empty if it has none, or the image is blank."""
    margins: dict[str, float] = field(default_factory=dict)
    """How far each measured attribute's true value may be from the answer, nine times in ten."""


@documented
@dataclass(frozen=True, eq=False, kw_only=True)
class ConvLayer:
    """The routing of one convolutional capsule layer."""

    output_grid: Grid
    window: int
    stride: int
    output_lengths: Floats1
    """[rows * columns * parent types]"""
    couplings: Floats4
    """[T][positions][window inputs][parent types]"""


@documented
@dataclass(frozen=True, eq=False, kw_only=True)
class Routing(Capsules):
    """The capsules, and how the inputs were routed to them."""

    softmax_over: SoftmaxAxis
    input_grid: Grid
    """Rows, columns and types. Input i sits at (row * columns + column) * types + type."""
    input_lengths: Floats1
    """[I]"""
    couplings: Floats3
    """[T][I][J]: the coefficients that each iteration used, so the first set is uniform."""
    iteration_poses: Floats3
    """[T][J][16]: the class capsules after each iteration."""
    input_poses: Floats2 | None = None
    """[I][8], only if asked for."""
    conv_layers: list[ConvLayer]


@documented
@dataclass(frozen=True, eq=False, kw_only=True)
class Explanation(Capsules):
    """The capsules, and where in the image they come from. Images are PNG data URLs in JSON."""

    input_image: Png
    """What the network saw."""
    source_box: Bounds
    """Left, top, right and bottom of `input_image` in the upright upload. It may reach past the edges."""
    reconstruction: Png | None
    """Decoded from the winning pose. Null without a decoder."""
    contributions: Floats3
    """[J][rows][columns]: each grid cell's signed share of each class's length."""
    iteration_contributions: Floats4
    """[T][J][rows][columns]: the same after each iteration."""
