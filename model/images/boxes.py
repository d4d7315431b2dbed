"""With no reference to align a page to, move each of a form's boxes onto its field."""

from collections.abc import Iterable
from itertools import product

import cv2
import numpy as np

from capsnet.model.arrays import Bounds, Integers, Raster
from capsnet.model.images.ink.polarity import ink_is_light
from capsnet.model.images.line.ink import darker_than_paper, ink_mask
from capsnet.model.options import Ink

_WORKING_HEIGHT = 48  # pixels; a taller box is reduced to this
_RULE = 0.8  # the share of the box's width that a printed line covers,
_UPRIGHT_RULE = 0.95  # and the share of the way between two such lines that an upright one covers
_ROOMIEST = 1.6  # a field's own lines are at most this many of its box's heights apart
_WOBBLE = 5  # pixels by which a line on a slightly turned page strays from its row or column
_RIGID = 2  # a box's sides move together: moving them apart costs this many times as much
_SMALLEST_DIGIT = 0.2  # of the box's height. A lower mark is a separator, a speck or small print.
_AS_TALL = 0.5  # a mark this share of the tallest one's height is a digit of the same number
_WIDEST_GAP = 0.8  # between two marks of one number, in heights of its digits
_MARGIN = 0.3  # of paper around the writing, in the same heights


def find_field(page: Raster, box: Bounds, drift: float, ink: Ink) -> Bounds:
    """Where the field lies that should be in `box`, but may be up to `drift` pixels off.

    An edge of the box moves to the form's printed line if one is near. Any other edge moves with the
    opposite one, and then follows the writing.
    """
    reach = round(drift)
    left, top = max(0, box[0] - reach), max(0, box[1] - reach)
    region = page[top : box[3] + reach, left : box[2] + reach]
    scale, origin = min(1, _WORKING_HEIGHT / (box[3] - box[1])), np.array([left, top] * 2)
    mask, edges = _ink(region, scale, ink), np.rint((box - origin) * scale).astype(int)
    lines, rules = _printed_edges(mask, edges, drift * scale)
    is_printed = ~np.isnan(lines)
    if not is_printed.all():
        limits = np.where(is_printed, lines, (0, 0, *mask.shape[::-1]))
        moved = edges + np.nan_to_num(np.where(is_printed, lines - edges, np.roll(lines - edges, 2)))
        edges = _around_writing(mask & ~rules, moved, limits)
    bounds = np.where(is_printed, lines, edges) / scale
    x0, y0, x1, y1 = (origin + bounds.clip(0, region.shape[1::-1] * 2)).round().astype(int).tolist()
    return (x0, y0, x1, y1) if x0 < x1 and y0 < y1 else box


def _ink(region: Raster, scale: float, ink: Ink) -> Raster:
    grey = cv2.cvtColor(region, cv2.COLOR_RGB2GRAY) if region.ndim == 3 else region
    size = max(1, round(grey.shape[1] * scale)), max(1, round(grey.shape[0] * scale))
    grey = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
    if ink == "light" or (ink == "auto" and ink_is_light(grey)):
        grey = cv2.bitwise_not(grey)
    return ink_mask(darker_than_paper(grey, _WORKING_HEIGHT / 3))


def _printed_edges(mask: Raster, box: Integers, drift: float) -> tuple[Raster, Raster]:
    """The printed line nearest to each of the box's edges, or NaN, and the mask of the level lines."""
    left, top, right, bottom = box.tolist()
    # A line is longer than the box is high, so that the bar of a 7 is none.
    length = np.ones((1, max(1, round(_RULE * (right - left)), bottom - top) | 1), np.uint8)
    rules = cv2.morphologyEx(
        cv2.dilate(mask, np.ones((_WOBBLE, 1), np.uint8)), cv2.MORPH_OPEN, length, borderValue=(0,)
    )
    _, _, stats, centres = cv2.connectedComponentsWithStats(rules)
    upper, lower = (_nearest(centres[1:, 1], edge, min(drift, (bottom - top) / 2)) for edge in (top, bottom))
    if lower - upper > _ROOMIEST * (bottom - top):  # one of them belongs to another field
        upper, lower = (upper, np.nan) if top - upper < lower - bottom else (np.nan, lower)
    # A field's sides are upright lines, or else where its level lines end.
    own = stats[1:][np.isin(centres[1:, 1], (upper, lower))]
    sides = [x for start, _, width, _, _ in own.tolist() for x in (start, start + width) if 0 < x < mask.shape[1]]
    if upper < lower:
        between = cv2.dilate(mask[round(upper) : round(lower) + 1], np.ones((1, 3), np.uint8))
        sides += np.flatnonzero(between.mean(axis=0) >= _UPRIGHT_RULE).tolist()
    first, last = _pair(sides, left, right, drift)
    return np.array([first, upper, last, lower]), rules


def _pair(sides: list[int], left: int, right: int, reach: float) -> tuple[float, float]:
    """In a comb, the line nearest to a side may be a tooth, so both sides are chosen at once."""
    moves = ([at - edge for at in sides if abs(at - edge) <= reach] for edge in (left, right))
    if not (pairs := list(product(*moves))):
        return _nearest(sides, left, reach), _nearest(sides, right, reach)
    first, last = min(pairs, key=lambda pair: abs(pair[0] + pair[1]) + _RIGID * abs(pair[0] - pair[1]))
    return left + first, right + last


def _nearest(places: Iterable[float], edge: int, reach: float) -> float:
    return min((at for at in places if abs(at - edge) <= reach), key=lambda at: abs(at - edge), default=np.nan)


def _around_writing(writing: Raster, box: Raster, limits: Raster) -> Raster:
    """The bounds of the number whose digits lie mostly in `box`, or `box` if there is none."""
    x, y, width, height, _ = cv2.connectedComponentsWithStats(writing)[2][1:].T
    marks = np.stack([x, y, x + width, y + height], axis=1).astype(np.int64)
    number = _number(marks[_centred_in(marks, limits)], box)
    if not len(number):
        return box
    margin = _MARGIN * (number[:, 3] - number[:, 1]).max()
    return np.concatenate([number[:, :2].min(axis=0) - margin, number[:, 2:].max(axis=0) + margin])


def _centred_in(marks: Integers, box: Raster) -> Raster:
    centres = (marks[:, :2] + marks[:, 2:]) / 2
    return np.asarray(((centres >= box[:2]) & (centres <= box[2:])).all(axis=1))


def _number(marks: Integers, box: Raster) -> Integers:
    """The digits whose centres are in the box, and the marks that continue their line."""
    inside, middles, heights = _centred_in(marks, box), (marks[:, 1] + marks[:, 3]) / 2, marks[:, 3] - marks[:, 1]
    tallest = heights[inside].max(initial=0)
    chosen = inside & (heights >= max(_AS_TALL * tallest, _SMALLEST_DIGIT * (box[3] - box[1])))
    if not chosen.any():
        return marks[:0]
    on_the_line = (middles >= marks[chosen, 1].min()) & (middles <= marks[chosen, 3].max())
    while True:
        number: Integers = marks[chosen]
        gaps = np.maximum(marks[:, 0] - number[:, 2].max(), number[:, 0].min() - marks[:, 2])
        more = on_the_line & ~chosen & (gaps <= _WIDEST_GAP * tallest)
        if not more.any():
            return number
        chosen |= more
