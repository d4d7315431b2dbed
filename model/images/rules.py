"""Remove ruled lines and form boxes from an ink map, and mend the strokes that crossed them."""

import cv2
import numpy as np

from capsnet.model.images.paper import Plane, square

_TILT = np.radians(14)


def without_rules(strength: Plane, floor: float) -> Plane:
    """Erase straight lines that run across the whole picture, unless they are a cropped digit's strokes."""
    level = max(0.6 * floor, 0.15 * int(strength.max()))
    _, mask = cv2.threshold(strength, level, 1, cv2.THRESH_BINARY)
    _, _, width, height = cv2.boundingRect(mask)
    if width < 0.93 * mask.shape[1] and height < 0.93 * mask.shape[0]:
        return strength
    across, down = _level_lines(mask), cv2.transpose(_level_lines(cv2.transpose(mask)))
    if not (across.any() or down.any()) or _are_strokes(mask, across, down):
        return strength
    return _erase(strength, mask, across, down)


def without_box(strength: Plane, shape: Plane) -> Plane | None:
    """Erase the outline of `shape` if that is a thin rectangle with square corners, else return None."""
    rectangle = cv2.minAreaRect(cv2.findNonZero(shape))
    shorter = min(rectangle[1])
    if shorter < 16 or cv2.countNonZero(shape) > 0.45 * shorter * max(rectangle[1]):
        return None
    # A stroke may poke out of the box, so its sides are looked for as lines, not taken from the bounds.
    x, y, width, height = cv2.boundingRect(shape)
    view = np.s_[y : y + height, x : x + width]
    across, down = np.zeros_like(shape), np.zeros_like(shape)
    across[view] = _level_lines(shape[view], span=0.74)
    if _count(across) < 2:
        return None
    down[view] = cv2.transpose(_level_lines(cv2.transpose(shape[view]), span=0.74))
    corners = cv2.erode(across, square(3)) & cv2.erode(down, square(3)) & shape
    if _count(down) < 2 or _count(corners) < 4 or _thickness(shape & across, width) > 0.07 * shorter + 1:
        return None
    return _erase(strength, shape, across, down)


def _level_lines(mask: Plane, span: float = 0.93) -> Plane:
    """The bands around the roughly horizontal lines that cover `span` of the mask's width."""
    height, width = mask.shape
    band = np.zeros_like(mask)
    if width < 12:
        return band
    widened = cv2.dilate(mask, np.ones((3 + 2 * (width // 250), 1), np.uint8)) if width > 40 else mask
    lines = cv2.HoughLines(
        widened, 1, 1 / width, int(span * width), min_theta=np.pi / 2 - _TILT, max_theta=np.pi / 2 + _TILT
    )
    if lines is None:
        return band
    x = np.arange(width)
    for rho, theta in lines.reshape(-1, 2)[:400]:
        y = np.rint((rho - x * np.cos(theta)) / np.sin(theta)).astype(int)
        inside = (y >= 0) & (y < height)
        hits = widened[y[inside], x[inside]]
        if hits.sum() >= span * width:
            band[y[inside], x[inside]] = 1
    # Hough reports a thick line's middle only: grow the band to the line's usual thickness.
    if band.any():
        near = cv2.dilate(band, np.ones((2 * (height // 8) + 1, 1), np.uint8)) & mask
        straight = cv2.morphologyEx(near, cv2.MORPH_OPEN, np.ones((1, width // 10 | 1), np.uint8))
        per_line = np.median(near.sum(axis=0)) / max(1, _count(cv2.dilate(band, square(3))))
        grown = cv2.dilate(band, np.ones((int(per_line) + 1 | 1, 1), np.uint8))
        band = cv2.dilate(band | (grown & straight), square(3))
    return band


def _count(mask: Plane) -> int:
    return int(cv2.connectedComponents(mask)[0]) - 1


def _thickness(lines: Plane, length: int) -> float:
    return cv2.countNonZero(lines) / max(1, _count(lines) * length)


def _are_strokes(mask: Plane, across: Plane, down: Plane) -> bool:
    """A tight crop makes the bar of a 7 or the stem of a 4 run from edge to edge too."""
    height, width = mask.shape
    lines = (across | down) & mask
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    main = 1 + int(stats[1:, 4].argmax())
    _, _, shape_width, shape_height, _ = stats[main]
    if shape_height < 0.85 * height or 2 * np.count_nonzero(labels[lines > 0] == main) < lines.sum():
        return False
    if 2 * cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L2, 3)[1:-1, 1:-1][lines > 0].mean() > 0.045 * height + 1.5:
        return True  # too bold for a rule
    if _count(across) > 1 or _count(down) > 1:
        return False
    at_the_side = down.any() and not down[:, width // 5 : width - width // 5].any()
    if not at_the_side or 2 * width < height:
        return True
    at_top_or_bottom = across.any() and not across[height // 5 : height - height // 5].any()
    return bool(shape_width > 0.85 * width and not at_top_or_bottom)


def _erase(strength: Plane, mask: Plane, across: Plane, down: Plane) -> Plane:
    band = (across | down) > 0
    darkness = np.percentile(strength[band & (mask > 0)], 80)
    rest = np.where(band & (strength < 1.35 * darkness), 0, strength).astype(np.uint8)
    for lines, vertical in ((across, True), (down, False)):
        if lines.any():
            gap = int(lines.sum() / _count(lines) / lines.any(axis=0 if vertical else 1).sum()) + 3 | 1
            reach = np.ones((gap, 3) if vertical else (3, gap), np.uint8)
            bridged = cv2.erode(cv2.dilate(rest, reach), reach[:, :1] if vertical else reach[:1], borderValue=(0,))
            rest = np.where(lines > 0, np.maximum(rest, np.minimum(bridged, strength)), rest)
    return rest
