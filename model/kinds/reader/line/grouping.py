"""Group marks into lines of writing, and rank those."""

from dataclasses import dataclass

import numpy as np

from capsnet.model.arrays import Bounds, Raster
from capsnet.model.kinds.reader.line.marks import Marks

# Neighbours on a line share this much of the lower one's rows, and lie within these heights of the taller.
_OVERLAP, _WIDEST_GAP = 0.45, 3.5
_STICK = 3.5  # a mark this many times as tall as wide is a 1, or a piece of a rule
# A mark this many times as tall as a line's is no part of it. A 1 is about as tall as its neighbours, so for a
# stick less is enough.
_TOO_TALL, _TOO_TALL_A_STICK = 3, 1.5
_NEGLIGIBLE = 0.04  # of the heaviest mark's weight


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
