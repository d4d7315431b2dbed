"""`capsnet calibrate`: set a model's thresholds from the error that its user can accept."""

from dataclasses import dataclass, replace

import numpy as np

from capsnet.model.checkpoint.card import Card
from capsnet.model.data.samples import Sample
from capsnet.model.errors import CapsnetError
from capsnet.model.evaluation.confidence import least_score
from capsnet.model.evaluation.kinds import evaluate
from capsnet.model.kinds.classifier.card import ClassifierCard
from capsnet.model.kinds.reader.card import ReaderCard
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
    left_out: dict[str, int]


def tighten(model: Model, samples: list[Sample], max_error: float) -> Tightened:
    if len(model.checkpoint.card.labels) == 1:
        raise CapsnetError(
            f"{model.name} has a single class, which cannot be wrong, and calibrating changes no margin of a measure: "
            "`capsnet evaluate` gives the measure's error, and how often its margin holds"
        )
    report, answers = evaluate(model, samples)
    if not (passed := [answer for answer in answers if answer.status == "ok"]):
        raise CapsnetError(f"{model.name} answers `ok` to none of these images, which leaves nothing to calibrate")
    right, clarity = np.array([one.right for one in passed]), np.array([one.clarity for one in passed], np.float32)
    least = least_score(clarity, right, max_error)
    before, after = (Tally(len(kept), int((~kept).sum())) for kept in (right, right[clarity >= least]))
    return Tightened(_demanding(model.checkpoint.card, least), len(answers), before, after, report.left_out)


def _demanding(card: Card, clarity: float) -> Card:
    """No threshold is loosened: they also keep out words, scribbles and other things that labelled data lacks."""
    if isinstance(card, ReaderCard):
        return replace(card, calibration=replace(card.calibration, sure=max(card.calibration.sure, clarity)))
    assert isinstance(card, ClassifierCard)
    if (old := card.calibration).several:
        return replace(card, calibration=replace(old, margin=max(old.margin, clarity)))
    present, rival = max(old.present, clarity), min(old.rival, round(1 - clarity, 5))
    return replace(card, calibration=replace(old, present=present, rival=rival))
