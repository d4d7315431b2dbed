"""Find the ruled lines and box edges in a field's mask. They stay in the strip, but must not pass for writing."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from capsnet.model.arrays import Raster
from capsnet.model.images.ink.rules import TILT, level_lines

_ACROSS = 0.6  # the share of the picture's width that a rule covers
_DOWN = 0.88  # the share of the rows, between any rules near the top and bottom, that an upright rule covers
_NEAR_THE_EDGE = 0.3  # of the picture's height
_BAR = 70  # pixels: a shorter level line may be a digit's bar
_STEM = 100  # pixels: a longer upright line is hardly a digit's stem
_LONG = 250  # pixels: a longer level line is a rule even if it crosses less of the picture
_MOSTLY_STEMS = 0.3  # if this share of a small picture's ink runs from top to bottom, its digits are tightly cropped
_FORM_FIELD = 2  # a picture this many times as wide as tall, with no rule through its middle, shows one box of a form
_DARKER = 1.3  # ink is writing if it is this many times as strong as the rules are at their 90th percentile


@dataclass(frozen=True)
class Ruling:
    """`across` and `down` are 1 on the rules, but not where a stroke crosses one."""

    across: Raster
    down: Raster
    box_rows: tuple[int, int]  # what lies wholly above or below these is a caption, or the next field's

    def without_darker(self, strength: Raster) -> Self:
        """Ink much darker than the rules is writing, however thin it is and however close to one it runs."""
        levels = strength[np.asarray(self.across | self.down).view(bool)]
        if not levels.size:
            return self
        rank = int(0.9 * levels.size)
        fainter = cv2.threshold(strength, _DARKER * int(np.partition(levels, rank)[rank]), 1, cv2.THRESH_BINARY_INV)[1]
        return replace(self, across=self.across & fainter, down=self.down & fainter)


def find_ruling(mask: Raster, has_margin: bool = False) -> Ruling:
    """With `has_margin`, the writing is known to end short of the top and bottom."""
    height, width = mask.shape
    thickest = int(3 + min(height, width, 140) / 28) | 1
    flat = _thinner_than(mask, (thickest + 2, 1))
    dotted = cv2.morphologyEx(flat, cv2.MORPH_CLOSE, np.ones((1, thickest), np.uint8))
    length = max(min(_ACROSS * width, max(_ACROSS**2 * width, _LONG)), min(height, _BAR))
    across = cv2.bitwise_and(_straight(dotted, length, thickest), flat)

    ruled = np.flatnonzero(cv2.reduce(across, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S) > 0.25 * width)
    top = int(ruled[ruled < _NEAR_THE_EDGE * height].max(initial=0))
    bottom = int(ruled[ruled > (1 - _NEAR_THE_EDGE) * height].min(initial=height))
    length = min(_DOWN * (bottom - top), max(_ACROSS * height, _STEM))
    upright = _straight(cv2.transpose(mask[top:bottom]), length, thickest, -top, height)
    down = _reaching(cv2.transpose(upright), mask, top, bottom) & _thinner_than(mask - across, (1, 2 * thickest + 1))
    may_be_tight = height < _STEM and not has_margin and not len(ruled)
    if may_be_tight and np.count_nonzero(down) > _MOSTLY_STEMS * cv2.countNonZero(mask):
        down = np.zeros_like(down)
    one_box = width > _FORM_FIELD * height and not ((ruled > top) & (ruled < bottom)).any()
    return Ruling(across, down, (top, bottom) if one_box else (0, height))


def _reaching(bands: Raster, mask: Raster, top: int, bottom: int) -> Raster:
    """The upright bands whose ink comes close to the row `top` or `bottom`. A large digit's stem ends short of both."""
    count, labels = cv2.connectedComponents(bands)
    close = 2 + int((1 - _DOWN) / 2 * (bottom - top))
    rows = np.r_[top : top + close, bottom - close : bottom].clip(0, len(mask) - 1)
    reaches = np.bincount(labels[rows][mask[rows] > 0].astype(np.intp), minlength=count) > 0
    return bands if reaches[1:].all() else bands & reaches[labels.astype(np.intp)]


def _thinner_than(mask: Raster, shape: tuple[int, int]) -> Raster:
    return cv2.morphologyEx(mask, cv2.MORPH_TOPHAT, np.ones(shape, np.uint8), borderValue=(0,))


def _straight(mask: Raster, length: float, thickness: int, start: int = 0, width: int | None = None) -> Raster:
    """A band along each roughly level line that has `length` pixels of ink, over `width` columns from `start`."""
    width = width or mask.shape[1]
    band = np.zeros((len(mask), width), np.uint8)
    if cv2.countNonZero(mask) < length / 2:
        return band
    widened = cv2.dilate(mask, np.ones((3 if mask.shape[1] > 60 else 2, 1), np.uint8))
    step, x = max(3 / mask.shape[1], 0.006), np.array([0, width])
    if len(y := level_lines(widened, length, x + start, step, step * int(TILT / step))):
        ends = np.stack([np.broadcast_to(x, y.shape), y], axis=2).astype(np.int32)
        cv2.polylines(band, list(ends), False, (1,))
    return cv2.dilate(band, np.ones((thickness + 2, 1), np.uint8))
