"""Find the reference's print on a page.

SIFT features give a rough fit at any angle and scale. Landmarks refine it: they are small patches of the print, each
looked for near the place where the fit puts it.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from capsnet.model.arrays import Raster
from capsnet.model.kinds.reader.forms.geometry import fit_pairs

_MOST_FEATURES = 3500  # the strongest are often handwriting, and the print must not be crowded out
_DISTINCT = 0.78  # a match is this much nearer than the next best, which rules out a table's repeated corners
_TOLERANCE, _ROUGHLY = 4, 50  # pixels by which a match may miss a homography, and the similarity that is nearest to it

# The landmarks' lengths are in pixels of the reference, at the size at which it is aligned.
_RADIUS = 13  # of a patch
_REACH = 10  # how far a patch is looked for
_SPACING = 14
_AGREEMENT = 2.5  # a patch that is really there has moved as its neighbours have, to within this
_MOST_LANDMARKS = 320
_WEAKEST = 0.03  # of the sharpest corner's strength
_ALIKE = 0.6  # the correlation from which two patches show the same print
_BARE = 8  # ink that deviates by less than this is bare paper, which matches no patch
_PATCH, _AREA = 2 * _RADIUS + 1, 2 * (_RADIUS + _REACH + 1)  # sides. The area's side suits a fast FFT.
_NEIGHBOURS = 7
_OFFSETS = np.arange(-_REACH, _REACH + 1)
_NEARER_IS_LIKELIER = (0.005 * np.hypot(_OFFSETS, _OFFSETS[:, None])).astype(np.float32)  # comb teeth look alike


@dataclass(frozen=True)
class Features:
    points: Raster  # [N, 2]
    descriptors: Raster  # [N, 128]

    @classmethod
    def of(cls, grey: Raster, mask: Raster | None = None) -> Self:
        keypoints, descriptors = cv2.SIFT.create(_MOST_FEATURES).detectAndCompute(grey, mask)
        points = np.array([keypoint.pt for keypoint in keypoints], np.float32)
        return cls(points, descriptors / np.linalg.norm(descriptors, axis=1, keepdims=True) if keypoints else points)

    def fit(self, page: Self) -> Raster | None:
        """The matrix that lays these features on the page's."""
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
        # Writing can make nine matches in ten false. RANSAC needs two true ones for a similarity, and four for a
        # homography, so a similarity weeds out the false ones first.
        roughly = cv2.estimateAffinePartial2D(sources, targets, ransacReprojThreshold=_ROUGHLY)[1].ravel() > 0
        return fit_pairs(sources[roughly], targets[roughly], _TOLERANCE)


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
        corners = cv2.goodFeaturesToTrack(ink, _MOST_LANDMARKS, _WEAKEST, _SPACING, mask=mask, blockSize=7)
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
