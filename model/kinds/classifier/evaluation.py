"""`capsnet evaluate`: measure a classifier on labelled images, through the path that serves them."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import get_args

import numpy as np

from capsnet.model.arrays import Floats
from capsnet.model.checkpoint.attributes import Attribute
from capsnet.model.data.listing import list_with_left_out
from capsnet.model.data.loading import prepare_all
from capsnet.model.data.samples import ONLY_CLASS, Sample, as_one
from capsnet.model.data.text import listed, printable
from capsnet.model.errors import CapsnetError, saying_how_far
from capsnet.model.evaluation.answers import Answer, Measured, how_far
from capsnet.model.evaluation.confidence import Coverage, calibration_error, coverage, error_of
from capsnet.model.evaluation.evaluator import Evaluator
from capsnet.model.evaluation.report import Report, Tightened, count_lines, coverage_lines, error_lines, percent
from capsnet.model.kinds.classifier.card import Calibration, ClassifierCard
from capsnet.model.kinds.classifier.fitting import Outcome
from capsnet.model.kinds.classifier.results import Classification, Routing
from capsnet.model.kinds.classifier.task import Classify, ClassifyQuery
from capsnet.model.recipe import Recipe
from capsnet.model.results import Status
from capsnet.model.tasks.capsules import input_shares

log = logging.getLogger(__name__)

_WORST_NAMED = 5


@dataclass(frozen=True)
class MeasureReport:
    name: str
    images: int  # whose true value is known
    median_error: float
    mean_error: float
    explained: float | None  # R², unless the value wraps or never varies
    median_margin: float
    within_margin: float  # the share of the images
    worst: list[str]  # the paths of those with the largest errors

    def lines(self) -> Iterator[str]:
        explained = "" if self.explained is None else f", R squared {self.explained:.3f}"
        yield f"\n{printable(self.name)}, on {self.images} images"
        yield f"error              median {self.median_error:.3g}, mean {self.mean_error:.3g}{explained}"
        yield f"margin             median {self.median_margin:.3g}, and it holds for {self.within_margin:.1%}"
        if any(self.worst):
            yield "worst              " + f"\n{'':19}".join(map(printable, self.worst))


def report_measure(attribute: Attribute, answers: Sequence[Answer]) -> MeasureReport | None:
    """None if no image has both a true value and an answer."""
    known = [(one.sample.path, found) for one in answers for found in one.measures if found.name == attribute.name]
    if not known:
        log.warning(
            "%r is not evaluated, since the data has no values of it: give a CSV with that column", attribute.name
        )
        return None
    truths, errors, margins = np.array([(found.truth, found.error, found.margin) for _, found in known]).T
    return MeasureReport(
        name=attribute.name,
        images=len(known),
        median_error=float(np.median(errors)),
        mean_error=float(errors.mean()),
        explained=None if attribute.period or not truths.var() else float(1 - np.mean(errors**2) / truths.var()),
        median_margin=float(np.median(margins)),
        within_margin=float(np.mean(errors <= margins)),
        worst=[known[k][0] for k in np.argsort(-errors)[:_WORST_NAMED]],
    )


@dataclass(frozen=True, kw_only=True)
class Evaluation(Report):
    iterations: int
    # A blank counts as wrong, and so does an answer with any class too many or too few. With a single class, this is
    # the share of the images with a true value that lies outside its margin.
    error: float
    labels: tuple[str, ...]
    class_errors: list[float | None]  # the share of its images in which each class is missed
    confusion: list[list[int]]  # [true class][answer], without the blanks
    calibration_error: float | None
    coverage: list[Coverage]
    spread: float | None
    lift: float | None
    measures: list[MeasureReport]  # those whose true values the data has

    def lines(self) -> Iterator[str]:
        yield f"{printable(self.model)} on {self.images} images ({self.skipped} skipped), {self.iterations} iterations"
        yield from count_lines("left out", self.left_out)
        for measure in self.measures:
            yield from measure.lines()
        if self.measures:
            yield "\nthe class" * (len(self.labels) > 1)
        if len(self.labels) > 1:
            yield from error_lines(self.error, self.images)
            yield f"calibration error  {percent(self.calibration_error)}"
        yield from count_lines("statuses", self.statuses)
        if self.spread is not None:
            yield f"spread             {self.spread:g} inputs carry 80% of the winner (median)"
            yield f"lift               {self.lift:.2f} times the uniform coupling (median)"
        if len(self.labels) == 1:
            return
        yield from coverage_lines(self.coverage)

        names = [f"{j} {printable(label)}" if label != str(j) else label for j, label in enumerate(self.labels)]
        side = max(map(len, [*names, "true class"]))
        cell = 1 + len(str(max(len(names), *map(max, self.confusion))))
        yield f"\n{'true class':{side}}    error  answers"
        yield f"{'':{side + 10}}" + "".join(f"{j:{cell}}" for j in range(len(names)))
        for name, error, counts in zip(names, self.class_errors, self.confusion, strict=True):
            yield f"{name:{side}} {percent(error):>8} " + "".join(f"{count:{cell}}" for count in counts)


class ClassifierEvaluator(Evaluator[Answer]):
    @property
    def card(self) -> ClassifierCard:
        return self.model.checkpoint.card_of(ClassifierCard)

    def samples(self, recipe: Recipe) -> list[Sample]:
        return list_with_left_out(recipe.sources[0], recipe.encoding, [a.name for a in self.card.measures])

    def measure(self, samples: list[Sample]) -> tuple[Evaluation, list[Answer]]:
        model, iterations = self.model, self.iterations
        task = Classify(model, ClassifyQuery("routing", iterations=iterations, input_poses=True))
        answers: list[Answer] = []
        labels, marks, routings = task.card.labels, [], []
        with saying_how_far(lambda: how_far(answers, samples)):
            for sample, result in _classify_all(task, samples):
                assert isinstance(result, Routing)
                given = _labels_given(task, sample, result)
                answers.append(_answer(task.card, sample, result, given))
                marks.append([np.isin(labels, sample.labels), np.isin(labels, given)])
                if result.probabilities.any() and result.label_index is not None:
                    routings.append(spread_and_lift(result, model.tensor("classes.W")))

        outcome = Outcome(*np.stack(marks, axis=1))
        confidence, right = np.array([answer.confidence for answer in answers], np.float32), outcome.right
        if len(labels) == 1 and any(known := [bool(answer.measures) for answer in answers]):
            confidence, right = confidence[known], ~np.array([answer.outside_margin for answer in answers])[known]
        statuses = [answer.status for answer in answers]
        spread, lift = np.median(routings, axis=0).tolist() if routings else (None, None)
        evaluation = Evaluation(
            model=model.name,
            iterations=iterations or task.architecture.iterations,
            images=len(answers),
            error=float(np.mean(~right)),
            statuses={status: statuses.count(status) for status in get_args(Status)},
            labels=labels,
            class_errors=[error_of(outcome.answers[outcome.truth[:, j], j]) for j in range(len(labels))],
            confusion=outcome.confusion.tolist(),
            calibration_error=calibration_error(confidence, right),
            coverage=coverage(confidence, right),
            spread=spread,
            lift=lift,
            measures=[report for a in task.card.measures if (report := report_measure(a, answers))],
        )
        return evaluation, answers

    def tighten(self, samples: list[Sample], max_error: float) -> Tightened:
        if len(self.card.labels) == 1:
            raise CapsnetError(
                f"{self.model.name} has a single class, which cannot be wrong, and calibrating changes no margin of a "
                "measure: `capsnet evaluate` gives the measure's error, and how often its margin holds"
            )
        note = "Only the classes count here. The measures and their margins stay as they are."
        return replace(super().tighten(samples, max_error), notes=(note,) if self.card.measures else ())

    def demanding(self, score: float) -> ClassifierCard:
        if (old := self.card.calibration).several:
            return replace(self.card, calibration=replace(old, margin=max(old.margin, score)))
        present, rival = max(old.present, score), min(old.rival, round(1 - score, 5))
        return replace(self.card, calibration=replace(old, present=present, rival=rival))


def _classify_all(task: Classify, samples: list[Sample]) -> Iterator[tuple[Sample, Classification]]:
    """At least one. Unreadable images are logged and left out."""
    labels, a, found = task.card.labels, task.architecture, False
    if len(labels) == 1:  # data for a single class needs no labels
        samples = [replace(sample, label=labels[0]) if sample.label == ONLY_CLASS else sample for sample in samples]
    if unknown := {label for sample in samples for label in sample.labels} - set(labels):
        raise CapsnetError(
            f"the data has the class {min(unknown)!r}, but {task.model.name} knows only {listed(labels)}"
        )
    if not task.card.calibration.several and any(sample.more_labels for sample in samples):
        raise CapsnetError(f"the data has several labels an image, but {task.model.name} was trained to give one")
    prepared = prepare_all(samples, task.card.preprocess, a.size, a.channels)
    while batch := list(islice(prepared, task.model.engine.batch_size)):
        found = True
        yield from zip((sample for sample, _ in batch), task.infer([image for _, image in batch]), strict=True)
    if not found:
        raise CapsnetError("none of the images could be read")


def _labels_given(task: Classify, sample: Sample, result: Classification) -> tuple[str, ...]:
    """The part of a result that is to be compared with the sample's labels."""
    if task.card.calibration.several or not sample.labels or result.label is None:
        return result.present
    return (result.label,)


def _answer(card: ClassifierCard, sample: Sample, result: Routing, given: tuple[str, ...]) -> Answer:
    measures = tuple(
        Measured(a.name, truth, value, a.distance(value, truth), result.margins[a.name], _full_turn(a))
        for a in card.measures
        if (truth := sample.values.get(a.name)) is not None and (value := result.attributes.get(a.name)) is not None
    )
    others = [pair for pair in zip(card.labels, result.probabilities.tolist(), strict=True) if pair[0] not in given]
    rival = None if result.status == "blank" else max(others, key=lambda pair: pair[1], default=None)
    score = _score(result.probabilities, card.calibration)
    return Answer(sample, as_one(given), result.confidence, result.status, result.reason, score, measures, rival=rival)


def _full_turn(a: Attribute) -> float | None:
    return None if not (a.period and a.turning) else a.period if a.turning == "clockwise" else -a.period


def _score(lengths: Floats, calibration: Calibration) -> float:
    """The margin loss pulls lengths towards 0.9 and 0.1 alike, so one number can set both `present` and `rival`."""
    if calibration.several:
        return float(np.abs(lengths - calibration.present).min())
    second, longest = np.sort(np.append(lengths, 0))[-2:]
    return float(min(longest, 1 - second))


def spread_and_lift(routing: Routing, W: Floats) -> tuple[int, float]:
    """The spread is the number of inputs that carry 80% of the winning capsule.

    The lift is the inputs' mean coupling to the winner, weighted by their shares, over the uniform coupling.
    """
    assert routing.input_poses is not None
    j = int(routing.probabilities.argmax())
    c = routing.couplings[-1:, :, j : j + 1]
    shares = input_shares(routing.input_poses, W[:, j : j + 1], c, routing.poses[None, j : j + 1]).ravel()
    shares /= shares.sum()
    spread = int((np.sort(shares)[::-1].cumsum() >= 0.8).argmax()) + 1
    return spread, float(shares @ c.ravel() / routing.couplings[0, 0, 0])
