"""The ink map of a field: how far each pixel stands out from the paper around it."""

import cv2
import numpy as np

from capsnet.model.arrays import Raster
from capsnet.model.images.ink.paper import square

_PAPER = 0.12, 0.35  # two quantiles of the strength that are paper even in a crowded field. They differ by its grain.
# Ink exceeds the paper by this many grey levels and this many times its grain, and has this share of the darkest ink.
_FAINTEST, _GRAIN, _SHARE_OF_DARKEST = 10, 4.5, 0.12
_HALO = 0.4  # under this share of a stroke's strength is its halo, and over it is ink however coarse the grain


def darker_than_paper(grey: Raster, window: float) -> Raster:
    """A closing wipes out whatever is dark and narrower than its window, which leaves the paper and its shadows."""
    return cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, square(window))


def ink_mask(strength: Raster) -> Raster:
    """1 where the ink stands clear of the paper's grain, and is not just the halo of darker ink nearby."""
    counts = np.cumsum(np.bincount(strength[::2, ::2].ravel()))
    low, middle = np.searchsorted(counts, np.multiply(_PAPER, counts[-1])).tolist()
    floor = max(middle + _FAINTEST, middle + _GRAIN * (middle - low), _SHARE_OF_DARKEST * int(strength.max()))
    floor = min(floor, max(middle + _FAINTEST, _HALO * int(strength.max())))
    nearby = cv2.convertScaleAbs(cv2.dilate(strength, square(7)), alpha=_HALO)
    return np.asarray((strength > nearby) & (strength > int(floor))).view(np.uint8)
