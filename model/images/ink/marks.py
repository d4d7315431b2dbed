"""Choose the marks that make up the digit, leaving out specks, a cell's border and what hugs the picture's edge."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from capsnet.model.arrays import Bounds, Integers, Raster
from capsnet.model.images.ink.paper import peak_of, square, stroke_width
from capsnet.model.images.ink.rules import without_box, without_rules

_ATTEMPTS = 6  # each removes a box or some litter, and looks again
_MOST_MARKS = 200  # only the largest are considered
_INK_LEVEL = 0.25  # the share of the darkest ink from which a pixel belongs to a mark
_SMALLEST_BOX = 20  # pixels; a smaller square is a 0
_SPECK = 1 / 170  # of the picture's side, beyond two pixels
_EDGE = 50  # a mark within the picture's side over this is at its edge
_MARGIN = 0.08  # of the picture's side
_OUTSIDE_MARGIN = 0.1  # a mark with less of its ink than this outside the margin is litter
# A mark joins the digit if its area is over the first share of the digit's, and its gap is within the second
# share of the digit's size. A negative gap is an overlap.
_REACH = ((0.35, math.inf), (0.08, 0.6), (0.02, 0.25), (0, -0.05))
_VERTICAL_GAP = 2  # a gap above or below the digit counts this many times, since no sign or point stands there
_REACH_AT_EDGE = ((0.05, 0.05), (0, -1))

# A cut through a table leaves one to four sides of a cell's border in the picture, some way in from its edge.
_NARROWEST = 0.7  # width over height; a narrower picture may be a tight crop, whose strokes run along its sides
_BORDER_MARGIN = 0.18  # of the picture's side: how far in a border may lie
_RUNS_ALONG = 0.8  # the share of a mark's width or height that a straight side covers,
_STRAIGHT = 0.7  # and the share of a border's ink that is in such sides
_SHORTEST = 0.45  # of the picture's side, for all the pieces together
_SURELY_LONG, _SLENDER = 0.65, 9  # pieces shorter than that share must be this many times as long as they are thick


@dataclass(frozen=True)
class _Mark:
    label: int
    bounds: Bounds
    area: int

    @property
    def extent(self) -> int:
        left, top, right, bottom = self.bounds
        return max(right - left, bottom - top)


def isolate_digit(strength: Raster, floor: float) -> tuple[Raster, Bounds] | None:
    """The ink map with all but the digit zeroed, and the digit's bounds. None if nothing is written."""
    # A rule or a box may be darker than the digit, so the threshold is set anew once one is gone.
    strength = without_rules(strength, floor)
    for _ in range(_ATTEMPTS):
        peak = peak_of(strength)
        if peak < floor:
            return None
        _, mask = cv2.threshold(strength, max(_INK_LEVEL * peak, 0.5 * floor), 1, cv2.THRESH_BINARY)
        labels, boxes, areas = connected_marks(mask)
        marks = list(map(_Mark, range(1, len(areas) + 1), map(tuple, boxes.tolist()), areas.tolist()))
        marks = sorted(marks, key=lambda mark: -mark.area)[:_MOST_MARKS]
        border = _border_pieces(labels, {mark.label: mark.bounds for mark in marks if not _is_speck(mark, mask)})
        litter = [m for m in marks if m.label in border or _is_speck(m, mask) or _hugs_the_edge(m, labels)]
        if litter:
            strength = strength * (1 - cv2.dilate(_mask_of(litter, labels), square(3 + max(mask.shape) // 100)))
            marks = [mark for mark in marks if mark not in litter]
        if not marks:
            continue
        main = max(marks, key=lambda mark: _prominence(mark, labels, strength)) if marks[1:] else marks[0]
        if main.extent > _SMALLEST_BOX and (unboxed := without_box(strength, _mask_of([main], labels))) is not None:
            strength = unboxed
            continue
        chosen, bounds = _gather(main, marks, mask)
        return strength * cv2.dilate(_mask_of(chosen, labels), square(3)), bounds
    return None


def connected_marks(mask: Raster) -> tuple[Raster, Integers, Integers]:
    """Each pixel's label, and the marks' bounds [N, 4] and areas [N]. Mark k has the label k + 1, and paper has 0."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    table = stats[1:].astype(np.int64)
    table[:, 2:4] += table[:, :2]
    return labels, table[:, :4], table[:, 4]


def weight_of(area: Raster | int, height: Raster | int, darkness: Raster | float) -> Raster:
    """How much a mark looks like a character. The height caps the area, so that a blot does not outweigh a digit."""
    return np.asarray(np.minimum(np.sqrt(area * height), 3 * height) * np.sqrt(height) * darkness)


def _mask_of(marks: list[_Mark], labels: Raster) -> Raster:
    table = np.zeros(max(mark.label for mark in marks) + 2, np.uint8)  # the last is for all higher labels
    for mark in marks:
        table[mark.label] = 1
    return table.take(labels, mode="clip")


def _is_speck(mark: _Mark, mask: Raster) -> bool:
    return bool(mark.extent < 2 + _SPECK * max(mask.shape))


def _at_the_edge(mark: _Mark, picture: Raster) -> bool:
    left, top, right, bottom = mark.bounds
    height, width = picture.shape
    return bool(min(left, top, width - right, height - bottom) <= max(height, width) // _EDGE)


def _hugs_the_edge(mark: _Mark, labels: Raster) -> bool:
    """Whether it lies almost wholly in the picture's margin, as the remains of a box or of a neighbour do."""
    if not _at_the_edge(mark, labels):
        return False
    height, width = labels.shape
    margin = max(1, round(_MARGIN * min(height, width)))
    return bool(np.count_nonzero(labels[margin:-margin, margin:-margin] == mark.label) < _OUTSIDE_MARGIN * mark.area)


def _prominence(mark: _Mark, labels: Raster, strength: Raster) -> float:
    """Highest for a mark that is large, dark and near the middle."""
    left, top, right, bottom = mark.bounds
    view = np.s_[top:bottom, left:right]
    darkness = float(strength[view][labels[view] == mark.label].mean())
    off_centre = math.hypot((left + right) / labels.shape[1] - 1, (top + bottom) / labels.shape[0] - 1)
    return float(weight_of(mark.area, bottom - top, darkness)) * math.exp(-1.5 * off_centre**2)


def _gather(main: _Mark, marks: list[_Mark], mask: Raster) -> tuple[list[_Mark], Bounds]:
    """Add the loose pieces of a broken digit, and any second digit, so that the network sees there are two."""
    chosen, (left, top, right, bottom) = [main], main.bounds
    others = [mark for mark in marks if mark is not main]
    while True:
        size, area = max(right - left, bottom - top), sum(mark.area for mark in chosen)
        for mark in others:
            x0, y0, x1, y1 = mark.bounds
            gap = max(x0 - right, left - x1, _VERTICAL_GAP * max(y0 - bottom, top - y1))
            reaches = _REACH_AT_EDGE if _at_the_edge(mark, mask) and not _at_the_edge(main, mask) else _REACH
            reach = next(reach for share, reach in reaches if mark.area / area > share)
            if gap <= reach * size:
                break
        else:
            return chosen, (left, top, right, bottom)
        others.remove(mark)
        chosen.append(mark)
        left, top, right, bottom = min(left, x0), min(top, y0), max(right, x1), max(bottom, y1)


def _border_pieces(labels: Raster, marks: dict[int, Bounds]) -> list[int]:
    """The labels of those `marks` that are a cell's border."""
    height, width = labels.shape
    if width < _NARROWEST * height:
        return []
    margin = round(_BORDER_MARGIN * min(height, width))
    inner = labels[margin : height - margin, margin : width - margin]
    inside, total = (np.bincount(part.ravel(), minlength=max(marks, default=0) + 1) for part in (inner, labels))
    pieces = [k for k in marks if inside[k] < _OUTSIDE_MARGIN * total[k] and _is_straight(labels, k, marks[k])]
    if not pieces:
        return []
    lefts, tops, rights, bottoms = zip(*(marks[k] for k in pieces), strict=True)
    length = max(max(rights) - min(lefts), max(bottoms) - min(tops))
    thickness = stroke_width(np.isin(labels, pieces).view(np.uint8))
    side = min(height, width)
    least = max(_SHORTEST * side, min(_SURELY_LONG * side, _SLENDER * thickness))
    return pieces if length >= least else []


def _is_straight(labels: Raster, label: int, bounds: Bounds) -> bool:
    left, top, right, bottom = bounds
    mask = np.equal(labels[top:bottom, left:right], label)
    widened = cv2.dilate(mask.view(np.uint8), square(3 + max(mask.shape) // 30))  # a side may be tilted a little
    in_a_side = (widened.mean(axis=1, keepdims=True) > _RUNS_ALONG) | (widened.mean(axis=0) > _RUNS_ALONG)
    return bool(in_a_side[mask].mean() > _STRAIGHT)
