"""A classifier's batches: which images each step shows, and their augmentation."""

import math
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from capsnet.model.arrays import Floats, Integers
from capsnet.model.checkpoint.attributes import Attribute
from capsnet.model.data.dataset import NO_CLASS, Catalogue, Dataset
from capsnet.model.kinds.classifier.card import ClassifierCard
from capsnet.model.kinds.classifier.training.augmentation import augment, obscure, spoil
from capsnet.model.kinds.classifier.training.hyperparameters import Hyperparameters
from capsnet.model.kinds.classifier.training.measures import turned
from capsnet.model.kinds.classifier.training.stem import Stem
from capsnet.model.training.loader import BatchGroups, seed_torch
from capsnet.model.training.trainer import RunInputs, Schedule

# A GPU augments this many pixel values at once, with no more kernel launches than one batch would take. They are
# 32 MB, and some ten times that meanwhile. A CPU is fastest on a single batch, which fits its cache.
_GPU_VALUES = 1 << 23
# The negatives that join a batch, for each of its own images. A model that measures gets more, of which a share are
# its own pictures, spoiled.
_NEGATIVES, _NEGATIVES_TO_MEASURE, _SPOILED = 0.125, 0.25, 0.3

Batch = dict[str, Any]  # the arguments of `Objective`, as tensors or as arrays


class ClassifierBatches(BatchGroups[Batch]):
    def __init__(
        self,
        stem: Stem,
        schedule: Schedule,
        chosen: Hyperparameters,
        inputs: RunInputs[ClassifierCard],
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
        self._negatives: Tensor | None = None
        self._fine_tuning = bool(inputs.start)
        # A plain measure may be a size or a place, which nothing may hide or move.
        self._only_angles = bool(measures) and all(a.period for a in measures) and stem.augmentation != "none"

    def load(self, first: int, total: int) -> Iterator[Batch]:
        if (negatives := self._stem.negatives) and self._negatives is None:
            earlier = self._stem.earlier_network().to(self._stem.device) if self._fine_tuning else None
            self._negatives = self._hardware.tensor(negatives.to_show(earlier))
        return super().load(first, total)

    def __getitem__(self, group: int) -> list[Batch]:
        stem, hardware = self._stem, self._hardware
        seed_torch(self._seed, group, hardware.rank, 1)
        steps = range(group * self.size, min((group + 1) * self.size, self._schedule.total))
        rows = np.stack([self._rows(step) for step in steps])
        images = stem.take(torch.from_numpy(rows.ravel()).to(stem.device)).unflatten(0, rows.shape)
        if self._negatives is not None:
            images = torch.cat([images, self._negatives_for(images, self._negatives)], dim=1)

        def column(of_all: NDArray[Any], for_negatives: float) -> Tensor:
            padding = [(0, 0), (0, images.shape[1] - rows.shape[1]), *[(0, 0)] * (of_all.ndim - 1)]
            return hardware.tensor(np.pad(of_all[rows], padding, constant_values=for_negatives)).flatten(0, 1)

        columns = {"targets": column(stem.data.all_targets, NO_CLASS), "images": images.flatten(0, 1)}
        if self._measures:
            columns["images"], columns["values"] = turned(
                self._measures, columns["images"], column(self._values, np.nan)
            )
        if self._only_angles and self._negatives is not None:
            columns["images"] = obscure(columns["images"])
        if self._parts is None:
            columns["images"] = augment(columns["images"], stem.augmentation)
        else:  # separate pictures ride along as more channels, so that they are moved as their images are
            together = torch.cat([columns["images"], column(self._parts, 0).flatten(1, 2) / 255], dim=1)
            pictures = augment(together, stem.augmentation).unflatten(1, (-1, images.shape[2]))
            columns |= {"images": pictures[:, 0], "parts": pictures[:, 1:]}
        by_step = {name: values.unflatten(0, (len(steps), -1)) for name, values in columns.items()}
        return [
            {name: c[k].numpy() if self.parallel else c[k] for name, c in by_step.items()} for k in range(len(steps))
        ]

    def _negatives_for(self, images: Tensor, pool: Tensor) -> Tensor:
        """Both are [steps, images, C, H, W]."""
        steps, count = (
            len(images),
            math.ceil(images.shape[1] * (_NEGATIVES_TO_MEASURE if self._measures else _NEGATIVES)),
        )
        negatives = pool[torch.randint(len(pool), (steps, count), device=pool.device)] / 255
        if spoiled := int(count * _SPOILED + 0.5) * bool(self._measures):
            own = spoil(images[:, :spoiled].flatten(0, 1), off_centre=self._only_angles)
            negatives[:, :spoiled] = own.unflatten(0, (steps, spoiled))
        return negatives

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
