"""Match found things to true ones, and measure the matches as COCO does."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from capsnet.model.arrays import Floats, Integers
from capsnet.model.kinds.finder.labels.picture import Picture

FALSE, IGNORED = -1, -2  # in the place of a true thing's index
_LEAST_OVERLAP = 0.5  # of two boxes: their intersection over their union
_FARTHEST = 0.25  # between two centres, in lengths of the true thing
_RECALLS = np.linspace(0, 1, 101)
_PAIRS = 1 << 18  # that are compared at once, which bounds the memory


@dataclass(frozen=True)
class Found:
    """A model's answer for one picture, in any order."""

    classes: Integers  # [N]
    probabilities: Floats  # [N]
    boxes: Floats  # [N, 4], or NaN
    centres: Floats  # [N, 2]


def match(found: Found, truth: Picture, point_length: float = np.nan) -> Integers:
    """For each found thing, the index of its true thing, or FALSE, or IGNORED.

    The likeliest chooses first, and takes the closest free thing of its class. So the matches above a threshold do not
    depend on what was found below it. A thing with an arrow, or with no box, is matched by its centre.
    """
    matches, taken = np.full(len(found.classes), FALSE), set()
    lengths = np.hypot(*truth.arrows.T)
    by_centre = np.isfinite(lengths) | np.isnan(truth.boxes[:, 0])
    reach = _FARTHEST * np.where(np.isfinite(lengths), lengths, point_length)
    if np.isnan(reach[by_centre]).any():
        raise ValueError("bare points need a point_length")
    zones = np.where(by_centre[:, None], np.tile(truth.centres, 2) + np.outer(reach, [-1, -1, 1, 1]), truth.boxes).T
    low, high = np.fmin(found.boxes[:, :2], found.centres), np.fmax(found.boxes[:, 2:], found.centres)
    order = np.argsort(-found.probabilities, kind="stable")
    step = max(1, _PAIRS // max(1, len(truth.classes), len(truth.ignored)))
    for rows in np.split(order, range(step, len(order), step)):
        near = found.classes[rows, None] == truth.classes
        for k in (0, 1):
            near &= (low[rows, k, None] <= zones[k + 2]) & (high[rows, k, None] >= zones[k])
        ranks, j = np.nonzero(near)
        i = rows[ranks]
        distances = np.hypot(*(found.centres[i] - truth.centres[j]).T) / reach[j]
        # A distance is put on the overlaps' scale, since one picture may hold things of both sorts.
        closeness = np.where(
            by_centre[j], 1 - (1 - _LEAST_OVERLAP) * distances, _overlaps(found.boxes[i], truth.boxes[j])
        )
        ranked = np.lexsort((-j, -closeness, ranks))  # COCO gives a tie to the later thing
        ranked = ranked[closeness[ranked] >= _LEAST_OVERLAP]
        for row, true in zip(i[ranked].tolist(), j[ranked].tolist(), strict=True):
            if matches[row] == FALSE and true not in taken:
                matches[row] = true
                taken.add(true)
        matches[rows[(matches[rows] == FALSE) & _is_ignored(found, rows, truth)]] = IGNORED
    return matches


def _overlaps(found: Floats, true: Floats, over_union: bool = True) -> NDArray[np.float64]:
    """The intersections of boxes [..., 4], over their unions or over the found boxes' own areas."""
    a, b = found.astype(float), true.astype(float)
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(axis=-1)
    area, true_area = ((box[..., 2:] - box[..., :2]).prod(axis=-1) for box in (a, b))
    return np.asarray(shared / np.maximum(area + true_area - shared if over_union else area, 1e-12))


def _is_ignored(found: Found, rows: Integers, truth: Picture) -> NDArray[np.bool_]:
    """Half of its box lies in an ignored region of its class. For one with no box, its centre does."""
    centres, regions = found.centres[rows, None], truth.ignored
    inside = np.where(
        np.isnan(found.boxes[rows, :1]),
        ((regions[:, :2] <= centres) & (centres <= regions[:, 2:])).all(axis=2),
        _overlaps(found.boxes[rows, None], regions, over_union=False) >= _LEAST_OVERLAP,
    )
    if truth.ignored_classes is not None:
        inside &= (found.classes[rows, None] == truth.ignored_classes) | (truth.ignored_classes < 0)
    return np.asarray(inside.any(axis=1))


@dataclass(frozen=True)
class Tally:
    """All that was found in some pictures, the likeliest first, without what fell in ignored regions."""

    classes: Integers
    probabilities: Floats
    right: NDArray[np.bool_]
    true_counts: Integers  # [J]

    @classmethod
    def of(cls, matched: Iterable[tuple[Found, Picture, Integers]], class_count: int) -> Self:
        """From each picture's answer, its truth, and what `match` gave for the two."""
        rows: list[tuple[Any, ...]] = [(np.empty(0, np.int64), np.empty(0, np.float32), *np.empty((2, 0), np.int64))]
        rows += [(found.classes, found.probabilities, matches, truth.classes) for found, truth, matches in matched]
        classes, probabilities, matches, true = map(np.concatenate, zip(*rows, strict=True))
        order = np.argsort(-probabilities, kind="stable")
        order = order[matches[order] != IGNORED]
        return cls(classes[order], probabilities[order], matches[order] >= 0, np.bincount(true, minlength=class_count))

    def average_precisions(self) -> NDArray[np.float64]:
        """[J] COCO's mean of the best precision at or beyond 101 recalls. NaN for a class with no true things."""
        averages = np.full(len(self.true_counts), np.nan)
        for j in np.flatnonzero(self.true_counts):
            hits = np.cumsum(self.right[self.classes == j])
            precisions = np.append(hits / np.arange(1, len(hits) + 1), 0)  # 0 for a recall that is never reached
            best = np.maximum.accumulate(precisions[::-1])[::-1]
            averages[j] = best[np.searchsorted(hits / self.true_counts[j], _RECALLS)].mean()
        return averages

    def at(self, threshold: float, only_class: int | None = None) -> tuple[float, float, float]:
        """The precision, the recall and F1 of the things at least this likely. A share of nothing is 0."""
        kept = (self.probabilities >= threshold) & (only_class is None or self.classes == only_class)
        found, hits = int(kept.sum()), int(self.right[kept].sum())
        true = int(self.true_counts.sum() if only_class is None else self.true_counts[only_class])
        return hits / max(found, 1), hits / max(true, 1), 2 * hits / max(found + true, 1)
