"""Whether a picture shows more than one number."""

import numpy as np

from capsnet.model.arrays import Bounds
from capsnet.model.kinds.reader.line.grouping import Candidate

# Another line may be the number from these shares of the line's own height, weight and darkness.
_HEIGHT, _WEIGHT, _DARKNESS = 0.55, 0.35, 0.45
# In heights of the line:
_TALLEST = 3.5  # a taller mark is an object
_APART, _UNEVEN = 1.7, 2.5  # a gap this wide, and this many times any other gap, parts two numbers


def shows_several(lines: list[Candidate], taken: Bounds) -> bool:
    """The first of `lines` is the one to read, and its strip covers `taken`."""
    return _is_two(lines[0]) or any(_is_rival(other, lines[0], taken) for other in lines[1:])


def _is_two(line: Candidate) -> bool:
    """Whether one gap stands out."""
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
