"""A classifier with its images, as the training loop sees them."""

import hashlib
import logging
import math
from typing import Self

import numpy as np
import torch
from torch import Tensor

from capsnet.model.arrays import Integers
from capsnet.model.checkpoint.card import Material, Provenance
from capsnet.model.checkpoint.classifier import ClassifierCard, oldest_format
from capsnet.model.data.dataset import NO_CLASS, Catalogue, Dataset
from capsnet.model.data.listing import list_sources
from capsnet.model.data.samples import Sample
from capsnet.model.data.summary import SPLITS_FILE, splits_table
from capsnet.model.training.classifier import corrections, defaults, measuring
from capsnet.model.training.classifier.ahead import AugmentedBatches
from capsnet.model.training.classifier.attributes import name_attributes
from capsnet.model.training.classifier.learned_stem import LearnedStem
from capsnet.model.training.classifier.objective import Objective
from capsnet.model.training.classifier.optimizer import make_optimizer
from capsnet.model.training.classifier.pretrained_stem import PretrainedStem
from capsnet.model.training.classifier.schedule import Schedule, choose_penalties, choose_schedule
from capsnet.model.training.classifier.stem import Stem
from capsnet.model.training.classifier.transfer import copy_weights
from capsnet.model.training.inputs import RunInputs
from capsnet.model.training.trainer import Assessment

log = logging.getLogger(__name__)


class ClassifierTrainer:
    warm_up = 0.15

    @classmethod
    def load(cls, inputs: RunInputs, samples: list[Sample] | None = None) -> Self:
        """`samples` stand in for the recipe's sources."""
        recipe, start = inputs.recipe, inputs.start_card
        defaults.check_options(recipe, start)
        stem = PretrainedStem(inputs) if defaults.choose_preset(recipe, start) == "pretrained" else LearnedStem(inputs)
        stem.load(samples or list_sources(recipe.sources, recipe.encoding))
        return cls(inputs, stem)

    def __init__(self, inputs: RunInputs, stem: Stem) -> None:
        self._inputs, recipe, start, hardware = inputs, inputs.recipe, inputs.start, inputs.hardware
        self.stem = stem
        self.data, self.network = data, network = self.stem.data, self.stem.network
        a = network.architecture
        self._schedule = schedule = choose_schedule(recipe, len(data.train), a.preset)
        hardware.check_batch_size(schedule.batch_size)

        if start:
            copy_weights(start, network, data.labels)
        if recipe.keep_classes:
            corrections.warn_of_unrehearsed_classes(data)
            self.stem.hold_still()
        hardware.place(network)
        named = defaults.choose_naming(recipe, inputs.start_card) and not data.several
        self._attributes = name_attributes(a.size) if named else ()
        penalties = choose_penalties(a.preset, a.softmax_over)
        self.objective = Objective(network, penalties, self._attributes).to(hardware.device)
        self.optimizer = make_optimizer(network)
        self.epochs, self.learning_rate = schedule.epochs, schedule.learning_rate
        self._targets = torch.from_numpy(data.all_targets).to(self.stem.device)
        self._parts = hardware.tensor(data.parts) if isinstance(data, Dataset) and data.parts is not None else None
        self._begin_epoch(0)
        self.steps = len(self._batches)
        self.digest = _digest(data) + self.stem.origin
        self.material = Material(
            training_images=len(data.train),
            validation_images=len(data.validation),
            test_images=len(data.test),
            generated_images=len(data.generated),
            fonts=self.stem.fonts,
        )
        log.info(
            "training the %s preset on images of %dx%dx%d; %s; on %s",
            *(a.preset, a.size, a.size, a.channels, self.stem.variety, hardware),
        )

    def batch(self, step: int) -> tuple[Tensor, ...]:
        hardware, (epoch, row) = self._inputs.hardware, divmod(step, self.steps)
        if epoch != self._epoch:
            self._begin_epoch(epoch)
        self.network.classes.dropout = self._dropout(done=(step + 0.5) / (self.steps * self.epochs))
        if self._inputs.recipe.keep_classes:
            self.stem.hold_still()
        images, targets = self._images[row], self._targets[self._batches[row]].to(hardware.device)
        if self._parts is None:
            return images, targets
        pictures = images.unflatten(1, (-1, self._parts.shape[2]))
        return pictures[:, 0], targets, pictures[:, 1:]

    def validation_error(self) -> float:
        return measuring.scores(self.stem, self.data.validation).outcome().error

    def assess(self, training: Provenance) -> Assessment:
        stem, data, a = self.stem, self.data, self.network.architecture
        validation = measuring.scores(stem, data.validation)
        if self._inputs.recipe.keep_classes:
            corrections.compare_errors(stem, self._inputs.hardware)
        completed = stem.complete()
        calibration = measuring.calibration(validation, completed.familiar, self._inputs)
        outcome = validation.outcome(calibration.present)
        card = ClassifierCard(
            format=oldest_format(a, stem.method, calibration),
            architecture=a,
            labels=data.labels,
            preprocess=stem.method,
            calibration=calibration,
            attributes=self._attributes,
            training=training,
            validation_error=outcome.error,
            test_error=measuring.scores(stem, data.test).outcome(calibration.present).error if len(data.test) else None,
            files={},
        )
        reports = {SPLITS_FILE: splits_table(data)}
        return Assessment(card, outcome.confusion, completed.examples, network=completed.network, reports=reports)

    def _begin_epoch(self, epoch: int) -> None:
        hardware, stem = self._inputs.hardware, self.stem
        batches = epoch_batches(self.data, self._schedule, epoch)[:, hardware.rank :: hardware.processes]
        self._epoch, self._batches = epoch, torch.from_numpy(batches).to(stem.device)
        seed = [self._schedule.seed, epoch, hardware.rank]
        self._images = AugmentedBatches(self._take, self._batches, stem.augmentation, seed)

    def _take(self, indices: Tensor) -> Tensor:
        """Separate pictures ride along as more channels, so that they are moved as their images are."""
        images = self.stem.take(indices)
        return images if self._parts is None else torch.cat([images, self._parts[indices].flatten(1, 2) / 255], dim=1)

    def _dropout(self, done: float) -> float:
        """With softmax over parents, dropping inputs shortens the class capsules.

        Serving drops none, so dropout then fades out, in four steps, over the last fifth of the run.
        """
        fades = self.network.architecture.softmax_over == "parents"
        return self._schedule.dropout * (min(1, int(20 * (1 - done)) / 4) if fades else 1)


def epoch_batches(data: Catalogue, schedule: Schedule, epoch: int) -> Integers:
    """[steps, batch size] image indices. A class a hundredth the size of the largest is shown ten times."""
    random = np.random.default_rng([schedule.seed, epoch])
    counts, targets = data.count(data.train), data.all_targets[data.train]
    rarest = np.where(targets == NO_CLASS, counts.max(), counts[targets]).min(axis=1)
    real = data.train.repeat(np.sqrt(counts.max() / rarest).round().astype(int))
    generated = random.permutation(data.generated)[: int(len(real) * schedule.generated_per_real)]
    order = random.permutation(np.concatenate([real, generated]))
    return np.resize(order, (math.ceil(len(order) / schedule.batch_size), schedule.batch_size))


def _digest(data: Catalogue) -> str:
    """It covers the labels and the split. A newer image library may change the pixels, and must still resume."""
    return hashlib.sha256(
        repr((data.labels, data.all_targets[data.train].ravel().tolist(), len(data.validation))).encode()
    ).hexdigest()
