"""Whether the ink is lighter than its paper, for a digit, a number or a page."""

import cv2
import numpy as np

from capsnet.model.arrays import Raster
from capsnet.model.images.ink.paper import shrink, square

_THUMBNAIL = 64  # pixels a side, in which the median is taken
_SMALL_CROP = 100  # pixels a side. The light middle of a larger picture may be a sheet on a table.
_MIDDLE_TONE = 0.6  # what the tone of a small crop's middle counts, against the fine detail
_RIM = 0.15  # the share of a small crop, on each side, that may be a frame


def ink_is_light(grey: Raster) -> bool:
    """Ink is what departs from the local median."""
    is_crop = max(grey.shape) <= _SMALL_CROP
    if is_crop:  # a display's bright casing would outweigh its dim segments
        middle = grey[tuple(slice(int(_RIM * n), n - int(_RIM * n)) for n in grey.shape)]
        grey = grey.clip(middle.min(), middle.max())
    small, pad = shrink(grey, _THUMBNAIL), _THUMBNAIL // 4
    padded = cv2.copyMakeBorder(small, pad, pad, pad, pad, cv2.BORDER_REFLECT_101)
    median = cv2.medianBlur(padded, max(3, int(0.4 * max(small.shape)) | 1))[pad:-pad, pad:-pad]
    # Compared at full size, where a thin line keeps its contrast, and with most weight in the middle.
    detail: Raster = cv2.subtract(grey, cv2.resize(median, grey.shape[::-1]), dtype=cv2.CV_32F)
    detail *= cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, square(3))
    rows, columns = (np.hanning(n + 2)[1:-1].astype(np.float32) for n in grey.shape)
    lighter_detail = rows @ (detail * np.abs(detail)) @ columns / max(rows @ np.square(detail) @ columns, 1)
    if not is_crop:
        return bool(lighter_detail > 0)
    # In a small crop, bold strokes make the median, and their gaps depart from it as much. The middle's tone decides.
    mean, deviation = (value.item() for value in cv2.meanStdDev(grey))
    lighter_middle = (rows @ grey @ columns / (rows.sum() * columns.sum()) - mean) / max(deviation, 1)
    return bool(lighter_detail + _MIDDLE_TONE * lighter_middle > 0)
