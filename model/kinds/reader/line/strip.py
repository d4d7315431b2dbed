"""Cut a line out of an ink map, at the height and contrast that a reader takes."""

import math

import cv2
import numpy as np

from capsnet.model.arrays import Box, Raster

MARGIN, SIDE_MARGIN = 0.12, 0.22  # around the writing, in heights of the writing
MAX_ASPECT = 32  # of a strip: room for 20 digits in wide boxes. A longer line is squeezed.
WIDTH_STEP = 4  # a strip's width is a multiple of this
_STROKE_SPACING = 0.28  # in heights of the strip
_STRETCHES = 0.85, 1.7
_INK_LEVEL = 200  # of the writing's strokes, which leaves room for a darker rule to look darker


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
    """What widens a cramped hand and narrows a sprawling one, so that strokes come at one usual spacing."""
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
