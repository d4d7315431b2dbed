"""Recognise what a cut through a table leaves in a cell: one to four sides of its border, some way in."""

import cv2
import numpy as np

from capsnet.model.arrays import Bounds, Raster
from capsnet.model.images.ink.paper import square, stroke_width

_NARROWEST = 0.7  # width over height; a narrower picture may be a tight crop, whose strokes run along its sides
_MARGIN = 0.18  # of the picture's side
_OUTSIDE_MARGIN = 0.1  # the most of a border's ink that lies further in
_RUNS_ALONG = 0.8  # the share of a mark's width or height that a straight side covers,
_STRAIGHT = 0.7  # and the share of a border's ink that is in such sides
_SHORTEST = 0.45  # of the picture's side, for all the pieces together
_SURELY_LONG, _SLENDER = 0.65, 9  # pieces shorter than that share must be this many times as long as they are thick


def border_pieces(labels: Raster, marks: dict[int, Bounds]) -> list[int]:
    """The labels of those `marks` that are a cell's border."""
    height, width = labels.shape
    if width < _NARROWEST * height:
        return []
    margin = round(_MARGIN * min(height, width))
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
