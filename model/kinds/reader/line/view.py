"""A part of a picture, rescaled and straightened, that knows where it came from."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from capsnet.model.arrays import Bounds, Box, Raster


@dataclass(frozen=True)
class Placement:
    """An image of `size` lies over `box` in the picture, with its columns lowered by `slope` about the middle."""

    size: tuple[int, int]  # width, height
    box: Box
    slope: float = 0.0

    def locate(self, box: Box) -> Box:
        """From the image's pixels to the picture's."""
        left, top, right, bottom = self.box
        x, y = (right - left) / self.size[0], (bottom - top) / self.size[1]
        drop = self.slope * x * (box[0] + box[2] - self.size[0]) / 2
        return left + box[0] * x, top + box[1] * y + drop, left + box[2] * x, top + box[3] * y + drop


@dataclass(frozen=True)
class View:
    pixels: Raster
    placement: Placement

    @classmethod
    def of(cls, grey: Raster, box: Box, scale: float, slope: float = 0.0) -> Self:
        """Only what lies inside the picture is taken."""
        rise = abs(slope) * (box[2] - box[0]) / 2
        left, top, right, bottom = _inside((box[0], box[1] - rise, box[2], box[3] + rise), grey)
        size = max(1, round((right - left) * scale)), max(1, round((bottom - top) * scale))
        method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        pixels = cv2.resize(grey[top:bottom, left:right], size, interpolation=method)
        if not slope:
            return cls(pixels, Placement(size, (left, top, right, bottom)))
        level = box[1] + slope * (left + right - box[0] - box[2]) / 2  # of the box's top, in the middle column
        rows = max(1, round((box[3] - box[1]) * scale))
        shear = np.array([[1, 0, 0], [slope, 1, (level - top) * scale - slope * size[0] / 2]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        pixels = cv2.warpAffine(pixels, shear, (size[0], rows), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        return cls(pixels, Placement((size[0], rows), (left, level, right, level + rows / scale), slope))


def _inside(box: Box, picture: Raster) -> Bounds:
    rows, columns = picture.shape
    return max(0, int(box[0])), max(0, int(box[1])), min(columns, math.ceil(box[2])), min(rows, math.ceil(box[3]))
