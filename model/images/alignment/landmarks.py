"""Small patches of the reference's print, each looked for near the place where a fit puts it."""

from dataclasses import dataclass

import cv2
import numpy as np

from capsnet.model.arrays import Raster

# In pixels of the reference, at the size at which it is aligned.
_RADIUS = 13  # of a patch
_REACH = 10  # how far a patch is looked for
_SPACING = 14
_AGREEMENT = 2.5  # a patch that is really there has moved as its neighbours have, to within this
_MOST = 320
_WEAKEST = 0.03  # of the sharpest corner's strength
_ALIKE = 0.6  # the correlation from which two patches show the same print
_ROUNDED_ONE = 1.001  # over this, or NaN, is what OpenCV makes of bare paper under a mask
_NEIGHBOURS = 7
_OFFSETS = np.arange(-_REACH, _REACH + 1)
_NEARER_IS_LIKELIER = (0.005 * np.hypot(_OFFSETS, _OFFSETS[:, None])).astype(np.float32)  # as among a comb's teeth


@dataclass(frozen=True)
class Sightings:
    points: Raster  # [N, 2]: the landmarks
    offsets: Raster  # [N, 2]: from each to the patch most like it
    found: Raster  # [N]

    @property
    def count(self) -> int:
        return int(self.found.sum())

    def bend(self, places: Raster) -> Raster:
        """[M, 2]: how far the print around each place lies from the fit, as on paper that is not flat."""
        return _local_median(self.points[self.found], self.offsets[self.found], places)


class Landmarks:
    """Only what lies under `mask` is compared."""

    def __init__(self, ink: Raster, mask: Raster) -> None:
        corners = cv2.goodFeaturesToTrack(ink, _MOST, _WEAKEST, _SPACING, mask=mask, blockSize=7)
        self.points = np.zeros((0, 2), np.float32) if corners is None else corners.reshape(-1, 2)
        self._patches = self._around(ink, _RADIUS)
        self._masks = [None if part.all() else part for part in self._around(mask, _RADIUS)]  # which is faster

    def sight(self, ink: Raster) -> Sightings:
        """`ink` is the page's, as a fit lays it on the reference."""
        offsets, alike = np.zeros_like(self.points), np.zeros(len(self.points), bool)
        for index, area in enumerate(self._around(ink, _RADIUS + _REACH)):
            likeness = cv2.matchTemplate(area, self._patches[index], cv2.TM_CCOEFF_NORMED, mask=self._masks[index])
            likeness = np.where(likeness < _ROUNDED_ONE, likeness, 0) - _NEARER_IS_LIKELIER
            _, best, _, (x, y) = cv2.minMaxLoc(likeness)
            offsets[index], alike[index] = (x - _REACH, y - _REACH), best >= _ALIKE
        strays = np.linalg.norm(offsets - _local_median(self.points[alike], offsets[alike], self.points), axis=1)
        return Sightings(self.points, offsets, alike & (strays <= _AGREEMENT))

    def _around(self, ink: Raster, radius: int) -> list[Raster]:
        padded, side = np.pad(ink, radius), 2 * radius + 1
        return [padded[y : y + side, x : x + side] for x, y in self.points.astype(int).tolist()]


def _local_median(points: Raster, values: Raster, places: Raster) -> Raster:
    if not len(points):
        return np.zeros_like(places)
    nearest = np.linalg.norm(places[:, None] - points, axis=2).argsort(axis=1)[:, :_NEIGHBOURS]
    return np.asarray(np.median(values[nearest], axis=1))
