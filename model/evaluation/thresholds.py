"""`capsnet calibrate`: set a classifier's thresholds from the error that its user can accept."""

from dataclasses import dataclass, replace

import numpy as np

from capsnet.model.checkpoint.card import Card
from capsnet.model.data.samples import Sample
from capsnet.model.errors import CapsnetError
from capsnet.model.evaluation.classifier import classify_all, labels_given
from capsnet.model.evaluation.confidence import least_score
from capsnet.model.tasks.classify import Classify, ClassifyQuery
from capsnet.model.tasks.model import Model


@dataclass(frozen=True)
class Tally:
    """Of the answers that are `ok`."""

    answers: int
    wrong: int


@dataclass(frozen=True)
class Tightened:
    card: Card
    images: int
    before: Tally
    after: Tally


def tighten(model: Model, samples: list[Sample], max_error: float) -> Tightened:
    """No threshold is loosened: they also keep out images of no class, which labelled data does not hold."""
    task = Classify(model, ClassifyQuery())
    results = list(classify_all(task, samples))
    passed = [(sample, result) for sample, result in results if result.status == "ok"]
    if not passed:
        raise CapsnetError(f"{model.name} answers `ok` to none of these images, which leaves nothing to calibrate")
    right = np.array([{*labels_given(task, sample, result)} == {*sample.labels} for sample, result in passed])
    lengths, old = np.sort([result.probabilities for _, result in passed], axis=1), task.card.calibration
    if old.several:
        clarity = np.abs(lengths - old.present).min(axis=1)
        least = least_score(clarity, right, max_error)
        calibration = replace(old, margin=max(old.margin, least))
    else:  # the margin loss pulls lengths towards 0.9 and 0.1 alike, so one number can set both thresholds
        clarity = np.minimum(lengths[:, -1], 1 - lengths[:, -2])
        least = least_score(clarity, right, max_error)
        calibration = replace(old, present=max(old.present, least), rival=min(old.rival, round(1 - least, 5)))
    before, after = (Tally(len(kept), int((~kept).sum())) for kept in (right, right[clarity >= least]))
    return Tightened(replace(task.card, calibration=calibration), len(results), before, after)
