"""A rough fit for a page at any angle and scale, from SIFT features."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from capsnet.model.arrays import Raster
from capsnet.model.images.alignment.geometry import fit_pairs

_MOST = 2000
_DISTINCT = 0.78  # a match is this much nearer than the next best, which rules out a table's repeated corners
_TOLERANCE = 4  # pixels


@dataclass(frozen=True)
class Features:
    points: Raster  # [N, 2]
    descriptors: Raster  # [N, 128]

    @classmethod
    def of(cls, grey: Raster, mask: Raster | None = None) -> Self:
        keypoints, descriptors = cv2.SIFT.create(_MOST).detectAndCompute(grey, mask)
        return cls(np.array([keypoint.pt for keypoint in keypoints], np.float32), descriptors)

    def fit(self, page: Self) -> Raster | None:
        """The matrix from these to the page's."""
        if min(len(self.points), len(page.points)) < 2:
            return None
        nearest = cv2.BFMatcher().knnMatch(self.descriptors, page.descriptors, k=2)
        # Each of the page's features is matched once, or a fit could shrink the whole form onto it.
        pairs = {best.trainIdx: best.queryIdx for best, other in nearest if best.distance < _DISTINCT * other.distance}
        return fit_pairs(self.points[list(pairs.values())], page.points[list(pairs)], _TOLERANCE)
