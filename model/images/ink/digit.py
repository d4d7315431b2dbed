"""Digit normalisation: any picture of a digit becomes what MNIST's are, light, centred and boldly drawn."""

import math

import cv2
import numpy as np

from capsnet.model.arrays import Bounds, Box, Raster
from capsnet.model.images.ink.crops import clean_crop
from capsnet.model.images.ink.marks import isolate_digit
from capsnet.model.images.ink.paper import (
    FAINTEST_INK,
    ink_strength,
    most_contrast,
    on_clean_canvas,
    peak_of,
    shrink,
    stroke_width,
)
from capsnet.model.images.ink.polarity import ink_is_light
from capsnet.model.options import Ink

_SEARCH_SIDE = 400
_FILL = 20 / 28  # MNIST fits a digit into 20 of its 28 pixels
_LOOK_CLOSER = _SEARCH_SIDE / 8  # a digit smaller than this is searched for again in the full-size picture
_ICON, _ICON_ZOOM = 14, 4  # a picture of so few pixels a side is enlarged, or its strokes would pass for grain
_DUST = 6  # pixels; a smaller mark is no digit
# Strokes thinner than the first share of the digit's size are thickened to the second.
_THINNEST, _THICKENED = 0.075, 0.105
_NEARLY_RIGHT = 0.89, 1.01  # a digit within these shares of the wanted size is not resampled, which would blur it
_CORE = 0.75  # the quantile of the ink that becomes white


def normalise_digit(pixels: Raster, size: int, ink: Ink) -> tuple[Raster, Box] | None:
    """The [size, size] digit, and the box that this frame covers in `pixels`. None if there is no ink."""
    if max(pixels.shape[:2]) > _ICON:
        return _normalise(pixels, size, ink)
    found = _normalise(cv2.resize(pixels, None, fx=_ICON_ZOOM, fy=_ICON_ZOOM, interpolation=cv2.INTER_CUBIC), size, ink)
    if found is None:
        return None
    frame, (left, top, right, bottom) = found
    return frame, (left / _ICON_ZOOM, top / _ICON_ZOOM, right / _ICON_ZOOM, bottom / _ICON_ZOOM)


def _normalise(pixels: Raster, size: int, ink: Ink) -> tuple[Raster, Box] | None:
    small = shrink(pixels, _SEARCH_SIDE)
    found = _find(most_contrast(small) if small.ndim == 3 else small, ink)
    if found is None:
        return None
    x_scale, y_scale = pixels.shape[1] / small.shape[1], pixels.shape[0] / small.shape[0]
    left, top, right, bottom = found[1]
    extent = max(right - left, bottom - top)
    if small is not pixels and extent < _LOOK_CLOSER:
        x, y = max(0, int((left - extent) * x_scale)), max(0, int((top - extent) * y_scale))
        crop = pixels[y : math.ceil((bottom + extent) * y_scale), x : math.ceil((right + extent) * x_scale)]
        if closer := _normalise(crop, size, ink):
            frame, (x0, y0, x1, y1) = closer
            return frame, (x + x0, y + y0, x + x1, y + y1)
    if extent < _DUST:
        return None
    frame, (x0, y0, x1, y1) = _frame(*found, size)
    return frame, (x0 * x_scale, y0 * y_scale, x1 * x_scale, y1 * y_scale)


def _find(grey: Raster, ink: Ink) -> tuple[Raster, Bounds] | None:
    if (strength := on_clean_canvas(grey, ink)) is not None:
        return isolate_digit(strength, FAINTEST_INK)
    if (strength := clean_crop(grey, ink)) is not None:
        return strength, (0, 0, grey.shape[1], grey.shape[0])
    return isolate_digit(*ink_strength(grey, ink == "light" or (ink == "auto" and ink_is_light(grey))))


def _frame(strength: Raster, bounds: Bounds, size: int) -> tuple[Raster, Box]:
    left, top, right, bottom = bounds
    extent, target = max(right - left, bottom - top), size * _FILL
    digit = cv2.copyMakeBorder(strength, 1, 1, 1, 1, cv2.BORDER_CONSTANT)[top : bottom + 2, left : right + 2]
    digit = _full_contrast(digit)
    width, height = digit.shape[::-1]  # of what `digit` covers, in the pixels of `strength`
    centre_x, centre_y = (left + right) / 2, (top + bottom) / 2

    stroke = stroke_width(digit) / extent
    if stroke < _THINNEST:
        zoom = math.ceil(4 * target / extent)
        radius = max(1, round((_THICKENED - stroke) * extent * zoom / 2))
        digit = cv2.resize(digit, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        digit = cv2.copyMakeBorder(digit, radius, radius, radius, radius, cv2.BORDER_CONSTANT)
        digit = cv2.dilate(digit, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2))
        width, height = digit.shape[1] / zoom, digit.shape[0] / zoom
        extent += round(2 * radius / zoom)
    scale = 1 if _NEARLY_RIGHT[0] * target <= extent <= _NEARLY_RIGHT[1] * target else target / extent
    shape = max(1, round(width * scale)), max(1, round(height * scale))
    if shape != digit.shape[::-1]:
        shrinks = shape[1] < digit.shape[0]
        digit = _full_contrast(cv2.resize(digit, shape, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC))

    moments = cv2.moments(digit)
    mass = max(moments["m00"], 1)
    dx, dy = round(size / 2 - moments["m10"] / mass), round(size / 2 - moments["m01"] / mass)
    frame = cv2.warpAffine(digit, np.array([[1.0, 0, dx], [0, 1, dy]]), (size, size), flags=cv2.INTER_NEAREST)
    x_step, y_step = width / shape[0], height / shape[1]
    x, y = centre_x - width / 2 - dx * x_step, centre_y - height / 2 - dy * y_step
    return frame, (x, y, x + size * x_step, y + size * y_step)


def _full_contrast(digit: Raster) -> Raster:
    """Scale the ink so that the strokes' cores are white, not only their darkest spot."""
    inked = digit[digit > peak_of(digit) // 4]
    if not inked.size:
        return digit
    rank = int(_CORE * inked.size)
    inked.partition(rank)
    return cv2.convertScaleAbs(digit, alpha=255 / int(inked[rank]))
