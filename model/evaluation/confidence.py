"""What a confidence is worth, for any kind of model. A missing confidence is NaN."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from capsnet.model.arrays import Floats

THRESHOLDS = (0.0, 0.5, 0.8, 0.9, 0.95, 0.99)
_DISTINCT = 2e-4  # the engines agree to half of this, so no threshold may lie between scores that are closer
ENOUGH_IMAGES = 200  # with fewer, an error of 10% is not known to within 5 points
_Z = 1.96  # standard deviations that hold 95% of a normal distribution


@dataclass(frozen=True)
class Coverage:
    """Answering only at this confidence or more."""

    confidence: float
    answered: float
    error: float | None


def coverage(confidence: Floats, right: NDArray[np.bool_]) -> list[Coverage]:
    if np.isnan(confidence).all():
        return []
    return [
        Coverage(least, float(np.mean(confidence >= least)), error_of(right[confidence >= least]))
        for least in THRESHOLDS
    ]


def calibration_error(confidence: Floats, right: NDArray[np.bool_]) -> float | None:
    """The gap between confidence and accuracy, averaged over 15 equal-width bins by their counts."""
    if not (rated := ~np.isnan(confidence)).any():
        return None
    bins = np.minimum(confidence[rated] * 15, 14).astype(int)
    return float(np.abs(np.bincount(bins, confidence[rated] - right[rated])).sum() / len(bins))


def error_of(right: NDArray[np.bool_]) -> float | None:
    return float(np.mean(~right)) if len(right) else None


def error_range(wrong: int, images: int) -> tuple[float, float]:
    """Where the error on many more such images lies, 19 times in 20: Wilson's interval."""
    middle, reach = wrong + _Z**2 / 2, _Z * math.sqrt(wrong * (images - wrong) / images + _Z**2 / 4)
    return max(0, (middle - reach) / (images + _Z**2)), min(1, (middle + reach) / (images + _Z**2))


def least_score(
    scores: Floats, right: NDArray[np.bool_], max_error: float, weights: Floats | None = None, unseen_errors: int = 0
) -> float | None:
    """The lowest threshold above which the answers err at most that often: 0 if all do, and None if there is none.

    `unseen_errors` are counted on top of those that were seen, to be safe.
    """
    order = np.argsort(-scores)
    descending, counts = np.append(scores[order].astype(float), -1), 1 if weights is None else weights[order]
    errors = (unseen_errors + np.cumsum(counts * ~right[order])) / np.cumsum(counts * np.ones(len(order)))
    cuts = np.flatnonzero((errors <= max_error) & (-np.diff(descending) > _DISTINCT))
    return max(0.0, round(float(descending[cuts[-1] : cuts[-1] + 2].mean()), 5)) if len(cuts) else None
