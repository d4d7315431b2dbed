"""A classifier's answers, beside the right ones."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from capsnet.model.arrays import Floats, Integers

Marks = NDArray[np.bool_]  # [N, J]: whether each image has each class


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
