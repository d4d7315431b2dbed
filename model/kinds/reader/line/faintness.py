"""Whether a character is too faint and soft to be sure of, as writing is that shows through from the back.

A reader cannot tell: its strip has full contrast, and a mirrored 0, 1 or 8 looks right.
"""

import cv2
import numpy as np

from capsnet.model.arrays import Raster

# Lengths are in heights of the tallest character.
_AROUND = 4  # how far away other ink or print is compared
_RULE = 1.5  # a level edge that is longer belongs to a rule, which may run through a character's box
_OWN_EDGE, _OTHER_EDGE = 0.75, 3  # the length of edge by which a character is judged, and what lies around it
_NARROWEST = 0.35  # a box is widened to this, since that of a 1 may lie within its stroke, and hold no edge
_ROWS = 40  # taller characters are reduced to this height, so that steps compare alike at any resolution
_STEEP_ENOUGH = 0.175  # of the steepest edges around. Show-through lies below, and pencil beside black print above.


def any_is_faint(pixels: Raster, boxes: Raster) -> bool:
    """For the characters at `boxes` [N, 4]. The step across an edge shrinks both as ink fades and as it blurs."""
    height = max(float((boxes[:, 2:] - boxes[:, :2]).max()), 1)  # a page may lie on its side
    left, top = (boxes[:, :2].min(axis=0) - _AROUND * height).clip(0).astype(int)
    right, bottom = np.ceil(boxes[:, 2:].max(axis=0) + _AROUND * height).astype(int)
    scale, around = min(1, _ROWS / height), pixels[top:bottom, left:right]
    if scale * min(around.shape[:2]) < 1:
        return False
    around, height = cv2.resize(around, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), scale * height
    gradient = cv2.morphologyEx(around, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    steps = np.maximum.reduce(cv2.split(gradient))  # in the colour in which the ink stands out most
    thickened = cv2.dilate(steps, np.ones((3, 1), np.uint8))
    rules = cv2.morphologyEx(thickened, cv2.MORPH_OPEN, np.ones((1, round(_RULE * height)), np.uint8), borderValue=(0,))
    own, least = cv2.subtract(steps, rules), _STEEP_ENOUGH * _steepest(steps, _OTHER_EDGE * height)
    lacking = (_NARROWEST * height - scale * (boxes[:, 2:] - boxes[:, :2])).clip(0) / 2
    places = scale * (boxes - (left, top, left, top)) + np.hstack([-lacking, lacking])
    places = np.rint(places).clip(0).astype(int).tolist()
    return any(_steepest(own[y0:y1, x0:x1], _OWN_EDGE * height) < least for x0, y0, x1, y1 in places)


def _steepest(steps: Raster, count: float) -> int:
    """The step that `count` pixels reach."""
    reaching = np.bincount(steps.ravel())[::-1].cumsum()
    return int(np.count_nonzero(reaching >= min(count, steps.size))) - 1
