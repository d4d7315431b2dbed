"""A classifier's answers to its own data, while it is in training."""

import logging

import numpy as np
import torch

from capsnet.model.arrays import Integers
from capsnet.model.checkpoint.classifier import ClassifierCard
from capsnet.model.evaluation.scores import Scores
from capsnet.model.images.preprocess import Prepared
from capsnet.model.results import Capsules
from capsnet.model.tasks.classify import ClassifyQuery
from capsnet.model.training.classifier.familiarity import spread
from capsnet.model.training.classifier.stem import Stem, Trainable
from capsnet.model.training.validation import live_model

log = logging.getLogger(__name__)

_COMPARED = 2000  # the most images of a split


def served(stem: Stem, network: Trainable, card: ClassifierCard, indices: Integers) -> list[Capsules]:
    """What `/v1/capsules` would answer. A frozen backbone's features stand in for its images."""
    task, results = ClassifyQuery("capsules").task(live_model(network, card)), []
    for batch in torch.from_numpy(indices).to(stem.device).split(task.model.engine.batch_size):
        results += task.infer([Prepared(pixels, (0, 0, 1, 1)) for pixels in stem.take(batch).cpu().numpy()])
    return [result for result in results if isinstance(result, Capsules)]


def scores_of(results: list[Capsules], targets: Integers) -> Scores:
    return Scores(np.stack([result.probabilities for result in results]), targets)


def compare_errors(stem: Stem, before: tuple[Trainable, ClassifierCard], after: ClassifierCard) -> None:
    """For `--keep-classes`. Kept classes keep their indices, so the earlier network's answers are comparable."""
    data = stem.data
    for name, members in (*data.splits.items(), ("rehearsed", data.generated[data.targets[data.generated] >= 0])):
        if len(indices := spread(members, _COMPARED)):
            results = (served(stem, *model, indices) for model in (before, (stem.network, after)))
            errors = (100 * scores_of(each, data.all_targets[indices]).outcome().error for each in results)
            log.info("error on %d %s images: %.1f%% before, %.1f%% after", len(indices), name, *errors)
