"""What a confidence is worth, for any kind of model. A missing confidence is NaN."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from capsnet.model.arrays import Floats
from capsnet.model.errors import CapsnetError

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


def least_score(scores: Floats, right: NDArray[np.bool_], max_error: float) -> float:
    """The lowest threshold above which the answers err at most that often. It is 0 if all the answers do."""
    order = np.argsort(-scores)
    descending = np.append(scores[order].astype(float), -1)
    errors = np.cumsum(~right[order]) / np.arange(1, len(order) + 1)
    cuts = np.flatnonzero((errors <= max_error) & (-np.diff(descending) > _DISTINCT))
    if not len(cuts):
        raise CapsnetError(
            f"no threshold keeps the error within {max_error:g}: even the surest answers err more often. "
            "`capsnet evaluate --mistakes` shows them"
        )
    return max(0.0, round(float(descending[cuts[-1] : cuts[-1] + 2].mean()), 5))


def error_range(wrong: int, images: int) -> tuple[float, float]:
    """Where the error on many more such images lies, 19 times in 20: Wilson's interval."""
    middle, reach = wrong + _Z**2 / 2, _Z * math.sqrt(wrong * (images - wrong) / images + _Z**2 / 4)
    return max(0, (middle - reach) / (images + _Z**2)), min(1, (middle + reach) / (images + _Z**2))
