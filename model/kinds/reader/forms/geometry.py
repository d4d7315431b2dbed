"""Homographies, and the pictures that they cut."""

import math

import cv2
import numpy as np

from capsnet.model.arrays import Bounds, Raster

# Points are [..., 2] as x and y. A pixel's centre has whole coordinates, as in OpenCV.
_WORTH_MORE_FREEDOM = 1.05  # a homography must explain this many times the pairs that a similarity does
_FEWEST_PAIRS, _FEWEST_FOR_HOMOGRAPHY = 4, 12
_MOST_OBLONG = 6  # length over width, as of a till receipt


def moved(points: Raster, matrix: Raster) -> Raster:
    return np.reshape(cv2.perspectiveTransform(points.reshape(1, -1, 2).astype(np.float64), matrix), points.shape)


def moved_box(box: Bounds, matrix: Raster) -> Bounds:
    """The whole pixels around the moved box, and at least one."""
    corners = moved(corners_of(box), matrix) + 0.5
    (left, top), (right, bottom) = np.rint([corners.min(axis=0), corners.max(axis=0)]).astype(int).tolist()
    return left, top, max(right, left + 1), max(bottom, top + 1)


def shift(x: float, y: float) -> Raster:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], np.float64)


def scaling(old: tuple[int, ...], new: tuple[int, ...]) -> Raster:
    """From a picture of one width and height to the same picture at another."""
    x, y = new[0] / old[0], new[1] / old[1]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def size_of(picture: Raster) -> tuple[int, int]:
    return picture.shape[1], picture.shape[0]


def corners_of(box: Bounds) -> Raster:
    """[4, 2], clockwise from the top left."""
    left, top, right, bottom = box
    return np.asarray(np.subtract([[left, top], [right, top], [right, bottom], [left, bottom]], 0.5))


def with_area(picture: Raster, pixels: int) -> Raster:
    """Resized to that many pixels. A very oblong picture gets fewer, so that its longer side stays bounded."""
    shorter, longer = sorted(size_of(picture))
    scale = math.sqrt(pixels / (longer * max(shorter, longer / _MOST_OBLONG)))
    width, height = (max(1, round(scale * length)) for length in size_of(picture))
    return cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def fit_pairs(sources: Raster, targets: Raster, tolerance: float) -> Raster | None:
    """The matrix that most pairs agree with.

    Few or clustered pairs leave a homography loose, so it is chosen only if it fits more of them than a similarity.
    """
    if len(sources) < _FEWEST_PAIRS:
        return None
    similarity, agree = cv2.estimateAffinePartial2D(sources, targets, ransacReprojThreshold=tolerance)
    if len(sources) >= _FEWEST_FOR_HOMOGRAPHY:
        homography, more = cv2.findHomography(sources, targets, cv2.USAC_MAGSAC, tolerance)
        if homography is not None and more.sum() >= max(_WORTH_MORE_FREEDOM * agree.sum(), _FEWEST_FOR_HOMOGRAPHY):
            return np.asarray(homography)
    return None if similarity is None or agree.sum() < _FEWEST_PAIRS else np.vstack([similarity, [0, 0, 1]])


def cut(picture: Raster, corners: Raster) -> tuple[Raster, Raster]:
    """The quadrilateral, upright and at its own resolution, and the matrix from that back to the picture."""
    top, right, bottom, left = np.linalg.norm(corners - np.roll(corners, -1, axis=0), axis=1)
    width, height = max(1, round((top + bottom) / 2)), max(1, round((left + right) / 2))
    upright = corners_of((0, 0, width, height))
    matrix = cv2.getPerspectiveTransform(upright.astype(np.float32), corners.astype(np.float32))
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(picture, matrix, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE), matrix
