"""A finder's labelled pictures in memory, and what their things say about how to train on them."""

import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from capsnet.model.arrays import Floats, Integers, Raster
from capsnet.model.errors import CapsnetError, Stopped
from capsnet.model.images.decode import decode, open_image
from capsnet.model.kinds.finder.card import BAND, Framing
from capsnet.model.kinds.finder.labels.picture import Picture
from capsnet.model.kinds.finder.views import Pyramid

_NARROW = 0.4  # the width, for its length, of a thing that was labelled by an arrow alone
_USUAL = 0.02, 0.5, 0.98  # the quantiles of the smallest things to be found, the typical ones and the largest
_ONE_SCALE = 2.8  # things within this ratio of the typical size are all seen at one scale


@dataclass(frozen=True)
class Shapes:
    """A picture's N things, in a form that can be turned."""

    classes: Integers
    centres: Floats  # [N, 2]
    arrows: Floats  # [N, 2], or NaN
    axes: Floats  # [N, 2, 2], whose columns are a rectangle's or an ellipse's two half axes
    cornered: Raster  # [N]: whether it is a rectangle. An upright box does not say what its corners hold

    @classmethod
    def of(cls, picture: Picture, point_size: float | None) -> Self:
        outlines, arrows = picture.outlines, picture.arrows
        axes: Raster = np.stack([outlines[:, 1] - outlines[:, 0], outlines[:, 2] - outlines[:, 1]], axis=2) / 2
        cornered = np.asarray((np.abs(axes) > 0.01).all(axis=(1, 2)))
        unboxed, directed = np.isnan(picture.boxes[:, 0]), np.isfinite(arrows[:, 0])
        along = ~unboxed & ~cornered & directed
        axes[along] = _ellipses(picture.boxes[along, 2:] - picture.boxes[along, :2], arrows[along])
        axes[unboxed] = np.stack([arrows, _NARROW * arrows[:, ::-1] * (1, -1)], axis=2)[unboxed] / 2
        if (unboxed & ~directed).any():
            if not point_size:
                raise CapsnetError(f"{picture.path} has a bare point: give --thing-size, a typical thing's length")
            axes[unboxed & ~directed] = np.eye(2) * point_size / 2
        return cls(picture.classes, picture.centres, arrows, axes, cornered)

    @cached_property
    def lengths(self) -> Floats:
        return np.asarray(2 * np.linalg.norm(self.axes, ord=2, axis=(1, 2)))

    def sides(self, linear: Raster) -> Floats:
        """[N, 2]: the width and height of each thing's box, once the picture is transformed."""
        axes = linear @ self.axes
        halves = np.where(self.cornered[:, None], np.abs(axes).sum(axis=2), np.linalg.norm(axes, axis=2))
        return np.asarray(2 * halves)


def _ellipses(sides: Floats, arrows: Floats) -> Floats:
    """The half axes of those that touch all four sides of their boxes, and are as long as their arrows."""
    (width, height), (x, y), squared = sides.T, arrows.T, (arrows**2).sum(axis=1)
    excess = (2 * squared - width**2 - height**2).clip(0)  # of the long axis's square over the short one's
    lean = (excess * x * y / squared.clip(1e-9)).clip(-0.9 * width * height, 0.9 * width * height)
    return np.asarray(np.linalg.cholesky(np.moveaxis(np.array([[width**2, lean], [lean, height**2]]), 2, 0)) / 2)


def choose_framing(pictures: Sequence[Picture], shapes: Sequence[Shapes], thing_size: float | None = None) -> Framing:
    """Sizes count in pixels only where that makes them clearly more alike than as shares of their pictures.

    Each picture counts alike, so that many small things do not hide the few large ones.
    """
    counts = np.array([len(each.classes) for each in shapes])
    pixels = np.log2(np.concatenate([each.lengths for each in shapes]))
    sides = np.log2([max(picture.size) for picture in pictures]).repeat(counts)
    relative = bool(pixels.std() > 0.8 * (pixels - sides).std())
    sizes = pixels - relative * sides
    weights = 1 / counts.repeat(counts)
    low, typical, high = np.quantile(sizes, _USUAL, weights=weights, method="inverted_cdf")
    if thing_size:
        return Framing(thing_size / 2 ** float(relative * np.median(sides)), relative)
    if high - low <= 2 * np.log2(_ONE_SCALE):
        typical = np.clip(typical, high - np.log2(_ONE_SCALE), low + np.log2(_ONE_SCALE))
        return Framing(float(2**typical), relative)
    steps = range(int(np.floor(low - typical + np.log2(BAND))), int(np.ceil(high - typical - np.log2(BAND))) + 1)
    return Framing(float(2**typical), relative, tuple(2.0**-step for step in steps))


@dataclass(frozen=True)
class Scene:
    picture: Picture
    shapes: Shapes
    pyramid: Pyramid
    scales: list[float]


class Shelf:
    """Keeps pixels in a temporary file, which the system caches as far as memory allows."""

    _PAGE = 1 << 28

    def __init__(self) -> None:
        self._free: Raster = np.empty(0, np.uint8)

    def keep(self, pixels: Raster) -> Raster:
        if pixels.size > len(self._free):
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            self._free = np.asarray(np.memmap(self._file, np.uint8, "w+", shape=max(self._PAGE, pixels.size)))
            self._file.seek(0)
        kept, self._free = self._free[: pixels.size].reshape(pixels.shape), self._free[pixels.size :]
        try:  # writing through the mapping would kill the process if the disk is full
            self._file.write(pixels.tobytes())
            self._file.flush()
        except OSError as error:
            raise Stopped(
                f"cannot keep the pictures in {tempfile.gettempdir()}: {error.strerror}. Set TMPDIR"
            ) from None
        return kept


def load_scene(picture: Picture, shapes: Shapes, scales: list[float], channels: int, shelf: Shelf) -> Scene:
    try:
        opened = open_image(picture.path, kept_side=round(scales[0] * max(picture.size)) + 1)
        pixels = decode(opened, kept_pixels=np.inf).pixels
    except CapsnetError as error:
        raise CapsnetError(f"{picture.path}: {error}") from None
    return Scene(picture, shapes, Pyramid(pixels, picture.size, channels, shelf.keep), scales)
