"""The connected marks of a mask, with how much each looks like a written character."""

from dataclasses import dataclass, fields
from typing import Self

import cv2
import numpy as np

from capsnet.model.arrays import Integers, Raster
from capsnet.model.images.ink.marks import weight_of

_LOWEST = 6  # pixels: a lower mark is a speck, a dot or a dash
_CUT_OFF = 0.3  # what a mark counts for if it runs out of the top or bottom, as a neighbour's does
_FILLS = 0.6  # of the picture's height: such a mark is tightly cropped, not cut off
_MOST_MARKS = 150


@dataclass(frozen=True)
class Marks:
    """One row for each mark, the heaviest first."""

    bounds: Integers  # [N, 4]
    darkness: Raster
    weight: Raster  # grows with its size and darkness

    def __getitem__(self, chosen: Raster) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def heights(self) -> Integers:
        return self.bounds[:, 3] - self.bounds[:, 1]


def find_marks(mask: Raster, strength: Raster) -> Marks:
    joined = cv2.morphologyEx(_parted(mask), cv2.MORPH_CLOSE, np.ones((3, 1), np.uint8))
    count, labels, stats, _ = cv2.connectedComponentsWithStats(joined)
    left, top, width, height, area = stats.T.astype(np.int64)
    inked = np.flatnonzero(joined.view(bool))
    darkness = np.bincount(labels.ravel()[inked].astype(np.intp), strength.ravel()[inked], count) / area.clip(1)

    weight = weight_of(area, height, darkness) * (height >= _LOWEST)
    weight *= np.where(((top == 0) | (top + height == len(mask))) & (height < _FILLS * len(mask)), _CUT_OFF, 1)
    kept = np.argsort(-weight)[: min(np.count_nonzero(weight), _MOST_MARKS)]
    bounds = np.stack([left, top, left + width, top + height], axis=1)[kept]
    return Marks(bounds, darkness[kept], weight[kept])


def _stroke_counts(mask: Raster) -> Raster:
    """How many upright strokes cross each row. The dots of a rule are too low to count."""
    upright = cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 1), np.uint8))
    starts = upright - cv2.erode(upright, np.ones((1, 2), np.uint8), borderValue=(0,))
    return cv2.reduce(starts, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32F)[:, 0]


def _parted(mask: Raster) -> Raster:
    """Cut along rows that few strokes cross, between rows that many do: there two lines of writing touch."""
    counts = cv2.blur(_stroke_counts(mask)[:, None], (1, 3 + 2 * (len(mask) // 100)))
    reach = np.ones((max(3, len(mask) // 4), 1), np.uint8)
    above, below = (cv2.dilate(counts, reach, anchor=(0, y)) for y in (len(reach) - 1, 0))
    valley = (counts == cv2.erode(counts, reach)) & (np.minimum(above, below) > 2 * counts + 1.5)
    parted = mask.copy()
    parted[np.convolve(valley[:, 0], np.ones(3))[1:-1] > 0] = 0
    return parted
