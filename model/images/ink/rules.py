"""Remove ruled lines and form boxes from an ink map, sparing the strokes that cross or touch them."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from capsnet.model.arrays import Raster
from capsnet.model.images.ink.paper import peak_of, square

TILT = np.radians(14)  # the most by which a rule may slope
_ACROSS = 0.93  # the share of the picture's width that a rule covers
_ACROSS_BOX = 0.72  # the share of a shape's width that a side of its box covers
_THICKEST_LINE = 0.035  # of the picture's side, beyond two pixels
# The share of a line's length at which it must be that thin. The bar of a 7 may lie along most of a box's side.
_FREE_OF_STROKES, _FREE_IN_BOX = 0.45, 0.2
_CROSSED = 1.3  # where ink is this many times as thick as a line, a stroke crosses it
_FAINTEST_RULE = 0.15  # of the darkest ink
_FILLS = 0.85  # the share of the picture that a tightly cropped digit spans
_TEXTURE = 0.8  # ink that widens to this share of the picture is a pattern, in which a line fits anywhere
_MOST_CANDIDATES = 3000
_SMALLEST_RULE, _SMALLEST_BOX = 12, 16  # pixels
_WOBBLES_FROM = 40  # pixels of width, from which a line may stray from the straight by a pixel or more


def level_lines(mask: Raster, length: float, columns: Raster, step: float, tilt: float = TILT) -> Raster:
    """[N, C]: the row at each of `columns` of each straight line with `length` pixels of ink. Angles go by `step`."""
    found = cv2.HoughLines(mask, 1, step, int(length), min_theta=np.pi / 2 - tilt, max_theta=np.pi / 2 + tilt)
    if found is None:
        return np.zeros((0, len(columns)), np.int32)
    rho, theta = found.reshape(-1, 2, 1)[:_MOST_CANDIDATES].transpose(1, 0, 2)
    return np.asarray(np.rint((rho - columns * np.cos(theta)) / np.sin(theta)), np.int32)


@dataclass(frozen=True)
class _Lines:
    """Thin, straight, roughly horizontal lines. Vertical ones are found in the transposed picture."""

    band: Raster  # 1 on and beside them
    thickness: int
    count: int

    @classmethod
    def find(cls, mask: Raster, span: float, free: float = _FREE_OF_STROKES) -> Self:
        """The lines that cover `span` of the width, and are thin along the share `free` of their length."""
        height, width = mask.shape
        band = np.zeros_like(mask)
        wobble = np.ones((3 + 2 * (width // 250) if width > _WOBBLES_FROM else 1, 1), np.uint8)
        widened = cv2.dilate(mask, wobble)
        if width < _SMALLEST_RULE or cv2.countNonZero(widened) > _TEXTURE * widened.size:
            return cls(band, 0, 0)
        x = np.arange(width, dtype=np.int32)
        if not len(y := level_lines(widened, 0.95 * span * width, x.astype(np.float32), 1 / width)):
            return cls(band, 0, 0)
        inside = (y >= 0) & (y < height)
        y = y.clip(0, height - 1)
        thickest = _THICKEST_LINE * max(height, width) + 2
        along = cv2.dilate(_runs(mask), wobble)[y, x]  # the ink's thickness at each point of each line
        covered = ((along > 0) & inside).sum(axis=1)
        is_line = covered >= span * width
        is_line &= ((along > 0) & (along <= thickest) & inside).sum(axis=1) > free * covered
        if not is_line.any():
            return cls(band, 0, 0)
        y, along, on = y[is_line], along[is_line], inside[is_line]
        band[y[on], np.broadcast_to(x, y.shape)[on]] = 1
        thickness = int(np.percentile(along[on & (along > 0) & (along <= thickest)], 60))
        band = cv2.dilate(band, np.ones((thickness + 3 | 1, 3), np.uint8))
        return cls(band, thickness, cv2.connectedComponents(band)[0] - 1)

    def erased(self, mask: Raster) -> Raster:
        """Where a stroke crosses or lies along a line, the ink is thicker than the line, and stays."""
        return mask & ~(self.band & (_runs(mask) <= _CROSSED * self.thickness + 1.5))


def without_rules(strength: Raster, floor: float) -> Raster:
    """Erase straight lines that run across the whole picture, unless they are a cropped digit's strokes."""
    level = max(0.5 * floor, _FAINTEST_RULE * peak_of(strength))
    _, mask = cv2.threshold(strength, level, 1, cv2.THRESH_BINARY)
    _, _, width, height = cv2.boundingRect(mask)
    if width < _ACROSS * mask.shape[1] and height < _ACROSS * mask.shape[0]:
        return strength
    across, down = (_Lines.find(plane, _ACROSS) for plane in (mask, cv2.transpose(mask)))
    if not (across.count or down.count) or _are_strokes(mask, across, down):
        return strength
    return _erase(strength, mask, across, down)


def without_box(strength: Raster, shape: Raster) -> Raster | None:
    """Erase the outline of `shape` if that is a thin rectangle, else return None."""
    x, y, width, height = cv2.boundingRect(shape)
    if min(width, height) < _SMALLEST_BOX:
        return None
    # A stroke may poke out of the box, so its sides are looked for as lines, not taken from the bounds.
    view = np.s_[max(0, y - 2) : y + height + 2, max(0, x - 2) : x + width + 2]
    mask = np.ascontiguousarray(shape[view])
    if (across := _Lines.find(mask, _ACROSS_BOX, free=_FREE_IN_BOX)).count < 2:
        return None
    if (down := _Lines.find(cv2.transpose(mask), _ACROSS_BOX)).count < 2:
        return None
    unboxed = strength.copy()
    unboxed[view] = _erase(strength[view], mask, across, down)
    return unboxed


def _runs(mask: Raster) -> Raster:
    """For each pixel of ink, the length of the vertical run that it is in, up to 255."""
    columns = cv2.copyMakeBorder(cv2.transpose(mask), 0, 0, 1, 1, cv2.BORDER_CONSTANT)
    flat = columns.ravel()
    changes = np.flatnonzero(flat[1:] != flat[:-1])
    lengths = changes[1::2] - changes[::2]
    flat[flat > 0] = np.minimum(lengths, 255).repeat(lengths)
    return cv2.transpose(columns[:, 1:-1])


def _are_strokes(mask: Raster, across: _Lines, down: _Lines) -> bool:
    """A tight crop makes the bar of a 7 or the stem of a 4 run from edge to edge too."""
    if across.count > 1 or down.count > 1:
        return False
    lines = (across.band | down.band.T) & mask
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    main = 1 + int(stats[1:, 4].argmax())
    is_tall = stats[main, cv2.CC_STAT_HEIGHT] >= _FILLS * len(mask)
    return bool(is_tall and 2 * np.count_nonzero(labels[lines > 0] == main) >= lines.sum())


def _erase(strength: Raster, mask: Raster, across: _Lines, down: _Lines) -> Raster:
    rest = cv2.transpose(down.erased(cv2.transpose(across.erased(mask))))
    lines = cv2.dilate(cv2.subtract(mask, rest), square(3))  # with their soft fringes
    return strength * (1 - cv2.subtract(lines, rest))
