"""What `Predictor` and `Client` return. The same classes are the service's pydantic reply schemas."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import ConfigDict, PlainValidator, WithJsonSchema, with_config

from capsnet.model.arrays import Floats, Pixels
from capsnet.model.errors import CapsnetError
from capsnet.model.images.png import from_data_url
from capsnet.model.options import SoftmaxAxis

Status = Literal["ok", "uncertain", "blank"]
Reason = Literal["no_class", "several_classes"]


def _nested(axes: int) -> dict[str, Any]:
    return {"type": "array", "items": _nested(axes - 1)} if axes else {"type": "number"}


_floats = PlainValidator(lambda value: np.asarray(value, np.float32))
Floats1 = Annotated[Floats, _floats, WithJsonSchema(_nested(1))]
Floats2 = Annotated[Floats, _floats, WithJsonSchema(_nested(2))]
Floats3 = Annotated[Floats, _floats, WithJsonSchema(_nested(3))]
Floats4 = Annotated[Floats, _floats, WithJsonSchema(_nested(4))]
_integers = WithJsonSchema({"type": "array", "items": {"type": "integer"}})  # many tools misread `prefixItems`
Grid = Annotated[tuple[int, int, int], _integers]
Png = Annotated[Pixels, PlainValidator(from_data_url), WithJsonSchema({"type": "string"})]

_documented = with_config(ConfigDict(use_attribute_docstrings=True, protected_namespaces=()))


@_documented
@dataclass(frozen=True, eq=False, kw_only=True)
class Classification:
    """Index j means the same class in every array."""

    model: str
    model_version: str
    """The start of the weights' SHA-256. Poses of different versions cannot be compared."""
    status: Status
    reason: Reason | None
    """Why the status is `uncertain`."""
    label: str | None
    """The best guess. Null only when the image is blank."""
    label_index: int | None
    confidence: float | None
    """The chance that `label` is right, calibrated on validation data."""
    labels: tuple[str, ...]
    probabilities: Floats1
    """[J]: the class capsules' lengths. Each is in [0, 1]; they do not sum to 1."""


@_documented
@dataclass(frozen=True, eq=False, kw_only=True)
class Capsules(Classification):
    """A classification, and the class capsules."""

    poses: Floats2
    """[J][16]. Each class has its own basis: compare `poses[j]` only with another image's `poses[j]`."""


@_documented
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


@_documented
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


@_documented
@dataclass(frozen=True, eq=False, kw_only=True)
class Explanation(Capsules):
    """The capsules, and where in the image they come from. Images are PNG data URLs in JSON."""

    input_image: Png
    """What the network saw."""
    source_box: Annotated[tuple[int, int, int, int], _integers]
    """Left, top, right and bottom of `input_image` in the upright upload. It may reach past the edges."""
    reconstruction: Png | None
    """Decoded from the winning pose. Null without a decoder."""
    contributions: Floats3
    """[J][rows][columns]: each grid cell's signed share of each class's length."""
    iteration_contributions: Floats4
    """[T][J][rows][columns]: the same after each iteration."""


@dataclass(frozen=True, kw_only=True)
class Failure:
    """In place of the result for one unreadable image of many."""

    status: Literal["error"] = "error"
    code: str
    detail: str

    @classmethod
    def of(cls, error: CapsnetError) -> Self:
        return cls(code=error.code, detail=str(error))
