"""One search of a picture for its most prominent line of dark writing."""

from dataclasses import dataclass

import cv2
import numpy as np

from capsnet.model.arrays import Bounds, Raster
from capsnet.model.images.ink.paper import darker_than_paper, square
from capsnet.model.kinds.reader.line.marks import Candidate, candidates, find_marks, shows_several
from capsnet.model.kinds.reader.line.ruling import Ruling, find_ruling

_PHOTO, _OBLONG = 200, 2  # a photo has this many pixels on its shorter side, and is at most this many times as long
_WIDEST_STROKE = 0.2  # of a field's shorter side, and of half a photo's
_FAINT_DIGIT = 0.22  # what lies on the line joins it from this share of its darkness,
_BEFORE, _AFTER = 2.0, 0.9  # within these heights of its ends. A sign may stand well apart, in a box of its own.
_TILTED, _LONG = 0.45, 3  # straighten a line that rises by this share of its height, and is this many heights long

_PAPER = 0.12, 0.35  # two quantiles of the strength that are paper even in a crowded field. They differ by its grain.
# Ink exceeds the paper by this many grey levels and this many times its grain, and has this share of the darkest ink.
_FAINTEST, _GRAIN, _SHARE_OF_DARKEST = 10, 4.5, 0.12
_HALO = 0.4  # a pixel with less than this share of a nearby stroke's strength is that stroke's halo, and no ink


@dataclass(frozen=True)
class Found:
    bounds: Bounds
    height: float  # less than the bounds' if the line is tilted
    slope: float  # 0 unless it is worth straightening
    writing: Raster  # the picture's mask of ink, without its rules
    framed: bool  # one of its marks surrounds another, as a box does
    several: bool


def search(grey: Raster, has_margin: bool = False, rank: int = 0) -> Found | None:
    strength = _strength(cv2.GaussianBlur(grey, (3, 3), 0.6))
    mask = ink_mask(strength)
    ruling = find_ruling(mask, has_margin).without_darker(strength)
    writing = mask - (ruling.across | ruling.down)
    marks = find_marks(writing, strength)
    if not len(marks) and ruling.down.any() and not ruling.across.any():  # only the network can tell a rule from a 1
        writing, marks = mask, find_marks(mask, strength)
    top, bottom = ruling.box_rows
    lines = candidates(marks[(marks.bounds[:, 3] > top) & (marks.bounds[:, 1] < bottom)], *grey.shape)[rank:]
    if not lines:
        return None
    line = lines[0]
    slope, height = _tilt(line, writing)
    bounds = _widened(line.bounds, mask, ruling, strength)
    several = shows_several(lines, bounds)
    return Found(bounds, height if slope else bounds[3] - bounds[1], slope, writing, line.framed, several)


def _strength(grey: Raster) -> Raster:
    """In a photo, what is dark at the border goes on beyond it, as a desk does. In a field it may be a stroke."""
    side = min(grey.shape)
    if side < _PHOTO or max(grey.shape) > _OBLONG * side:
        return darker_than_paper(grey, max(9, _WIDEST_STROKE * side))
    return darker_than_paper(grey, _WIDEST_STROKE * max(_PHOTO, side / 2), extend=True)


def _tilt(line: Candidate, writing: Raster) -> tuple[float, float]:
    """The slope of the line's ink, and its height once that is taken out."""
    left, top, right, bottom = line.bounds
    moments = cv2.moments(writing[top:bottom, left:right])
    slope = moments["mu11"] / max(moments["mu20"], 1)
    rise = abs(slope) * (right - left)
    height = max(bottom - top - 0.9 * rise, 0.8 * float(np.median(line.marks.heights)))  # erring on the tall side
    worth_it = rise > _TILTED * height and right - left > _LONG * height
    return slope if worth_it else 0, height


def _widened(bounds: Bounds, mask: Raster, ruling: Ruling, strength: Raster) -> Bounds:
    """Take in what else lies on the line: a sign, a faint digit, or a 1 that was taken for a rule."""
    left, top, right, bottom = bounds
    height = bottom - top
    rows = np.s_[top + height // 5 : bottom - height // 8]
    beyond = [row for row in (top - height // 4, bottom + height // 4) if 0 <= row < len(mask)]
    is_rule = cv2.dilate(ruling.down[beyond], square(7)).any(axis=0) if beyond else np.zeros(1, bool)
    ink = strength[rows] * (mask[rows] - ruling.across[rows])
    columns = np.flatnonzero((ink.max(axis=0) > _FAINT_DIGIT * ink[:, left:right].max()) & ~is_rule)
    columns = np.union1d(columns, (left, right - 1))
    reach = np.where(columns[1:] <= left, _BEFORE, _AFTER) * height
    pieces = np.split(columns, np.flatnonzero(np.diff(columns) > reach) + 1)
    near = [piece for piece in pieces if piece[-1] >= left and piece[0] < right]
    return int(near[0][0]), top, int(near[-1][-1]) + 1, bottom


def ink_mask(strength: Raster) -> Raster:
    """1 where the ink stands clear of the paper's grain, and is not just the halo of darker ink nearby."""
    counts = np.cumsum(np.bincount(strength[::2, ::2].ravel()))
    low, middle = np.searchsorted(counts, np.multiply(_PAPER, counts[-1])).tolist()
    floor = max(middle + _FAINTEST, middle + _GRAIN * (middle - low), _SHARE_OF_DARKEST * int(strength.max()))
    floor = min(floor, max(middle + _FAINTEST, _HALO * int(strength.max())))
    nearby = cv2.convertScaleAbs(cv2.dilate(strength, square(7)), alpha=_HALO)
    return np.asarray((strength > nearby) & (strength > int(floor))).view(np.uint8)
