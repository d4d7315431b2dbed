"""A classifier's answers to its own data, while it is in training."""

import logging
import math
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
import torch

from capsnet.model.arrays import Floats, Integers
from capsnet.model.checkpoint.attributes import Attribute, errors_and_magnitude, with_margins
from capsnet.model.images.preprocess import Prepared
from capsnet.model.kinds.classifier.card import ClassifierCard
from capsnet.model.kinds.classifier.fitting import Scores
from capsnet.model.kinds.classifier.results import Capsules
from capsnet.model.kinds.classifier.task import ClassifyQuery
from capsnet.model.kinds.classifier.training.augmentation import augment
from capsnet.model.kinds.classifier.training.measures import turned
from capsnet.model.kinds.classifier.training.stem import Stem, Trainable, spread
from capsnet.model.nn.device import keeping_random_state
from capsnet.model.training.validation import live_model

log = logging.getLogger(__name__)

_COMPARED = 2000  # the most images of a split
_TURNED = 1000  # images on which the margins of a measure that turns are fitted
_GUESSING = 0.7  # a mean error above this share of that of the best constant answer is hardly better than it


@dataclass(frozen=True)
class Served:
    scores: Scores
    poses: Floats  # [N, 16], of each winner
    truths: Floats  # [N, M]: the values of the measures, as the images were shown


@dataclass(frozen=True)
class Validator:
    stem: Stem
    network: Trainable
    card: ClassifierCard
    values: Floats  # [N, M], of all the stem's images

    def serve(self, indices: Integers, varied: bool = False) -> Served:
        """What `/v1/capsules` would answer. A frozen backbone's features stand in for its images.

        If `varied`, a model of things at any angle sees them turned and augmented, in the same way each time.
        """
        stem, attributes, results, truths = self.stem, self.card.attributes, [], []
        task = ClassifyQuery("capsules").task(live_model(self.network, self.card))
        with keeping_random_state():
            torch.manual_seed(0)
            for rows in np.array_split(indices, math.ceil(len(indices) / task.model.engine.batch_size)):
                images, values = stem.take(torch.from_numpy(rows).to(stem.device)), torch.from_numpy(self.values[rows])
                if varied and any(a.turning for a in attributes):
                    images, values = turned(attributes, images.cpu(), values)
                    images = augment(images, stem.augmentation)
                results += task.infer([Prepared(pixels, (0, 0, 1, 1)) for pixels in images.cpu().numpy()])
                truths.append(values.numpy())
        scores = Scores(np.stack([result.probabilities for result in results]), stem.data.all_targets[indices])
        poses = [one.poses[one.probabilities.argmax()] for one in results if isinstance(one, Capsules)]
        return Served(scores, np.stack(poses), np.concatenate(truths))

    def error(self, served: Served, present: float = 0.5) -> float:
        """The share of wrong classes. A single class is never wrong, so there it is the measures' mean error instead.

        Each measure's then counts as a share of its period or range.
        """
        wrong = served.scores.outcome(present).error
        errors = [
            error / a.span for a, error in zip(self.card.measures, self.mean_errors(served), strict=True) if error
        ]
        return min(max(wrong, fmean(errors)), 1) if errors and len(self.card.labels) == 1 else wrong

    def mean_errors(self, served: Served) -> list[float | None]:
        """Of each measure, in its own unit. None where no image has a true value."""
        errors = (
            errors_and_magnitude(a, served.poses, served.truths[:, m])[0] for m, a in enumerate(self.card.measures)
        )
        return [float(f"{each.mean():.4g}") if len(each) else None for each in errors]

    def log_measures(self, served: Served) -> None:
        for a, error in zip(self.card.measures, self.mean_errors(served), strict=True):
            log.info(
                "%r is off by %.3g on average, or %.2f%% of %g", a.name, error, 100 * (error or 0) / a.span, a.span
            )

    def fitted_attributes(self, validation: Served, test: Served | None) -> tuple[Attribute, ...]:
        """With their margins and errors. It warns of any measure that was not learned."""
        measures, rows = self.card.measures, self.stem.data.validation
        if not measures:
            return self.card.attributes
        copies = math.ceil(_TURNED / len(rows)) if any(a.turning for a in measures) else 1
        served, fitted = self.serve(rows.repeat(copies), varied=True), []
        validated, tested = self.mean_errors(validation), self.mean_errors(test) if test else [None] * len(measures)
        for m, (a, truths) in enumerate(zip(measures, served.truths.T, strict=True)):
            errors, magnitude = errors_and_magnitude(a, served.poses, truths)
            known = spread(truths[~np.isnan(truths)], _COMPARED)
            guessing, found = a.distance(known[:, None], known).mean(axis=0).min(), with_margins(a, errors, magnitude)
            if errors.mean() > _GUESSING * guessing:  # the widest margins make every answer uncertain
                found = replace(a, margins=a.margins[:1] * len(found.margins))
            if (unclear := fmean(map(found.is_unclear, magnitude))) > 0.5:
                log.warning(
                    "warning: %r was not learned, so %.0f%% of the answers are uncertain: its mean error is %.3g, and "
                    "a constant's is %.3g. %s",
                    *(a.name, 100 * unclear, errors.mean(), guessing, _likely_cause(a, self.values[:, m])),
                )
            fitted.append(replace(found, validation_error=validated[m], test_error=tested[m]))
        return tuple(fitted)

    def compare_errors(self, network: Trainable, card: ClassifierCard) -> None:
        """With the model of `--keep-classes`. Kept classes keep their indices, so its answers are comparable."""
        data, both = self.stem.data, (replace(self, network=network, card=card), self)
        for name, members in (*data.splits.items(), ("rehearsed", data.generated[data.targets[data.generated] >= 0])):
            if len(indices := spread(members, _COMPARED)):
                errors = (100 * each.serve(indices).scores.outcome().error for each in both)
                log.info("error on %d %s images: %.1f%% before, %.1f%% after", len(indices), name, *errors)


def _likely_cause(attribute: Attribute, values: Floats) -> str:
    name, period, extent = attribute.name, attribute.period, np.nanmax(values) - np.nanmin(values)
    if period and 0 < extent <= math.tau < period / 4:
        return (
            f"Its values span only {extent:.3g} of {period:g}: if they are radians, use --measure {name}:{math.tau:.4f}"
        )
    if attribute.turning:
        other = "add --anticlockwise" if attribute.turning == "clockwise" else "leave --anticlockwise out"
        return (
            f"If a column gives it, check its direction (if it rises the other way, {other}), and that {period:g} is a "
            f"full turn (on a gauge that covers it in 270 degrees, use --measure {name}:{4 * (period or 0) / 3:g}). "
            "Else the things may look alike at several angles, or not be upright"
        )
    wraps = "its period" if period else f"whether it wraps, as in --measure {name}:360"
    return f"Check that each value is in its image's row, {wraps}, and that it shows at this --size"
