"""A rough fit for a page at any angle and scale, from SIFT features."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from capsnet.model.arrays import Raster
from capsnet.model.kinds.reader.forms.geometry import fit_pairs

_MOST = 3500  # the strongest are often handwriting, and the print must not be crowded out
_DISTINCT = 0.78  # a match is this much nearer than the next best, which rules out a table's repeated corners
_TOLERANCE, _ROUGHLY = 4, 50  # pixels by which a match may miss a homography, and the similarity that is nearest to it


@dataclass(frozen=True)
class Features:
    points: Raster  # [N, 2]
    descriptors: Raster  # [N, 128]

    @classmethod
    def of(cls, grey: Raster, mask: Raster | None = None) -> Self:
        keypoints, descriptors = cv2.SIFT.create(_MOST).detectAndCompute(grey, mask)
        points = np.array([keypoint.pt for keypoint in keypoints], np.float32)
        return cls(points, descriptors / np.linalg.norm(descriptors, axis=1, keepdims=True) if keypoints else points)

    def fit(self, page: Self) -> Raster | None:
        """The matrix from these to the page's."""
        if min(len(self.points), len(page.points)) < 2:
            return None
        # Descriptors have length 1, so the squared distance of two is 2 less twice their product.
        products, rows = self.descriptors @ page.descriptors.T, np.arange(len(self.points))
        nearest = products.argmax(axis=1)
        best, products[rows, nearest] = products[rows, nearest], 0
        distinct = np.flatnonzero(1 - best < _DISTINCT**2 * (1 - products.max(axis=1)))
        # Each of the page's features is matched once, or a fit could shrink the whole form onto it.
        theirs, first = np.unique(nearest[distinct], return_index=True)
        sources, targets = self.points[distinct[first]], page.points[theirs]
        if len(sources) < 2:
            return None
        # Writing can make nine matches in ten false. Two true ones, for a similarity, are far sooner drawn than four.
        roughly = cv2.estimateAffinePartial2D(sources, targets, ransacReprojThreshold=_ROUGHLY)[1].ravel() > 0
        return fit_pairs(sources[roughly], targets[roughly], _TOLERANCE)
