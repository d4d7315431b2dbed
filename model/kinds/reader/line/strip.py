"""Cut a line out of an ink map at the height and contrast that a reader takes, and keep track of where it lay."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from capsnet.model.arrays import Bounds, Box, Raster

MARGIN, SIDE_MARGIN = 0.12, 0.22  # around the writing, in heights of the writing
MAX_ASPECT = 32  # of a strip: room for 20 digits in wide boxes. A longer line is squeezed.
WIDTH_STEP = 4  # a strip's width is a multiple of this
_STROKE_SPACING = 0.28  # in heights of the strip
_STRETCHES = 0.85, 1.7
_INK_LEVEL = 200  # of the writing's strokes, which leaves room for a darker rule to look darker


@dataclass(frozen=True)
class Placement:
    """An image of `size` lies over `box` in the picture, with its columns lowered by `slope` about the middle."""

    size: tuple[int, int]  # width, height
    box: Box
    slope: float = 0.0

    def locate(self, box: Box) -> Box:
        """From the image's pixels to the picture's."""
        left, top, right, bottom = self.box
        x, y = (right - left) / self.size[0], (bottom - top) / self.size[1]
        drop = self.slope * x * (box[0] + box[2] - self.size[0]) / 2
        return left + box[0] * x, top + box[1] * y + drop, left + box[2] * x, top + box[3] * y + drop


@dataclass(frozen=True)
class View:
    """A part of a picture, rescaled and straightened."""

    pixels: Raster
    placement: Placement

    @classmethod
    def of(cls, grey: Raster, box: Box, scale: float, slope: float = 0.0) -> Self:
        """Only what lies inside the picture is taken."""
        rise = abs(slope) * (box[2] - box[0]) / 2
        left, top, right, bottom = _inside((box[0], box[1] - rise, box[2], box[3] + rise), grey)
        size = max(1, round((right - left) * scale)), max(1, round((bottom - top) * scale))
        method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        pixels = cv2.resize(grey[top:bottom, left:right], size, interpolation=method)
        if not slope:
            return cls(pixels, Placement(size, (left, top, right, bottom)))
        level = box[1] + slope * (left + right - box[0] - box[2]) / 2  # of the box's top, in the middle column
        rows = max(1, round((box[3] - box[1]) * scale))
        shear = np.array([[1, 0, 0], [slope, 1, (level - top) * scale - slope * size[0] / 2]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        pixels = cv2.warpAffine(pixels, shear, (size[0], rows), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        return cls(pixels, Placement((size[0], rows), (left, level, right, level + rows / scale), slope))


def _inside(box: Box, picture: Raster) -> Bounds:
    rows, columns = picture.shape
    return max(0, int(box[0])), max(0, int(box[1])), min(columns, math.ceil(box[2])), min(rows, math.ceil(box[3]))


def frame(bounds: Box) -> Box:
    """What the strip shows of writing that has these bounds."""
    left, top, right, bottom = bounds
    x, y = SIDE_MARGIN * (bottom - top), MARGIN * (bottom - top)
    return left - x, top - y, right + x, bottom + y


def cut_strip(strength: Raster, writing: Raster, box: Box, height: int, stretch: float = 1) -> tuple[Raster, Box]:
    """The strip [height, W] of `strength`, and `box` as rounded to whole pixels.

    `writing` is `strength` without its rules. It sets the contrast, so that faint digits in a bold box show.
    """
    left, top, right, bottom = math.floor(box[0]), math.floor(box[1]), math.ceil(box[2]), math.ceil(box[3])
    written = _part(writing, (left, top, right, bottom))
    aspect = min(max(stretch * _stretch(written) * (right - left) / (bottom - top), 0.5), MAX_ASPECT)
    size = WIDTH_STEP * round(aspect * height / WIDTH_STEP), height
    method = cv2.INTER_AREA if bottom - top > height else cv2.INTER_CUBIC
    strip = cv2.resize(_part(strength, (left, top, right, bottom)), size, interpolation=method)
    written = cv2.resize(written, size, interpolation=method)
    paper = _quantile(strip[strip > 0], 0.3) if 2 * cv2.countNonZero(strip) > strip.size else 0
    ink = _quantile(written[written > 0.4 * written.max()], 0.7)
    gain = _INK_LEVEL / max(ink - paper, 8)
    return cv2.addWeighted(strip, gain, strip, 0, -gain * paper), (left, top, right, bottom)


def _stretch(written: Raster) -> float:
    """The factor that widens a cramped hand or narrows a sprawling one, so that strokes come at one spacing."""
    mask = cv2.threshold(written, 0.3 * int(written.max()), 1, cv2.THRESH_BINARY)[1]
    strokes = _quantile(cv2.subtract(mask[:, 1:], mask[:, :-1]).sum(axis=1), 0.8)
    spacing = np.count_nonzero(mask.any(axis=0)) / max(strokes, 1) / len(mask)
    return float(np.clip(_STROKE_SPACING / max(spacing, 0.01), *_STRETCHES)) if strokes else 1


def _part(plane: Raster, box: tuple[int, int, int, int]) -> Raster:
    """Beyond the picture's edge there is no ink."""
    left, top, right, bottom = box
    inside = plane[max(top, 0) : bottom, max(left, 0) : right]
    part = np.zeros((bottom - top, right - left), np.uint8)
    y, x = max(-top, 0), max(-left, 0)
    part[y : y + inside.shape[0], x : x + inside.shape[1]] = inside
    return part


def _quantile(values: Raster, share: float) -> int:
    rank = int(share * values.size)
    return int(np.partition(values, rank)[rank]) if values.size else 0
