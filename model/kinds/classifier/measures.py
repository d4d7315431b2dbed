"""How far a model's measures are from the truth, and the margins that this gives them."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from capsnet.model.checkpoint.attributes import Attribute
from capsnet.model.data.text import printable
from capsnet.model.evaluation.answers import Answer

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
