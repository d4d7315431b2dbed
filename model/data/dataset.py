"""Labelled images, divided into splits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from capsnet.model.arrays import Integers, Pixels
from capsnet.model.data.samples import Sample, Split

NO_CLASS = -1


@dataclass(frozen=True, kw_only=True)
class Catalogue:
    """The splits are indices, so that no image is held twice. Generated images follow the samples."""

    samples: list[Sample]  # those that could be read
    digests: list[bytes]  # of each sample's pixels as the network sees them
    all_targets: Integers  # [N, K]: each image's indices into `labels`, padded with NO_CLASS
    labels: tuple[str, ...]
    train: Integers
    validation: Integers
    test: Integers
    generated: Integers
    uncounted: dict[Split, Integers]  # held out too, but of no use for measuring: see `truth.counted`

    @property
    def targets(self) -> Integers:
        """[N]: each image's first, which is usually its only one."""
        return self.all_targets[:, 0]

    @property
    def several(self) -> bool:
        """Whether any image has several labels."""
        return bool(self.all_targets.shape[1] > 1)

    def count(self, indices: Integers) -> Integers:
        """[J]: how many of these images show each class."""
        shown = self.all_targets[indices]
        return np.bincount(shown[shown != NO_CLASS], minlength=len(self.labels))

    @property
    def splits(self) -> dict[Split, Integers]:
        return {"train": self.train, "validation": self.validation, "test": self.test}

    def with_targets(self, targets: Integers) -> Self:
        """With these as the targets of more generated images."""
        added = len(self.targets) + np.arange(len(targets))
        padded = np.pad(targets[:, None], ((0, 0), (0, self.all_targets.shape[1] - 1)), constant_values=NO_CLASS)
        return replace(
            self, all_targets=np.vstack([self.all_targets, padded]), generated=np.append(self.generated, added)
        )


@dataclass(frozen=True, kw_only=True)
class Dataset(Catalogue):
    """With the images in memory, at the network's input size."""

    images: Pixels  # [N, C, size, size]
    parts: Pixels | None = None  # [N, K, C, size, size]: each target's separate picture, if the data has them

    def with_generated(self, images: Pixels, targets: Integers) -> Self:
        return replace(self.with_targets(targets), images=np.concatenate([self.images, images]))


def targets_of(samples: Sequence[Sample], labels: tuple[str, ...]) -> Integers:
    """[N, K], as `Catalogue.all_targets` has them."""
    index = {label: j for j, label in enumerate(labels)}
    most = 1 + max(len(sample.more_labels) for sample in samples)
    return np.array([([index[label] for label in sample.labels] + [NO_CLASS] * most)[:most] for sample in samples])
