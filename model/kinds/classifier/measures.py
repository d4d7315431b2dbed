"""How far a model's measures are from the truth, and the margins that this gives them."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from capsnet.model.arrays import Floats
from capsnet.model.data.text import printable
from capsnet.model.evaluation.answers import Answer
from capsnet.model.kinds.classifier.attributes import Attribute

log = logging.getLogger(__name__)

HELD = 0.9  # the share of the true values that lie within their margins
_SURENESS = np.linspace(0, 1, 11)  # where a card states the margins
# Validation images are seldom unsure, so the margin there is set by rule: from the higher sureness down to the lower,
# it widens to the widest.
_UNSURE = 0.3, 0.7
_SLOPES = 0, 2, 5, 10, 20, 40  # candidates for how fast a margin grows as the sureness falls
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


def errors_and_sureness(attribute: Attribute, poses: Floats, truths: Floats) -> tuple[Floats, Floats]:
    """Of the winning `poses` [N, 16] whose `truths` [N] are not NaN."""
    known = ~np.isnan(truths)
    values, sureness = np.array([attribute.read(pose) for pose in poses[known]]).reshape(-1, 2).T
    return attribute.distance(values, truths[known]), sureness


def with_margins(attribute: Attribute, errors: Floats, sureness: Floats) -> Attribute:
    """Quantile regression of the errors on the sureness. The first margin, which is the widest, stays as it is."""
    widest = attribute.margins[0]
    rule = np.interp(_SURENESS, _UNSURE, (widest, 0))
    share = min(HELD * (len(errors) + 1) / len(errors), 1)  # as conformal prediction corrects for few images

    def fitted(slope: float) -> Attribute:
        growth = 1 + slope * (1 - _SURENESS)
        needed = (errors - np.interp(sureness, _SURENESS, rule)) / np.interp(sureness, _SURENESS, growth)
        narrowest = max(np.quantile(needed, share), widest / 1000)
        return replace(
            attribute, margins=tuple(map(attribute.rounded, (rule + narrowest * growth).clip(0, widest).tolist()))
        )

    def pinball_loss(candidate: Attribute) -> float:
        excess = errors - np.interp(sureness, _SURENESS, candidate.margins)
        return float(np.maximum(HELD * excess, (HELD - 1) * excess).mean())

    return min(map(fitted, _SLOPES), key=pinball_loss)
