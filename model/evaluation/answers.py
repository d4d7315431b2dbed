"""Any kind of model's answers to labelled images."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TypeVar

from capsnet.model.arrays import Bounds
from capsnet.model.data.samples import Sample, as_one
from capsnet.model.results import Status

_FAR = 3  # a measure that errs by this many mean errors is a mistake, even within its margin


@dataclass(frozen=True)
class Measured:
    name: str
    truth: float
    given: float
    error: float
    margin: float
    full_turn: float | None = None  # how much the value rises as the picture turns once clockwise, if it does


@dataclass(frozen=True)
class Answer:
    sample: Sample
    given: str | None  # several labels as `as_one` joins them
    confidence: float | None
    status: Status
    reason: str | None
    score: float = 0  # what `capsnet calibrate` sets a threshold for: the higher, the likelier the answer is right
    measures: tuple[Measured, ...] = ()  # those whose true value is known
    boxes: tuple[Bounds, ...] = ()  # of a number's characters
    rival: tuple[str, float] | None = None  # the likeliest class that is not in the answer, and its capsule's length

    @property
    def truth(self) -> str:
        return as_one(self.sample.labels)

    @property
    def right(self) -> bool:
        return self.given == self.truth

    @property
    def outside_margin(self) -> bool:
        return any(measured.error > measured.margin for measured in self.measures)

    @property
    def only_separators_differ(self) -> bool:
        """Labels often leave them out, so this is more likely the label's fault than the reader's."""
        return bool(
            self.boxes and not self.right and (self.given or "").replace(".", "") == self.truth.replace(".", "")
        )


def how_far(answers: Sequence[Answer], samples: list[Sample]) -> str:
    return f"{len(answers)} of {len(samples)} images were measured, and no result was written"


SomeAnswer = TypeVar("SomeAnswer", bound=Answer)


def worst_first(answers: Sequence[Answer]) -> list[Answer]:
    """The wrong, the badly measured and the doubtful. The worst is a wrong answer that was `ok`, and sure of itself."""
    errors = defaultdict(list)
    for measured in (measured for answer in answers for measured in answer.measures):
        errors[measured.name].append(measured.error)
    usual = {name: fmean(each) or 1 for name, each in errors.items()}

    def how_wrong(answer: Answer) -> float:
        """In mean errors, or 0 if all its measures are good enough."""
        far = [one for one in answer.measures if one.error > min(one.margin, _FAR * usual[one.name])]
        return max((one.error / usual[one.name] for one in far), default=0)

    wrong = [answer for answer in answers if not answer.right]
    off = [answer for answer in answers if answer.right and how_wrong(answer)]
    doubtful = [answer for answer in answers if answer.right and answer.status == "uncertain" and not how_wrong(answer)]
    wrong.sort(key=lambda answer: (answer.only_separators_differ, answer.status != "ok", -(answer.confidence or 0)))
    return (
        wrong + sorted(off, key=how_wrong, reverse=True) + sorted(doubtful, key=lambda answer: answer.confidence or 0)
    )
