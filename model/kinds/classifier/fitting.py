"""Score a classifier's answers, and fit `confidence` and the thresholds of `status` to them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from capsnet.model.arrays import Floats, Integers
from capsnet.model.errors import CapsnetError
from capsnet.model.kinds.classifier.card import Calibration

Marks = NDArray[np.bool_]  # [N, J]: whether each image has each class

EVEN_ODDS = 0.5  # an answer that is more likely wrong than right is never `ok`

_BOUNDS = (0.5, 0.8)  # a weak model or a small validation set would push a threshold to where it means nothing
_LENIENT_BOUNDS = (0.35, 0.5)  # of `present`, where familiarity already keeps out the images of no class
_CANDIDATES = sorted(np.arange(30, 71) / 100, key=lambda length: abs(length - 0.5))  # of `present`, with several labels
_MARGIN = 0.05
# In setting `present`, to pass a given share of the negatives costs this much of what questioning that share of the
# validation images does. A length counts partly on each side of a threshold that is within about `_BLUR` of it.
_PASSING, _BLUR = 0.4, 0.02


@dataclass(frozen=True)
class Outcome:
    truth: Marks
    answers: Marks

    @property
    def right(self) -> NDArray[np.bool_]:
        return np.asarray(np.equal(self.answers, self.truth).all(axis=1))

    @property
    def error(self) -> float:
        return float(np.mean(~self.right))

    @property
    def confusion(self) -> Integers:
        """Counts, by true class and answer. Off the diagonal, a class was missed and the other wrongly given."""
        missed, wrong = self.truth & ~self.answers, self.answers & ~self.truth
        counts: Integers = np.diag((self.truth & self.answers).sum(axis=0)) + missed.T.astype(int) @ wrong
        return counts


@dataclass(frozen=True)
class Scores:
    lengths: Floats  # [N, J]
    targets: Integers  # [N, K] class indices, padded with negative ones

    @property
    def several(self) -> bool:
        return bool(self.targets.shape[1] > 1)

    def outcome(self, present: float = 0.5) -> Outcome:
        """With one label an image the longest capsule is the answer, however short, unless it has no class."""
        classes = np.arange(self.lengths.shape[1])
        truth, answers = np.equal(self.targets[..., None], classes).any(axis=1), self.lengths >= present
        if not self.several:
            answers = np.where(self.targets < 0, answers, self.lengths.argmax(axis=1)[:, None] == classes)
        return Outcome(np.asarray(truth), answers)


def calibrate(scores: Scores, familiar: float | None = None, negatives: Floats | None = None) -> Calibration:
    """`negatives` are the longest capsules' lengths for held-out pictures of something else."""
    thresholds = _for_several(scores) if scores.several else _for_one(scores, familiar, negatives)
    thresholds = replace(thresholds, familiar=familiar, min_confidence=EVEN_ODDS)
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


def _for_one(scores: Scores, familiar: float | None, negatives: Floats | None) -> Calibration:
    """Within their bounds, `rival` questions 0.1% of the images that have a class.

    `present` parts those images from the negatives, or without any questions 0.6% of them.
    """
    lengths = scores.lengths[scores.targets[:, 0] >= 0]
    if not len(lengths):
        raise CapsnetError("none of the validation images has a class")
    second, longest = np.sort(np.pad(lengths, ((0, 0), (1, 0))), axis=1)[:, -2:].T
    bounds = _BOUNDS if familiar is None else _LENIENT_BOUNDS
    present = np.quantile(longest, 0.006, method="lower")
    if negatives is not None:
        candidates = np.arange(bounds[0], bounds[1] + 1e-9, 0.005)[:, None]
        questioned, passed = (1 / (1 + np.exp(gap / _BLUR)) for gap in (longest - candidates, candidates - negatives))
        present = candidates[np.argmin(questioned.mean(axis=1) + _PASSING * passed.mean(axis=1)), 0]
    return Calibration(
        sharpness=0,
        present=round(float(present.clip(*bounds)), 3),
        rival=round(float(np.quantile(second, 0.999, method="higher").clip(*_BOUNDS)), 3),
    )


def _for_several(scores: Scores) -> Calibration:
    """The threshold that gets the most images wholly right."""
    present = float(min(_CANDIDATES, key=lambda length: scores.outcome(length).error))
    return Calibration(sharpness=0, present=present, rival=1, several=True, margin=_MARGIN)
