"""Read validation fields as the service would, and fit `confidence` and the threshold of `ok` to the answers."""

from collections.abc import Sequence

import numpy as np

from capsnet.model.arrays import Integers
from capsnet.model.data.samples import Sample
from capsnet.model.evaluation.answers import Answer
from capsnet.model.evaluation.confidence import least_score
from capsnet.model.kinds.reader.card import CHARACTERS, ReaderCalibration, logit
from capsnet.model.kinds.reader.evaluation import answer_of
from capsnet.model.kinds.reader.pattern import Pattern
from capsnet.model.kinds.reader.task import Field, Read

# The share of `ok` validation answers that may be wrong. One more error is counted than was seen, to be safe.
OK_ERROR = 0.02
_MIN_CONFIDENCE = 0.5, 0.99  # the bounds within which `ok` keeps its meaning, for a weak reader or few fields
_PRIOR = 2.0  # pulls the fit towards no correction, which matters when there are few fields or few errors

Prepared = list[tuple[Sample, Field]]  # each sample with what `Read.prepare` gives for it


def uncalibrated(sharpness: float) -> ReaderCalibration:
    """Its confidence is the decoder's own probability."""
    return ReaderCalibration(sharpness, slope=1, offset=0, min_confidence=0)


def answers_to(fields: Prepared, task: Read) -> list[Answer]:
    readings = task.infer([field for _, field in fields])
    return [answer_of(sample, reading) for (sample, _), reading in zip(fields, readings, strict=True)]


def is_right(answer: Answer) -> bool:
    """What is no number is read rightly when no number is more likely than not."""
    is_number = not answer.truth or Pattern().fits(answer.truth)
    return answer.right if is_number else not answer.given or answer.score < 0.5


def mean_error(groups: Sequence[Sequence[Answer]]) -> float:
    """Of whole numbers. Each group counts alike, whatever its size."""
    return float(np.mean([np.mean([not is_right(answer) for answer in group]) for group in groups if group]))


def calibrate(groups: Sequence[Sequence[Answer]], sharpness: float) -> ReaderCalibration:
    """Logistic regression on the logit of an `uncalibrated` confidence. Each group counts alike, whatever its size."""
    groups = [numbers for group in groups if (numbers := [answer for answer in group if answer.given])]
    answers = [answer for group in groups for answer in group]
    weights = np.array([len(answers) / len(groups) / len(group) for group in groups for _ in group])
    inputs = np.array([(logit(answer.score), 1) for answer in answers]).reshape(-1, 2)
    right = np.array([answer.right for answer in answers], bool)

    uncorrected = fit = np.array([1.0, 0])
    # The loss curves by at most a quarter, so steps that assume this much never overshoot.
    step = np.linalg.inv(inputs.T * weights @ inputs / 4 + _PRIOR * np.eye(2))
    for _ in range(500):
        confidence = (1 + np.tanh(inputs @ fit / 2)) / 2
        fit = fit - step @ (inputs.T @ (weights * (confidence - right)) + _PRIOR * (fit - uncorrected))

    least = least_score(confidence, right, OK_ERROR, weights, unseen_errors=1)
    # Nothing is known of answers that are less confident than all of these.
    min_confidence = np.clip(1 if least is None else max(least, confidence.min()), *_MIN_CONFIDENCE)
    return ReaderCalibration(*(round(float(value), 4) for value in (sharpness, max(fit[0], 0), fit[1], min_confidence)))


def confusion(answers: Sequence[Answer]) -> Integers:
    """By true character and answer, over the fields that were read at their true length."""
    counts = np.zeros((len(CHARACTERS),) * 2, np.int64)
    for answer in answers:
        if answer.given and len(answer.given) == len(answer.truth):
            for truth, read in zip(answer.truth, answer.given, strict=True):
                counts[CHARACTERS.index(truth), CHARACTERS.index(read)] += 1
    return counts
