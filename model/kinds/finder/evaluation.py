"""Measure a finder on labelled pictures, through the path that serves them."""

import base64
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from capsnet.model.arrays import Integers
from capsnet.model.data.samples import ONLY_CLASS, Sample, Split
from capsnet.model.data.text import listed, printable, to_csv
from capsnet.model.errors import CapsnetError, saying_how_far
from capsnet.model.evaluation.answers import Answer, how_far
from capsnet.model.evaluation.evaluator import Evaluator
from capsnet.model.evaluation.mistakes import html_text, page_of
from capsnet.model.evaluation.report import Report, count_lines, percent
from capsnet.model.images.decode import decode, open_image
from capsnet.model.kinds.finder.card import ANGLE, FinderCard
from capsnet.model.kinds.finder.drawing import Mark, drawn
from capsnet.model.kinds.finder.labels import Picture, read_labels
from capsnet.model.kinds.finder.maps import SHORTEST
from capsnet.model.kinds.finder.matching import FALSE, IGNORED, Found, Tally, match
from capsnet.model.kinds.finder.results import Finding, Thing
from capsnet.model.kinds.finder.task import FindQuery
from capsnet.model.recipe import Recipe
from capsnet.model.results import Failure, Status
from capsnet.model.tasks.base import run_each

log = logging.getLogger(__name__)

_REVERSED = 90  # degrees: an angle that errs by more has taken the head for the tail
_MOST_SHOWN, _SHOWN_SIDE = 100, 1200  # pictures on the page of mistakes, and their pixels
_COLOURS = {"right": "#2b8a3e", "missed": "#e03131", "false": "#9c36b5", "reversed": "#e8590c"}


@dataclass(frozen=True, slots=True, kw_only=True)
class PictureSample(Sample):
    has_places = True

    picture: Picture = field(compare=False)
    classes: tuple[str, ...]  # the model's, and then those of the data that it lacks
    thing_size: float | None


@dataclass(frozen=True)
class Judged:
    """A thing that was found."""

    thing: Thing
    is_false: bool
    angle_error: float | None

    @property
    def verdict(self) -> str:
        return "false" if self.is_false else "reversed" if (self.angle_error or 0) > _REVERSED else "right"


@dataclass(frozen=True)
class PictureAnswer(Answer):
    sample: PictureSample
    _: KW_ONLY
    judged: list[Judged]  # at the card's threshold, without those in ignored regions
    missed: Integers  # among the picture's true things

    @property
    def faults(self) -> Counter[str]:
        found = Counter(one.verdict for one in self.judged if one.verdict != "right")
        return Counter(missed=len(self.missed)) + found


@dataclass(frozen=True)
class ClassFigures:
    things: int
    found: int
    average_precision: float | None
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class AngleFigures:
    """Of the rightly found things that have a true direction."""

    things: int
    median_error: float
    reversed: float
    within_margin: float


@dataclass(frozen=True, kw_only=True)
class FinderEvaluation(Report):
    """`statuses` counts the objects. All but the average precisions is at the card's `threshold`."""

    threshold: float
    overall: ClassFigures  # its average precision is the mean of the classes'
    classes: dict[str, ClassFigures]
    count_error: float  # the mean difference between a picture's count and its true one
    exact_counts: float  # the share of the pictures in which every class's count is right
    angles: AngleFigures | None
    ok_share: float | None
    ok_error: float | None  # the share of `ok` objects that are false or reversed

    def lines(self) -> Iterator[str]:
        yield f"{printable(self.model)} on {self.images} pictures, at a threshold of {self.threshold:g}"
        yield from count_lines("left out", self.left_out)
        yield f"count error        {self.count_error:.2f} a picture, and {self.exact_counts:.1%} are counted exactly"
        if angles := self.angles:
            yield f"angle error        a median of {angles.median_error:.1f}°, over {angles.things} things"
            yield f"head for tail      {angles.reversed:.2%}"
            yield f"within the margin  {angles.within_margin:.2%}"
        yield f"ok                 {percent(self.ok_share)} of the objects"
        yield f"error when ok      {percent(self.ok_error)}"
        yield "\n things   found  AP 0.5  precision  recall     F1  class"
        for label, one in [*(self.classes.items() if len(self.classes) > 1 else ()), ("all", self.overall)]:
            average = "-" if one.average_precision is None else f"{one.average_precision:.3f}"
            shares = f"{average:>7} {one.precision:10.3f} {one.recall:7.3f} {one.f1:6.3f}"
            yield f"{one.things:7} {one.found:7} {shares}  {printable(label)}"


class FinderEvaluator(Evaluator[PictureAnswer]):
    unit = "objects"

    @property
    def _card(self) -> FinderCard:
        return self.model.checkpoint.card_of(FinderCard)

    def samples(self, recipe: Recipe) -> list[Sample]:
        labelled, known = read_labels(recipe.sources, recipe.direction, recipe.encoding), self._card.labels
        named = known if labelled.classes == (ONLY_CLASS,) and len(known) == 1 else labelled.classes
        if unknown := [name for name in named if name not in known]:
            if len(unknown) == len(named):
                raise CapsnetError(f"the labels are {listed(unknown)}, but {self.model.name} finds {listed(known)}")
            log.warning("%s does not know %s, so those things count as missed", self.model.name, listed(unknown))
        classes = (*known, *unknown)
        indices = np.array([*map(classes.index, named), -1])  # an ignored region's -1 stays as it is
        samples: list[Sample] = []
        for one in labelled.pictures:
            ignored = None if one.ignored_classes is None else indices[one.ignored_classes]
            picture = replace(one, classes=indices[one.classes], ignored_classes=ignored)
            sample = one.path, "", one.split or "train"
            samples.append(
                PictureSample(
                    *sample, checked=one.checked, picture=picture, classes=classes, thing_size=recipe.thing_size
                )
            )
        split: Split = "test"  # the labels do not say which split lost these, so they are counted where it matters most
        return samples + [Sample(Path(), "", split, left_out=cause) for cause in labelled.left_out.elements()]

    def measure(self, samples: list[Sample]) -> tuple[FinderEvaluation, list[PictureAnswer]]:
        if self.iterations:
            raise CapsnetError("a finder always routes as it was trained to: leave --iterations out")
        answers: list[PictureAnswer] = []
        matched = []
        with saying_how_far(lambda: how_far(answers, samples)):
            for sample in tqdm(samples, desc="finding", disable=None):
                assert isinstance(sample, PictureSample)
                task = FindQuery(threshold=SHORTEST, thing_size=sample.thing_size).task(self.model)
                [finding] = run_each(task, [sample.source])
                if isinstance(finding, Failure):
                    log.warning("skipped %s: %s", printable(sample.path), finding.detail)
                    continue
                found = Found(finding.label_indices, finding.probabilities, finding.boxes, finding.centres)
                length = sample.thing_size or self._card.framing.thing_size(max(sample.picture.size))
                matched.append((found, sample.picture, matches := match(found, sample.picture, length)))
                answers.append(self._answer(sample, finding, matches))
        if not answers:
            raise CapsnetError("none of the pictures could be read")
        return self._report(answers, Tally.of(matched, len(answers[0].sample.classes))), answers

    def by_unit(self, answers: list[PictureAnswer]) -> Iterator[Answer]:
        for answer in answers:
            for one in answer.judged:
                thing = one.thing
                truth = replace(answer.sample, label=thing.label if one.verdict == "right" else "")
                yield Answer(truth, thing.label, None, thing.status, thing.reason, thing.probability)

    def demanding(self, score: float) -> FinderCard:
        card = self._card
        return replace(
            card, calibration=replace(card.calibration, min_confidence=max(card.calibration.min_confidence, score))
        )

    def mistakes_page(self, answers: list[PictureAnswer], title: str) -> bytes:
        faults, mistakes = sum((answer.faults for answer in answers), Counter[str]()), _worst_first(answers)
        summary = f"{len(mistakes)} of {len(answers)} pictures have mistakes: {_in_words(faults) or 'none'}. "
        summary += "Green things are right, and the worst pictures come first. A false thing that is `ok` often "
        summary += "shows a missing label. A thing of the wrong class or size is both missed and false."
        return page_of(title, summary, mistakes, _figure, _MOST_SHOWN)

    def mistakes_table(self, answers: list[PictureAnswer]) -> bytes:
        """Its headings are not those of labels, so that it is never trained on."""
        rows = [["path", "mistake", "label", "answer", "probability", "status", "at_x", "at_y"]]
        for answer in _worst_first(answers):
            path, truth, classes = answer.sample.path, answer.sample.picture, answer.sample.classes
            for k in answer.missed:
                place = [f"{value:.1f}" for value in truth.centres[k]]
                rows.append([path, "missed", classes[truth.classes[k]], "", "", "", *place])
            for one in (one for one in answer.judged if one.verdict != "right"):
                thing, label = one.thing, "" if one.is_false else one.thing.label
                cells = thing.label, f"{thing.probability:.3f}", thing.status, str(thing.x), str(thing.y)
                rows.append([path, one.verdict, label, *cells])
        return to_csv(rows)

    def _answer(self, sample: PictureSample, finding: Finding, matches: Integers) -> PictureAnswer:
        kept = np.flatnonzero((finding.probabilities >= self._card.calibration.present) & (matches != IGNORED))
        angles, judged = sample.picture.angles, []
        for k in kept:
            thing, is_false = finding.objects[k], bool(matches[k] == FALSE)
            error = np.nan if is_false else ANGLE.distance(thing.attributes.get("angle", np.nan), angles[matches[k]])
            judged.append(Judged(thing, is_false, None if np.isnan(error) else float(error)))
        missed = np.setdiff1d(np.arange(len(angles)), matches[kept])
        status: Status = "uncertain" if any(one.thing.reason for one in judged) else "ok"
        return PictureAnswer(sample, None, None, status, None, judged=judged, missed=missed)

    def _report(self, answers: list[PictureAnswer], tally: Tally) -> FinderEvaluation:
        classes, threshold = answers[0].sample.classes, self._card.calibration.present
        true = np.array([np.bincount(answer.sample.picture.classes, minlength=len(classes)) for answer in answers])
        counts = [Counter(one.thing.label for one in answer.judged) for answer in answers]
        found, averages = np.array([[each[name] for name in classes] for each in counts]), tally.average_precisions()

        def figures(j: int | None) -> ClassFigures:
            columns = slice(None) if j is None else slice(j, j + 1)
            known = averages[columns][~np.isnan(averages[columns])]
            totals = int(true[:, columns].sum()), int(found[:, columns].sum())
            return ClassFigures(*totals, float(known.mean()) if len(known) else None, *tally.at(threshold, j))

        judged = [one for answer in answers for one in answer.judged]
        passed = [one.verdict != "right" for one in judged if one.thing.status == "ok"]
        return FinderEvaluation(
            model=self.model.name,
            images=len(answers),
            statuses={"ok": len(passed), "uncertain": len(judged) - len(passed)},
            threshold=threshold,
            overall=figures(None),
            classes={name: figures(j) for j, name in enumerate(classes)},
            count_error=float(np.abs(found.sum(axis=1) - true.sum(axis=1)).mean()),
            exact_counts=float((found == true).all(axis=1).mean()),
            angles=_angle_figures(judged),
            ok_share=len(passed) / len(judged) if judged else None,
            ok_error=float(np.mean(passed)) if passed else None,
        )


def _angle_figures(judged: Sequence[Judged]) -> AngleFigures | None:
    if not (pairs := [(one.angle_error, one.thing.margins["angle"]) for one in judged if one.angle_error is not None]):
        return None
    errors, margins = np.array(pairs).T
    shares = float(np.mean(errors > _REVERSED)), float(np.mean(errors <= margins))
    return AngleFigures(len(errors), float(np.median(errors)), *shares)


def _worst_first(answers: list[PictureAnswer]) -> list[PictureAnswer]:
    return sorted((answer for answer in answers if answer.faults), key=lambda answer: -answer.faults.total())


def _in_words(faults: Counter[str]) -> str:
    return ", ".join(f'<b style="color: {_COLOURS[fault]}">{count} {fault}</b>' for fault, count in faults.items())


def _figure(answer: PictureAnswer) -> str:
    truth, classes, marks = answer.sample.picture, answer.sample.classes, []
    for one in sorted(answer.judged, key=lambda one: one.verdict != "right"):
        text = f"{one.verdict}: {one.thing.label} {one.thing.probability:.2f}" if one.verdict != "right" else ""
        marks.append(Mark.of(one.thing, _COLOURS[one.verdict], text))
    for k in answer.missed:
        text = f"missed: {classes[truth.classes[k]]}"
        marks.append(Mark(truth.centres[k], truth.boxes[k], truth.arrows[k], _COLOURS["missed"], text))
    file = drawn(decode(open_image(truth.path, kept_side=_SHOWN_SIDE)), marks, _SHOWN_SIDE)
    return (
        '<figure class="wrong" style="grid-column: 1 / -1">'
        f"<figcaption>{_in_words(answer.faults)}, with {len(truth.classes)} labelled"
        f"<small>{html_text(answer.sample.path)}</small></figcaption>"
        '<img alt="" style="width: auto; max-width: 100%; height: auto" '
        f'src="data:image/jpeg;base64,{base64.b64encode(file).decode()}"></figure>'
    )
