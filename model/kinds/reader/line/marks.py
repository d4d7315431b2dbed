"""Find the marks in a mask of ink, group them into lines of writing, and tell whether there are several numbers."""

from dataclasses import dataclass, fields
from typing import Self

import cv2
import numpy as np

from capsnet.model.arrays import Bounds, Integers, Raster
from capsnet.model.images.ink.marks import connected_marks, weight_of

_LOWEST = 6  # pixels: a lower mark is a speck, a dot or a dash
_CUT_OFF = 0.3  # what a mark counts for if it runs out of the top or bottom, as a neighbour's does
_FILLS = 0.6  # of the picture's height: such a mark is tightly cropped, not cut off
_MOST_MARKS = 150

# Two marks are neighbours if they overlap in this share of the shorter one's rows, and the gap between them is
# at most this many times the taller one's height.
_OVERLAP, _WIDEST_GAP = 0.45, 3.5
_STICK = 3.5  # a mark this many times as tall as wide is a 1, or a piece of a rule
# A mark this many times as tall as a line's is no part of it. A 1 is about as tall as its neighbours, so for a
# stick less is enough.
_TOO_TALL, _TOO_TALL_A_STICK = 3, 1.5
_NEGLIGIBLE = 0.04  # a mark with less than this share of the heaviest one's weight is left out

# Another line is a rival for the number if it has these shares of the chosen line's height, weight and darkness.
_HEIGHT, _WEIGHT, _DARKNESS = 0.55, 0.35, 0.45
# In heights of the line:
_TALLEST = 3.5  # a taller mark is an object
_APART, _UNEVEN = 1.7, 2.5  # a gap this wide, and this many times any other gap, parts two numbers


@dataclass(frozen=True)
class Marks:
    """One row for each mark, the heaviest first."""

    bounds: Integers  # [N, 4]
    darkness: Raster
    weight: Raster  # grows with its size and darkness

    def __getitem__(self, chosen: Raster) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def heights(self) -> Integers:
        return self.bounds[:, 3] - self.bounds[:, 1]


def find_marks(mask: Raster, strength: Raster) -> Marks:
    joined = cv2.morphologyEx(_parted(mask), cv2.MORPH_CLOSE, np.ones((3, 1), np.uint8))
    labels, bounds, area = connected_marks(joined)
    top, height, inked = bounds[:, 1], bounds[:, 3] - bounds[:, 1], np.flatnonzero(joined.view(bool))
    darkness = np.bincount(labels.ravel()[inked].astype(np.intp), strength.ravel()[inked])[1:] / area

    weight = weight_of(area, height, darkness) * (height >= _LOWEST)
    weight *= np.where(((top == 0) | (top + height == len(mask))) & (height < _FILLS * len(mask)), _CUT_OFF, 1)
    kept = np.argsort(-weight)[: min(np.count_nonzero(weight), _MOST_MARKS)]
    return Marks(bounds, darkness, weight)[kept]


def _stroke_counts(mask: Raster) -> Raster:
    """How many upright strokes cross each row. The dots of a rule are too low to count."""
    upright = cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 1), np.uint8))
    starts = upright - cv2.erode(upright, np.ones((1, 2), np.uint8), borderValue=(0,))
    return cv2.reduce(starts, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32F)[:, 0]


def _parted(mask: Raster) -> Raster:
    """Cut along rows that few strokes cross, between rows that many do: there two lines of writing touch."""
    counts = cv2.blur(_stroke_counts(mask)[:, None], (1, 3 + 2 * (len(mask) // 100)))
    reach = np.ones((max(3, len(mask) // 4), 1), np.uint8)
    above, below = (cv2.dilate(counts, reach, anchor=(0, y)) for y in (len(reach) - 1, 0))
    valley = (counts == cv2.erode(counts, reach)) & (np.minimum(above, below) > 2 * counts + 1.5)
    parted = mask.copy()
    parted[np.convolve(valley[:, 0], np.ones(3))[1:-1] > 0] = 0
    return parted


@dataclass(frozen=True)
class Candidate:
    """A line of writing, or something like one."""

    marks: Marks
    bounds: Bounds
    framed: bool  # its heaviest mark surrounds another, as a box does
    prominence: float  # its marks' weight, less for lying far from the middle


def candidates(marks: Marks, rows: int, columns: int) -> list[Candidate]:
    """The most prominent first."""
    weight, lines = marks.weight, []
    for members in _lines(marks):
        seed, outer = members[0], marks.bounds[members[0]]
        framed = ((marks.bounds[:, :2] > outer[:2]) & (marks.bounds[:, 2:] < outer[2:])).all(axis=1).any()
        members = members[weight[members] > _NEGLIGIBLE * weight[seed]]
        line = marks[members]
        (left, top), (right, bottom) = line.bounds[:, :2].min(axis=0).tolist(), line.bounds[:, 2:].max(axis=0).tolist()
        off_centre = ((top + bottom) / rows - 1) ** 2 + 0.3 * ((left + right) / columns - 1) ** 2
        # With this norm, a caption's many small letters count for less than a few large digits.
        prominence = float(np.linalg.norm(weight[members], 1.2) * np.exp(-2 * off_centre))
        lines.append(Candidate(line, (left, top, right, bottom), bool(framed), prominence))
    return sorted(lines, key=lambda line: -line.prominence)


def _lines(marks: Marks) -> list[Raster]:
    """The indices of each line's marks. A line grows from the heaviest mark that is still free."""
    left, top, right, bottom = marks.bounds.T
    height, weight = marks.heights, marks.weight
    overlap = np.minimum.outer(bottom, bottom) - np.maximum.outer(top, top)
    gap = np.maximum.outer(left, left) - np.minimum.outer(right, right)
    sticks = _STICK * (right - left) < height
    too_tall = height > np.where(sticks, _TOO_TALL_A_STICK, _TOO_TALL) * height[:, None]
    beside = (overlap > _OVERLAP * np.minimum.outer(height, height)) & ~too_tall & ~(too_tall & sticks).T
    beside &= gap < _WIDEST_GAP * np.maximum.outer(height, height)
    free, lines = np.ones(len(marks), bool), []
    while free.any() and weight[seed := free.argmax()] > _NEGLIGIBLE * weight[0]:
        leads = weight > _NEGLIGIBLE * weight[seed]
        members = np.arange(len(marks)) == seed
        while (grown := beside[members & leads].any(axis=0) & free & ~members).any():
            members |= grown
        free &= ~members
        lines.append(np.flatnonzero(members))
    return lines


def shows_several(lines: list[Candidate], taken: Bounds) -> bool:
    """The first of `lines` is the one to read, and its strip covers `taken`."""
    return _is_two(lines[0]) or any(_is_rival(other, lines[0], taken) for other in lines[1:])


def _is_two(line: Candidate) -> bool:
    """Whether the line holds two numbers, with one gap between them that is far wider than the others."""
    marks = line.marks.bounds[line.marks.bounds[:, 0].argsort()]
    gaps = np.sort(np.append(marks[1:, 0] - np.maximum.accumulate(marks[:-1, 2]), [0, 0]))
    return bool(gaps[-1] > max(_APART * line.marks.heights.max(), _UNEVEN * gaps[-2]))


def _is_rival(other: Candidate, line: Candidate, taken: Bounds) -> bool:
    """Whether it is about as tall and as dark as the line, and no part of its strip."""
    x, y = (other.bounds[0] + other.bounds[2]) / 2, (other.bounds[1] + other.bounds[3]) / 2
    ours, theirs = line.marks, other.marks
    return bool(
        not (taken[0] < x < taken[2] and taken[1] < y < taken[3])
        and _HEIGHT < theirs.heights.max() / ours.heights.max() < _TALLEST
        and theirs.weight.max() > _WEIGHT * np.median(ours.weight[:3])
        and theirs.darkness[0] > _DARKNESS * ours.darkness[0]
    )
