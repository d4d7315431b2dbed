"""Small patches of the reference's print, each looked for near the place where a fit puts it."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from capsnet.model.arrays import Raster

# In pixels of the reference, at the size at which it is aligned.
_RADIUS = 13  # of a patch
_REACH = 10  # how far a patch is looked for
_SPACING = 14
_AGREEMENT = 2.5  # a patch that is really there has moved as its neighbours have, to within this
_MOST = 320
_WEAKEST = 0.03  # of the sharpest corner's strength
_ALIKE = 0.6  # the correlation from which two patches show the same print
_BARE = 8  # ink that deviates by less than this is bare paper, which is like nothing
_PATCH, _AREA = 2 * _RADIUS + 1, 2 * (_RADIUS + _REACH + 1)  # sides. The area's is one that transforms fast.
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
    """Only what lies under `mask` is compared. All patches are correlated at once, through their spectra."""

    def __init__(self, ink: Raster, mask: Raster) -> None:
        corners = cv2.goodFeaturesToTrack(ink, _MOST, _WEAKEST, _SPACING, mask=mask, blockSize=7)
        self.points = np.zeros((0, 2), np.float32) if corners is None else corners.reshape(-1, 2)
        patches, masks = self._around(ink, _RADIUS, _PATCH), self._around(mask, _RADIUS, _PATCH) / 255
        self._counts = _sums(masks)
        patches = masks * (patches - _sums(masks * patches) / self._counts)
        patches /= np.sqrt(_sums(patches**2) + 1)
        self._patches, self._masks = _spectra(patches).conj(), _spectra(masks).conj()

    def sight(self, ink: Raster) -> Sightings:
        """`ink` is the page's, as a fit lays it on the reference."""
        areas = self._around(ink, _RADIUS + _REACH, _AREA)
        spectra = _spectra(areas)
        sums, squares = _correlated(spectra, self._masks), _correlated(_spectra(areas**2), self._masks)
        spreads = np.sqrt(np.maximum(squares - sums**2 / self._counts, _BARE**2 * self._counts))
        likeness = (_correlated(spectra, self._patches) / spreads - _NEARER_IS_LIKELIER).reshape(len(areas), -1)
        rows, columns = np.divmod(likeness.argmax(axis=1), len(_OFFSETS))
        offsets = np.stack([_OFFSETS[columns], _OFFSETS[rows]], axis=1).astype(np.float32)
        alike = likeness.max(axis=1) >= _ALIKE
        strays = np.linalg.norm(offsets - _local_median(self.points[alike], offsets[alike], self.points), axis=1)
        return Sightings(self.points, offsets, alike & (strays <= _AGREEMENT))

    def _around(self, ink: Raster, radius: int, side: int) -> Raster:
        """[N, side, side], each from `radius` above and left of its landmark."""
        x, y = self.points.astype(int).T
        return np.asarray(sliding_window_view(np.pad(ink, (radius, side)), (side, side))[y, x], np.float32)


def _sums(patches: Raster) -> Raster:
    return np.asarray(patches.sum(axis=(1, 2), keepdims=True))


def _spectra(patches: Raster) -> Raster:
    return np.fft.rfft2(patches, (_AREA, _AREA), norm="ortho")  # unscaled, NumPy would work in double precision


def _correlated(areas: Raster, patches: Raster) -> Raster:
    """[N, 21, 21], for each offset within reach. Both are spectra, and `patches` is conjugated."""
    rows = np.fft.ifft(areas * patches, axis=1, norm="ortho")[:, : len(_OFFSETS)]
    return _AREA * np.fft.irfft(rows, _AREA, axis=2, norm="ortho")[:, :, : len(_OFFSETS)]


def _local_median(points: Raster, values: Raster, places: Raster) -> Raster:
    if not len(points):
        return np.zeros_like(places)
    distances = (places[:, :1] - points[:, 0]) ** 2 + (places[:, 1:] - points[:, 1]) ** 2
    nearest = distances.argpartition(min(_NEIGHBOURS, len(points)) - 1, axis=1)[:, :_NEIGHBOURS]
    return np.asarray(np.median(values[nearest], axis=1))
