"""A classifier's batches: which images each step shows, and their augmentation."""

from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch

from capsnet.model.arrays import Floats, Integers
from capsnet.model.checkpoint.attributes import Attribute
from capsnet.model.data.dataset import NO_CLASS, Catalogue, Dataset
from capsnet.model.training.classifier.augmentation import augment, scramble
from capsnet.model.training.classifier.hyperparameters import Hyperparameters
from capsnet.model.training.classifier.naming import turned
from capsnet.model.training.classifier.stem import Stem
from capsnet.model.training.inputs import RunInputs
from capsnet.model.training.loader import BatchGroups, seed_torch
from capsnet.model.training.schedule import Schedule

# A GPU augments this many pixel values at once, with no more kernel launches than one batch would take. They are
# 32 MB, and some ten times that meanwhile. A CPU is fastest on a single batch, which fits its cache.
_GPU_VALUES = 1 << 23
# One image in this many is scrambled and has no class, so that a model that measures learns when it cannot.
_FOREIGN_EVERY = 16

Batch = dict[str, Any]  # the arguments of `Objective`, as tensors or as arrays


class ClassifierBatches(BatchGroups[Batch]):
    def __init__(
        self,
        stem: Stem,
        schedule: Schedule,
        chosen: Hyperparameters,
        inputs: RunInputs,
        measures: tuple[Attribute, ...],
        values: Floats,
    ) -> None:
        """`values` [N, M] are those of the `measures`."""
        self._measures, self._values = measures, values
        data, a, on_gpu = stem.data, stem.network.architecture, stem.device.type == "cuda"
        self._stem, self._schedule, self._hardware, self._seed = stem, schedule, inputs.hardware, inputs.recipe.seed
        self._order = lru_cache(1)(partial(epoch_order, data, chosen, self._seed))
        self._parts = data.parts if isinstance(data, Dataset) else None
        self.size = max(1, _GPU_VALUES // (schedule.batch_size * a.channels * a.size**2)) if on_gpu else 1
        self.parallel = self._hardware.device.type == "cpu" and isinstance(data, Dataset)

    def __getitem__(self, group: int) -> list[Batch]:
        stem, hardware = self._stem, self._hardware
        seed_torch(self._seed, group, hardware.rank, 1)
        steps = range(group * self.size, min((group + 1) * self.size, self._schedule.total))
        rows = np.concatenate([self._rows(step) for step in steps])
        images = stem.take(torch.from_numpy(rows).to(stem.device))
        columns = {"targets": hardware.tensor(stem.data.all_targets[rows])}
        if self._measures:
            images, columns["values"] = turned(self._measures, images, hardware.tensor(self._values[rows]))
        if self._measures and isinstance(stem.data, Dataset):  # a backbone's features tell what is unfamiliar
            foreign = slice(_FOREIGN_EVERY - 1, None, _FOREIGN_EVERY)
            if len(images[foreign]):
                images[foreign], columns["targets"][foreign] = scramble(images[foreign]), NO_CLASS
        if self._parts is None:
            columns["images"] = augment(images, stem.augmentation)
        else:  # separate pictures ride along as more channels, so that they are moved as their images are
            together = torch.cat([images, hardware.tensor(self._parts[rows]).flatten(1, 2) / 255], dim=1)
            pictures = augment(together, stem.augmentation).unflatten(1, (-1, images.shape[1]))
            columns |= {"images": pictures[:, 0], "parts": pictures[:, 1:]}
        by_step = {name: column.unflatten(0, (len(steps), -1)) for name, column in columns.items()}
        return [
            {name: c[k].numpy() if self.parallel else c[k] for name, c in by_step.items()} for k in range(len(steps))
        ]

    def _rows(self, step: int) -> Integers:
        """This process's share of a batch. An epoch's last batch is filled up from its first."""
        (epoch, place), size = divmod(step, self._schedule.steps), self._schedule.batch_size
        places = np.arange(place * size + self._hardware.rank, (place + 1) * size, self._hardware.processes)
        return self._order(epoch).take(places, mode="wrap")


def epoch_order(data: Catalogue, chosen: Hyperparameters, seed: int, epoch: int) -> Integers:
    """The images that an epoch shows. A class a hundredth the size of the largest is shown ten times."""
    random = np.random.default_rng([seed, epoch])
    counts, targets = data.count(data.train), data.all_targets[data.train]
    rarest = np.where(targets == NO_CLASS, counts.max(), counts[targets]).min(axis=1)
    real = data.train.repeat(np.sqrt(counts.max() / rarest).round().astype(int))
    generated = random.permutation(data.generated)[: int(len(real) * chosen.generated_per_real)]
    shown = np.concatenate([real, generated])
    return random.permutation(shown.repeat(max(1, round(chosen.least_in_epoch / len(shown)))))
