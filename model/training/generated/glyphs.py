"""Characters as lines of points, from pen paths, fonts or pictures. A digit is 100 high, with its top at 0."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from capsnet.model.arrays import Raster

Points = NDArray[np.float64]  # [N, 2]


@dataclass(frozen=True)
class Glyph:
    points: Points
    starts: tuple[int, ...] = (0,)  # of each stroke, in `points`
    filled: bool = False  # the lines are outlines, not the track of a pen
    ordered: bool = False  # the points are in the order of writing, so a stroke can lead on to the next glyph
    unlit: int = 0  # this many of the last outlines are a display's segments that are off

    def moved(self, points: Points) -> "Glyph":
        return Glyph(points, self.starts, self.filled, self.ordered, self.unlit)

    @property
    def lines(self) -> list[Points]:
        return [self.points[a:b] for a, b in zip(self.starts, (*self.starts[1:], None), strict=True)]


def from_path(path: str, shake: float, random: Generator) -> Glyph:
    """Each of the path's points is moved by about `shake`, and each stroke as a whole too."""
    controls, curve, stroke_of, starts = _compiled(path)
    shifts = random.normal(0, shake, (len(controls) + len(starts), 2))
    return Glyph(curve @ (controls + shifts[len(starts) :] + shifts[stroke_of]), starts, ordered=True)


def from_picture(picture: Raster, filled: bool, top: float, bottom: float) -> Glyph:
    """The outline of a light character, or the line down the middle of its strokes. Rows `top` to `bottom` are 100."""
    mask = cv2.threshold(np.pad(picture, 1), int(picture.max()) * 2 // 5, 1, cv2.THRESH_BINARY)[1]
    contours, _ = cv2.findContours(mask if filled else _thinned(mask), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    lines = [_smoothed(np.asarray(contour[:, 0], float)) for contour in contours] or [np.zeros((1, 2))]
    starts = np.cumsum([0, *map(len, lines[:-1])])
    return Glyph((np.concatenate(lines) - (0, top + 1)) * 100 / (bottom - top), tuple(starts.tolist()), filled)


def spline(points: Points) -> Points:
    """A Catmull-Rom curve through the points."""
    padded = np.concatenate([points[:1], points, points[-1:]])
    a, b, c, d = (padded[k : len(padded) - 3 + k, None] for k in range(4))
    t = np.linspace(0, 1, 7)[:, None]
    curve = b + t / 2 * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)))
    return np.asarray(curve.reshape(-1, 2))


@cache
def _compiled(path: str) -> tuple[Points, Points, list[int], tuple[int, ...]]:
    """The control points, the matrix that turns them into the curve, each one's stroke, and the strokes' starts."""
    strokes = [
        [np.array([point.split(",") for point in run.split()], float) for run in stroke.split("|")]
        for stroke in path.split(";")
    ]
    controls = np.concatenate([run for stroke in strokes for run in stroke])
    identity, rows, starts, stroke_of = np.eye(len(controls)), list[Points](), [], list[int]()
    for number, stroke in enumerate(strokes):
        starts.append(sum(map(len, rows)))
        for corner, run in enumerate(stroke):
            weights = identity[len(stroke_of) - (corner > 0) : len(stroke_of) + len(run)]
            rows.append(np.stack([spline(np.stack([column] * 2, 1))[:, 0] for column in weights.T], 1))
            stroke_of += [number] * len(run)
    return controls, np.concatenate(rows), stroke_of, tuple(starts)


def _smoothed(loop: Points) -> Points:
    """A closed line of pixels, without its staircase and with half of its points."""
    wrapped = np.concatenate([loop[-1:], loop, loop[:1]])
    smooth = (wrapped[:-2] + wrapped[1:-1] + wrapped[2:]) / 3
    return np.concatenate([smooth[::2], smooth[:1]])


_NEIGHBOUR_BITS = np.array([[128, 1, 2], [64, 0, 4], [32, 16, 8]], np.float32)  # clockwise from north


@cache
def _survivors() -> list[Raster]:
    """For Zhang and Suen's two passes, whether a pixel stays, by the bits of its neighbours."""
    ring = (np.arange(256)[:, None] >> np.arange(8)) & 1
    north, east, south, west = ring[:, ::2].T
    on_edge = (ring.sum(1) >= 3) & (ring.sum(1) <= 6) & ((np.roll(ring, -1, 1) > ring).sum(1) == 1)
    sides = (east * south * (north + west) == 0, north * west * (east + south) == 0)
    return [(~(on_edge & side)).astype(np.uint8) for side in sides]


def _thinned(mask: Raster) -> Raster:
    while True:
        before = cv2.countNonZero(mask)
        for stays in _survivors():
            mask = mask & cv2.LUT(cv2.filter2D(mask, -1, _NEIGHBOUR_BITS, borderType=cv2.BORDER_CONSTANT), stays)
        if cv2.countNonZero(mask) == before:
            return mask
