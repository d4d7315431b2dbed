"""Measure a reader on labelled fields, through the path that serves them."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
from tqdm import tqdm

from capsnet.model.data.samples import Sample
from capsnet.model.data.text import printable
from capsnet.model.errors import CapsnetError, saying_how_far
from capsnet.model.evaluation.answers import Answer, how_far
from capsnet.model.evaluation.confidence import Coverage, calibration_error, coverage, error_of
from capsnet.model.evaluation.evaluator import Evaluator
from capsnet.model.evaluation.report import Report, count_lines, coverage_lines, error_lines, percent
from capsnet.model.kinds.reader.card import ReaderCard
from capsnet.model.kinds.reader.forms.corrected import FormSample, check_fields_used, reader_samples
from capsnet.model.kinds.reader.results import Reading
from capsnet.model.kinds.reader.task import ReadQuery
from capsnet.model.recipe import Recipe
from capsnet.model.results import Failure, Status
from capsnet.model.tasks.base import Model, run_each

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ReaderEvaluation(Report):
    error: float  # of whole numbers, with their signs and separators
    digits_error: float  # the same, by their digits alone
    character_error: float | None  # characters to insert, delete or replace, over the true characters
    ok_error: float | None
    calibration_error: float | None
    coverage: list[Coverage]

    def lines(self) -> Iterator[str]:
        yield f"{printable(self.model)} on {self.images} fields ({self.skipped} skipped)"
        yield from count_lines("left out", self.left_out)
        yield from error_lines(self.error, self.images)
        yield f"by digits alone    {self.digits_error:.2%}, with signs and separators left aside"
        yield f"character error    {percent(self.character_error)}"
        yield from count_lines("statuses", self.statuses)
        yield f"error when ok      {percent(self.ok_error)}"
        yield f"calibration error  {percent(self.calibration_error)}"
        yield from coverage_lines(self.coverage)


class ReaderEvaluator(Evaluator[Answer]):
    def samples(self, recipe: Recipe) -> list[Sample]:
        samples = reader_samples(recipe.sources[0], recipe.encoding, recipe.fields, recipe.reference)
        check_fields_used(samples, recipe.fields)
        return samples

    def measure(self, samples: list[Sample]) -> tuple[ReaderEvaluation, list[Answer]]:
        if self.iterations:
            raise CapsnetError("a reader always routes as it was trained to: leave --iterations out")
        answers: list[Answer] = []
        with saying_how_far(lambda: how_far(answers, samples)):
            answers.extend(_answers(self.model, samples))
        if not answers:
            raise CapsnetError("none of the images could be read")
        texts = [(answer.sample.label, answer.given or "") for answer in answers]
        right = np.array([answer.right for answer in answers])
        confidence = np.array([answer.confidence for answer in answers], np.float32)
        characters = sum(len(truth) for truth, _ in texts)
        evaluation = ReaderEvaluation(
            model=self.model.name,
            images=len(answers),
            error=float(np.mean(~right)),
            digits_error=float(np.mean([_digits(truth) != _digits(given) for truth, given in texts])),
            character_error=sum(edit_distance(*pair) for pair in texts) / characters if characters else None,
            statuses={status: sum(answer.status == status for answer in answers) for status in get_args(Status)},
            ok_error=error_of(right[[answer.status == "ok" for answer in answers]]),
            calibration_error=calibration_error(confidence, right),
            coverage=coverage(confidence, right),
        )
        return evaluation, answers

    def demanding(self, score: float) -> ReaderCard:
        card = self.model.checkpoint.card_of(ReaderCard)
        return replace(
            card, calibration=replace(card.calibration, min_confidence=max(card.calibration.min_confidence, score))
        )


def answer_of(sample: Sample, reading: Reading) -> Answer:
    confidence, boxes = reading.confidence, tuple(character.box for character in reading.characters)
    return Answer(sample, reading.text, confidence, reading.status, reading.reason, confidence or 0, boxes=boxes)


def edit_distance(first: str, second: str) -> int:
    row = list(range(len(second) + 1))
    for i, a in enumerate(first, 1):
        above, row = row, [i]
        for j, b in enumerate(second):
            row.append(min(above[j] + (a != b), above[j + 1] + 1, row[j] + 1))
    return row[-1]


def _answers(model: Model, samples: list[Sample]) -> Iterator[Answer]:
    """Unreadable images are logged and left out."""
    for sample in tqdm(samples, desc="reading", disable=None):
        query = sample.query if isinstance(sample, FormSample) else ReadQuery()
        [result] = run_each(query.task(model), [sample.source])
        if isinstance(result, Failure):
            log.warning("skipped %s: %s", sample.path, result.detail)
        else:
            yield answer_of(sample, result)


def _digits(text: str) -> str:
    return "".join(filter(str.isdigit, text))
