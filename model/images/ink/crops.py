"""Recognise a digit cropped to its very edges, where ink is as plentiful as paper and lies along the border."""

import cv2
import numpy as np

from capsnet.model.arrays import Raster
from capsnet.model.options import Ink

# Clear ink on even paper, as opposed to noise or shading, has both of these:
_CLEAR_CONTRAST = 60  # grey levels between ink and paper
_TWO_TONED = 0.8  # the share of the variance that this difference explains

# A crop of a plain 1:
_STEM_ASPECT = 3  # is this many times as tall as wide,
_STEM_PURITY = 0.85  # has this share of its middle column in one tone,
_STEM_STANDS_OUT = 0.3  # and that share differs by this much from its side columns'.

# A digit that fills its crop, as opposed to the paper around one:
_LEAST_INK, _MOST_INK = 0.25, 0.85  # covers this share of the picture,
_SPAN = 0.95  # reaches over this share of its width and height,
_ONE_PIECE = 0.9  # has this share of its ink in one piece,
_MOST_OF_BORDER = 0.72  # covers at most this share of the border,
_THICKEST = 0.45  # and has no stroke thicker than this share of its size.

_SMALLEST_HOLE = 0.01  # as a share of the picture; a smaller one is a flaw in the ink
_CONVEX = 0.8  # the share of its convex hull that a digit's loop fills, and writing does not


def clean_crop(grey: Raster, ink: Ink) -> Raster | None:
    """The ink's strength, if `grey` is such a digit on evenly lit paper."""
    if (is_light := _ink_that_fills(grey)) is None or ink not in ("auto", "light" if is_light else "dark"):
        return None
    light = grey if is_light else cv2.bitwise_not(grey)
    paper = light[light <= cv2.threshold(light, 0, 1, cv2.THRESH_OTSU)[0]]
    return cv2.subtract(light, np.full_like(light, np.median(paper))) if is_two_toned(light) else None


def is_two_toned(grey: Raster) -> bool:
    """Clear ink on even paper, unlike noise, shading or a photograph."""
    light = grey > cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU)[0]
    if not 0 < (share := light.mean()) < 1:
        return False
    contrast = grey[light].mean() - grey[~light].mean()
    return bool(contrast > _CLEAR_CONTRAST and share * (1 - share) * contrast**2 > _TWO_TONED * grey.var())


def _ink_that_fills(grey: Raster) -> bool | None:
    """Whether the digit is the light part. None if neither part is a digit that fills the picture."""
    _, light = cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU)
    height, width = grey.shape
    if width > 2 and height >= _STEM_ASPECT * width:  # a plain 1 runs down the middle, and leaves little paper
        middle, sides = light[:, width // 2].mean(), light[:, [0, -1]].mean()
        if max(middle, 1 - middle) > _STEM_PURITY and abs(middle - sides) > _STEM_STANDS_OUT:
            return bool(middle > 0.5)
    return next((is_light for is_light, mask in ((False, 1 - light), (True, light)) if _fills(mask)), None)


def _fills(mask: Raster) -> bool:
    """Whether `mask` is one shape that reaches every side, as a tightly cropped digit does."""
    if not _LEAST_INK * mask.size < cv2.countNonZero(mask) < _MOST_INK * mask.size:
        return False
    _, _, stats, _ = cv2.connectedComponentsWithStats(mask)
    x, y, width, height, area = max(stats[1:].tolist(), key=lambda row: row[4])
    spans = width >= _SPAN * mask.shape[1] - 2 and height >= _SPAN * mask.shape[0] - 2
    if not spans or area < _ONE_PIECE * cv2.countNonZero(mask):
        return False
    shape = mask[y : y + height, x : x + width]
    if np.concatenate([shape[[0, -1]].ravel(), shape[:, [0, -1]].ravel()]).mean() > _MOST_OF_BORDER:
        return False
    _, labels, stats, _ = cv2.connectedComponentsWithStats(1 - shape, connectivity=4)
    for label, (x, y, w, h, area) in enumerate(stats[1:].tolist(), 1):
        is_hole = x > 0 and y > 0 and x + w < width and y + h < height
        if is_hole and area > _SMALLEST_HOLE * mask.size and not _is_convex(np.equal(labels, label).view(np.uint8)):
            return False  # the hole is writing, so the shape is the sheet that it is on
    thickness = 2 * cv2.distanceTransform(np.pad(shape, 1), cv2.DIST_L2, 3).max()
    return bool(thickness < _THICKEST * max(height, width))


def _is_convex(hole: Raster) -> bool:
    if len(cv2.findContours(hole, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]) > 1:  # a hole in it: a 0, 4, 6, 8 or 9
        return False
    return bool(cv2.countNonZero(hole) > _CONVEX * cv2.contourArea(cv2.convexHull(np.argwhere(hole).astype(np.int32))))
