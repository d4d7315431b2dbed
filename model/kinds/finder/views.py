"""Cut what the network sees out of a picture. Training's crops and serving's tiles are made alike."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from capsnet.model.arrays import Pixels, Raster

_AROUND = (128, 128, 128)
# A view is sampled from the smallest half, quarter and so on of the picture that it enlarges by no more than this.
# Shrinking by much more than half at once would skip pixels.
_MOST_ENLARGED = 1.1


class Pyramid:
    """A picture and its halves. Places are in the original's pixels, counted from its corner."""

    def __init__(
        self,
        pixels: Pixels,
        size: tuple[int, int],
        channels: int,
        keep: Callable[[Raster], Raster] = np.asarray,
        least_scale: float = 0,
    ) -> None:
        """`pixels` may already be reduced from the original's `size`. `keep` may move a level out of memory.

        No level is made that only views below `least_scale` would use.
        """
        if pixels.ndim == 3 and channels == 1:
            pixels = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)
        self.size, self._channels, self._levels = size, channels, [keep(pixels)]
        narrowest = least_scale * size[0] / _MOST_ENLARGED
        while min((last := self._levels[-1]).shape[:2]) >= 16 and last.shape[1] // 2 >= narrowest:
            half = last.shape[1] // 2, last.shape[0] // 2
            self._levels.append(keep(cv2.resize(last, half, interpolation=cv2.INTER_AREA)))

    @property
    def pixels(self) -> Raster:
        return self._levels[0]

    def view(self, linear: Raster, origin: Raster, width: int, height: int) -> Pixels:
        """[C, height, width], in which the place p appears at `linear @ (p - origin)`."""
        needed = math.sqrt(abs(np.linalg.det(linear))) * self.size[0] / _MOST_ENLARGED
        level = next((each for each in reversed(self._levels) if each.shape[1] >= needed), self._levels[0])
        reduced = np.divide(level.shape[1::-1], self.size)
        back = reduced[:, None] * np.linalg.inv(linear)
        start = back.sum(axis=1) / 2 + reduced * origin - 0.5  # OpenCV counts from the middle of the first pixel
        # OpenCV cannot sample a picture with a side over 32,767, so it is given only the part that shows.
        corners = start + np.array([[0, 0], [width, 0], [0, height], [width, height]]) @ back.T
        low = np.clip(np.floor(corners.min(axis=0)) - 1, 0, np.subtract(level.shape[1::-1], 1)).astype(int)
        high = np.maximum(np.ceil(corners.max(axis=0)).astype(int) + 2, low + 1)
        pixels = cv2.warpAffine(
            level[low[1] : high[1], low[0] : high[0]],
            np.column_stack([back, start - low]),
            (width, height),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderValue=_AROUND,
        )
        return np.broadcast_to(np.atleast_3d(pixels).transpose(2, 0, 1), (self._channels, height, width))
