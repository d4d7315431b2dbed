"""What `capsnet evaluate` and `capsnet calibrate` ask of a kind of model."""

import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Generic

import numpy as np

from capsnet.model.checkpoint.card import Card
from capsnet.model.data.listing import check_encoding
from capsnet.model.data.samples import UNREADABLE, Sample, Split, usable
from capsnet.model.data.seen import trained_on
from capsnet.model.data.truth import HOW_TO_CHECK
from capsnet.model.errors import CapsnetError
from capsnet.model.evaluation.answers import Answer, SomeAnswer
from capsnet.model.evaluation.confidence import least_score
from capsnet.model.evaluation.mistakes import mistakes_page, mistakes_table
from capsnet.model.evaluation.report import Report, Tally, Tightened
from capsnet.model.recipe import Recipe
from capsnet.model.tasks.base import Model

log = logging.getLogger(__name__)


class Evaluator(ABC, Generic[SomeAnswer]):
    """It measures a model through the path that serves it. An answer is to one image."""

    unit = "images"  # what gets a status

    def __init__(self, model: Model, iterations: int | None = None) -> None:
        self.model, self.iterations = model, iterations

    @abstractmethod
    def samples(self, recipe: Recipe) -> list[Sample]:
        """What the recipe's data lists, with those that are left out."""

    @abstractmethod
    def measure(self, samples: list[Sample]) -> tuple[Report, list[SomeAnswer]]:
        """Unreadable images are logged, and get no answer."""

    @abstractmethod
    def demanding(self, score: float) -> Card:
        """The card with which only answers of this score are `ok`.

        It loosens no threshold: they also keep out words, scribbles and other things that labelled data lacks.
        """

    def evaluate(self, samples: list[Sample]) -> tuple[Report, list[SomeAnswer]]:
        report, answers = self.measure(kept := usable(samples))
        reasons = Counter(sample.left_out for sample in samples if sample.left_out)
        reasons += Counter({UNREADABLE: len(kept) - len(answers)})
        return replace(report, skipped=reasons.total(), left_out=dict(reasons)), answers

    def mistakes_page(self, answers: list[SomeAnswer], title: str) -> bytes:
        return mistakes_page(answers, title)

    def mistakes_table(self, answers: list[SomeAnswer]) -> bytes:
        return mistakes_table(answers)

    def by_unit(self, answers: list[SomeAnswer]) -> Iterator[Answer]:
        """An answer for each `unit`."""
        return iter(answers)

    def tighten(self, samples: list[Sample], max_error: float) -> Tightened:
        report, measured = self.evaluate(samples)
        answers = list(self.by_unit(measured))
        if not (passed := [answer for answer in answers if answer.status == "ok"]):
            raise CapsnetError(
                f"{report.model} answers `ok` to none of these images, which leaves nothing to calibrate"
            )
        right, scores = np.array([one.right for one in passed]), np.array([one.score for one in passed], np.float32)
        if (least := least_score(scores, right, max_error)) is None:
            raise CapsnetError(
                f"no threshold keeps the error within {max_error:g}: even the surest answers err more often. "
                "`capsnet evaluate --mistakes` shows them"
            )
        before, after = (Tally(len(kept), int((~kept).sum())) for kept in (right, right[scores >= least]))
        return Tightened(self.demanding(least), len(answers), before, after, report.left_out, self.unit)


def labelled_samples(model: Model, recipe: Recipe) -> list[Sample]:
    """Refuses the options that are not for this kind of model."""
    recipe.check_for(model.checkpoint.card.preset)
    check_encoding(recipe.sources, recipe.encoding)
    return model.checkpoint.kind.evaluator(model).samples(recipe)


def held_out(samples: list[Sample], checkpoint: str, *splits: Split, or_trained_on: bool = False) -> list[Sample]:
    """The first of `splits` that has any images, or else all of them.

    An image is marked as left out if the model was trained on it, or if no person gave its label.
    With `or_trained_on`, data that has nothing but training images is taken as it is, unless its labels are places.
    """
    present = {sample.split for sample in usable(samples)}
    split = next(filter(present.__contains__, splits), None)
    chosen = [sample for sample in samples if split in (None, sample.split)]
    labelled, left_out = usable(chosen), [sample for sample in chosen if sample.left_out]
    if not labelled:
        raise CapsnetError("none of the images has a label")

    if unchecked := [replace(sample, left_out="not checked") for sample in labelled if not sample.checked]:
        fault = f"{len(unchecked)} of these {len(labelled)} labels are a model's own answers, which cannot measure it"
        if len(unchecked) == len(labelled):
            raise CapsnetError(f"{fault}. {HOW_TO_CHECK}")
        log.warning("%s, so they are left out. %s", fault, HOW_TO_CHECK)
    checked = [sample for sample in labelled if sample.checked]

    seen = trained_on(checked, Path(checkpoint))
    fault = f"the model was trained on {sum(seen)} of these {len(seen)} images"
    if all(seen):
        if checked[0].has_places:
            raise CapsnetError(f"{fault}: give others")
        if not or_trained_on:
            raise CapsnetError(f"{fault}: give others, or its splits.csv, which lists its validation images")
        log.warning("warning: %s, so this is its training error, and it will do worse on others", fault)
    elif any(seen):
        log.warning("%s, so they are left out", fault)
        checked = [replace(one, left_out="trained on") if was else one for one, was in zip(checked, seen, strict=True)]
    return checked + unchecked + left_out
