"""Fit `confidence` and the thresholds of `status` to the validation images."""

from dataclasses import replace

import numpy as np

from capsnet.model.checkpoint.calibration import Calibration
from capsnet.model.errors import CapsnetError
from capsnet.model.evaluation.scores import Scores

EVEN_ODDS = 0.5  # an answer that is more likely wrong than right is never `ok`

_BOUNDS = (0.5, 0.8)  # a weak model or a small validation set would push a threshold to where it means nothing
_LENIENT_BOUNDS = (0.35, 0.5)  # of `present`, where familiarity already keeps out the images of no class
_CANDIDATES = sorted(np.arange(30, 71) / 100, key=lambda length: abs(length - 0.5))  # of `present`, with several labels
_MARGIN = 0.05


def calibrate(scores: Scores, familiar: float | None = None) -> Calibration:
    thresholds = _for_several(scores) if scores.several else _for_one(scores, familiar)
    thresholds = replace(thresholds, familiar=familiar, sure=EVEN_ODDS)
    lengths, right = scores.lengths, scores.outcome(thresholds.present).right
    if not scores.several:  # `confidence` is about the label, which an image of no class has none of
        labelled = scores.targets[:, 0] >= 0
        lengths, right = lengths[labelled], right[labelled]
    # Platt's smoothing: a set with no errors must not make every answer certain.
    truth = np.where(right, (right.sum() + 1) / (right.sum() + 2), 1 / ((~right).sum() + 2))

    def log_loss(candidate: Calibration) -> float:
        confidence = candidate.confidence(lengths).astype(float).clip(1e-7, 1 - 1e-7)
        return -float(truth @ np.log(confidence) + (1 - truth) @ np.log1p(-confidence))

    candidates = (replace(thresholds, sharpness=round(float(k), 3)) for k in np.geomspace(0.5, 100, 200))
    return min(candidates, key=log_loss)


def _for_one(scores: Scores, familiar: float | None) -> Calibration:
    """Within their bounds, the two thresholds make 0.6% and 0.1% of the images that have a class uncertain."""
    lengths = scores.lengths[scores.targets[:, 0] >= 0]
    if not len(lengths):
        raise CapsnetError("none of the validation images has a class")
    second, longest = np.sort(np.pad(lengths, ((0, 0), (1, 0))), axis=1)[:, -2:].T
    bounds = _BOUNDS if familiar is None else _LENIENT_BOUNDS
    return Calibration(
        sharpness=0,
        present=round(float(np.quantile(longest, 0.006, method="lower").clip(*bounds)), 3),
        rival=round(float(np.quantile(second, 0.999, method="higher").clip(*_BOUNDS)), 3),
    )


def _for_several(scores: Scores) -> Calibration:
    """The threshold that gets the most images wholly right."""
    present = float(min(_CANDIDATES, key=lambda length: scores.outcome(length).error))
    return Calibration(sharpness=0, present=present, rival=1, several=True, margin=_MARGIN)
