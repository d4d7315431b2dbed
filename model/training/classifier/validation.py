"""A classifier's answers to its own data, while it is in training."""

import logging
import math
from dataclasses import dataclass, replace

import numpy as np
import torch

from capsnet.model.arrays import Floats, Integers
from capsnet.model.checkpoint.attributes import Attribute
from capsnet.model.checkpoint.classifier import ClassifierCard
from capsnet.model.evaluation.measures import errors_and_sureness, with_margins
from capsnet.model.evaluation.scores import Scores
from capsnet.model.images.preprocess import Prepared
from capsnet.model.nn.device import keeping_random_state
from capsnet.model.results import Capsules
from capsnet.model.tasks.classify import ClassifyQuery
from capsnet.model.training.classifier.augmentation import augment
from capsnet.model.training.classifier.familiarity import spread
from capsnet.model.training.classifier.naming import turned
from capsnet.model.training.classifier.stem import Stem, Trainable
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

    def log_measures(self, served: Served) -> None:
        for a, truths in zip(self.card.attributes, served.truths.T, strict=False):
            errors, _ = errors_and_sureness(a, served.poses, truths)
            log.info("validation error of %r: median %.3g, mean %.3g", a.name, np.median(errors), errors.mean())

    def fitted_attributes(self) -> tuple[Attribute, ...]:
        """With their margins. It warns of any measure that was not learned."""
        attributes, rows = self.card.attributes, self.stem.data.validation
        if not self.values.shape[1]:
            return attributes
        copies = math.ceil(_TURNED / len(rows)) if any(a.turning for a in attributes) else 1
        served, fitted = self.serve(rows.repeat(copies), varied=True), []
        for a, truths in zip(attributes, served.truths.T, strict=True):
            errors, sureness = errors_and_sureness(a, served.poses, truths)
            known = spread(truths[~np.isnan(truths)], _COMPARED)
            if errors.mean() > _GUESSING * (guessing := a.distance(known[:, None], known).mean(axis=0).min()):
                log.warning(
                    "warning: %r is hardly better than guessing: its mean error is %.3g, and a constant's is %.3g. %s",
                    *(a.name, errors.mean(), guessing, _likely_cause(a)),
                )
            fitted.append(with_margins(a, errors, sureness))
        return tuple(fitted)

    def compare_errors(self, network: Trainable, card: ClassifierCard) -> None:
        """With the model of `--keep-classes`. Kept classes keep their indices, so its answers are comparable."""
        data, both = self.stem.data, (replace(self, network=network, card=card), self)
        for name, members in (*data.splits.items(), ("rehearsed", data.generated[data.targets[data.generated] >= 0])):
            if len(indices := spread(members, _COMPARED)):
                errors = (100 * each.serve(indices).scores.outcome().error for each in both)
                log.info("error on %d %s images: %.1f%% before, %.1f%% after", len(indices), name, *errors)


def _likely_cause(attribute: Attribute) -> str:
    if attribute.turning:
        other = "add --anticlockwise" if attribute.turning == "clockwise" else "leave --anticlockwise out"
        return (
            f"If a column gives it, check its direction (if it rises the other way, {other}), and that "
            f"{attribute.period:g} is a full turn. Else the things may look alike at several angles, or not be upright"
        )
    wraps = "its period" if attribute.period else f"whether it wraps, as in --measure {attribute.name}:360"
    return f"Check that each value is in its image's row, {wraps}, and that it shows at this --size"
