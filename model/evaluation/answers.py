"""Any kind of model's answers to labelled images."""

import logging
from dataclasses import dataclass
from pathlib import Path

from capsnet.model.data.samples import Sample, Split, as_one
from capsnet.model.data.summary import count_trained_on
from capsnet.model.results.schema import Status

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Answer:
    sample: Sample
    given: str | None  # several labels as `as_one` joins them
    confidence: float | None
    status: Status
    reason: str | None
    clarity: float = 0  # what `capsnet calibrate` sets a threshold for: the higher, the likelier the answer is right

    @property
    def truth(self) -> str:
        return as_one(self.sample.labels)

    @property
    def right(self) -> bool:
        return self.given == self.truth


def held_out(samples: list[Sample], checkpoint: str, *splits: Split) -> list[Sample]:
    """The first of `splits` that has any images, or else all of them."""
    chosen = next(filter(None, ([sample for sample in samples if sample.split == name] for name in splits)), samples)
    if seen := count_trained_on(chosen, Path(checkpoint)):
        log.warning(
            "warning: the model was trained on %d of these %d images, so the error is too low", seen, len(chosen)
        )
    return chosen


def worst_first(answers: list[Answer]) -> list[Answer]:
    """The wrong and the doubtful. The worst is a wrong answer that was `ok`, and sure of itself."""
    wrong = [answer for answer in answers if not answer.right]
    doubtful = [answer for answer in answers if answer.right and answer.status == "uncertain"]
    wrong.sort(key=lambda answer: (answer.status != "ok", -(answer.confidence or 0)))
    return wrong + sorted(doubtful, key=lambda answer: answer.confidence or 0)
