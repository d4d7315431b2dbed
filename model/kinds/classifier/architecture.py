"""A classifier's layers as plain data: the presets, which derive them from the input's size, and a pretrained stem."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import Field

from capsnet.model.checkpoint.card import Graph, Shape
from capsnet.model.errors import CapsnetError
from capsnet.model.options import POSE_DIM, Preset, SoftmaxAxis, check_routing

MIN_SIZE, MAX_SIZE = 8, 512
MAX_PAIRS = 4_000_000  # of input and class capsules: W is then 2 GB

Count = Annotated[int, Field(ge=1)]
# Which cells count: all alike, those on the photo, or those of them that the class token attends to.
Weighting = Literal["even", "photo", "attention"]


@dataclass(frozen=True)
class Window:
    """A square sliding window, and the channels or capsule types that it writes."""

    outputs: int
    kernel: int
    stride: int = 1
    padding: int = 0

    def side(self, input_side: int) -> int:
        return (input_side + 2 * self.padding - self.kernel) // self.stride + 1


@dataclass(frozen=True)
class ReceptiveField:
    """A grid cell sees a square of `size` pixels, whose top left is at `offset + stride * (row, column)`."""

    size: int
    stride: int
    offset: int


@dataclass(frozen=True)
class Architecture:
    """Every layer is spelled out, so that a checkpoint does not depend on how a preset is defined."""

    preset: Preset
    size: int
    channels: int
    classes: int
    stem: tuple[Window, ...]
    batch_norm: bool
    primary: Window
    conv_capsules: tuple[Window, ...]
    softmax_over: SoftmaxAxis
    iterations: int
    decoder: bool

    heavy: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_routing(self.iterations, self.softmax_over)
        for name, count in (("classes", self.classes), ("capsule types", self.primary.outputs)):
            if count < 1:
                raise CapsnetError(f"{name} must be at least 1, not {count}")
        if self.size < self.receptive_field.size + 2 * self.receptive_field.offset or self.size < MIN_SIZE:
            raise CapsnetError(f"size {self.size} is too small for the {self.preset} preset: raise it")
        if self.size > MAX_SIZE or math.prod(self.input_grid) * self.classes > MAX_PAIRS:
            raise CapsnetError(
                f"size {self.size} is too large for the {self.preset} preset with {self.classes} classes: "
                f"the limits are {MAX_SIZE} pixels a side and {MAX_PAIRS:,} input capsules times classes"
            )

    @classmethod
    def from_preset(
        cls,
        preset: Preset,
        size: int,
        channels: int,
        classes: int,
        softmax_over: SoftmaxAxis,
        iterations: int,
        decoder: bool,
    ) -> Self:
        capsules: tuple[Window, ...] = ()
        if preset == "paper":
            stem, primary = [Window(256, 9)], Window(32, 9, stride=2)
        elif preset == "compact":
            stem, primary = _small_convolutions(size, largest_grid=8, types=32)
        elif preset == "conv":
            stem, primary = _small_convolutions(size, largest_grid=14, types=8)
            capsules = (Window(16, 3, stride=1 if _side(size, [*stem, primary]) <= 8 else 2),)
        else:
            raise CapsnetError(f"unknown preset {preset!r}: use one of {', '.join(get_args(Preset))}")
        return cls(
            preset=preset,
            size=size,
            channels=channels,
            classes=classes,
            stem=tuple(stem),
            batch_norm=preset != "paper",
            primary=primary,
            conv_capsules=capsules,
            softmax_over=softmax_over,
            iterations=iterations,
            decoder=decoder,
        )

    def with_types(self, types: int | None) -> Self:
        """With this many types of primary capsule, or as it is for None."""
        return self if types is None else replace(self, primary=replace(self.primary, outputs=types))

    def for_measuring(self) -> Self:
        """With a stem that strides from its first layer, and 8 types of primary capsule.

        A step takes half the time, and each capsule sees most of the image, as it must to tell an angle.
        """
        stem = [Window(32, 5, stride=2, padding=2), Window(64, 3, padding=int(self.size < 32))]
        while _side(self.size, stem) > 8:
            stem.append(Window(64, 3, stride=2, padding=1))
        return replace(self, stem=(*stem, Window(64, 3, padding=1)), primary=Window(8, 3))

    def check_images(self, shape: Sequence[int]) -> None:
        """Strides let a side differ a little from `size`, and give the same grid of capsules."""
        layers = [*self.stem, self.primary, *self.conv_capsules]
        if [*shape[1:2], *(_side(side, layers) for side in shape[2:])] != [self.channels, *self.input_grid[:2]]:
            raise CapsnetError(
                f"the network takes images [B, {self.channels}, {self.size}, {self.size}], not {list(shape)}: "
                "resize them, or build it with another `size` or `channels`"
            )

    @property
    def graphs(self) -> dict[Graph, Shape]:
        """What a checkpoint of this network holds. The first is the one that most requests run."""
        image = (self.channels, self.size, self.size)
        graphs: dict[Graph, Shape] = {"classify": image, "trace": image, "trace10": image}
        if self.decoder:
            graphs["decoder"] = (self.classes, POSE_DIM)
        return graphs

    @property
    def grids(self) -> list[tuple[int, int, int]]:
        """Rows, columns and types of the primary capsules, then of each convolutional capsule layer."""
        side, grids = _side(self.size, list(self.stem)), []
        for layer in (self.primary, *self.conv_capsules):
            side = layer.side(side)
            grids.append((side, side, layer.outputs))
        return grids

    @property
    def input_grid(self) -> tuple[int, int, int]:
        """The capsules that route to the classes."""
        return self.grids[-1]

    @property
    def receptive_field(self) -> ReceptiveField:
        size, stride, offset = 1, 1, 0
        for layer in (*self.stem, self.primary, *self.conv_capsules):
            size += (layer.kernel - 1) * stride
            offset -= layer.padding * stride
            stride *= layer.stride
        return ReceptiveField(size, stride, offset)


def _side(size: int, layers: list[Window]) -> int:
    for layer in layers:
        size = layer.side(size)
    return size


def _small_convolutions(size: int, largest_grid: int, types: int) -> tuple[list[Window], Window]:
    """The stem and the primary capsules' window.

    Strided layers halve the map until the three closing 3x3 layers bring it within `largest_grid`. A closing
    layer is padded if it would leave fewer than 6 cells a side.
    """
    halve = Window(64, 3, stride=2, padding=1)
    layers = [Window(32, 5), halve]
    while _side(size, layers) > largest_grid + 6:
        layers.append(halve)
    for outputs in (64, 64, types):
        layers.append(Window(outputs, 3, padding=int(_side(size, layers) < 8)))
    return layers[:-1], layers[-1]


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
