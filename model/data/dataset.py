"""Labelled images, with their classes settled and validation images held out."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from capsnet.model.arrays import Integers, Pixels
from capsnet.model.data.samples import Sample, Split, in_natural_order
from capsnet.model.data.truth import counted
from capsnet.model.errors import CapsnetError
from capsnet.model.images.preprocess import Prepared

NO_CLASS = -1

DIGEST_BYTES = 16
BLANK = bytes(DIGEST_BYTES)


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


def catalogue(images: Iterable[tuple[Sample, Prepared]], kept_labels: tuple[str, ...] = ()) -> Catalogue:
    """It keeps no pixels. `kept_labels` come first, and need no images."""
    samples, digests = [], []
    for sample, prepared in images:
        samples.append(sample)
        digests.append(digest_of(prepared))
    found = in_natural_order(label for sample in samples if sample.split == "train" for label in sample.labels)
    labels = tuple(dict.fromkeys(kept_labels + found))
    if not found:
        raise CapsnetError("training needs readable images with labels, and found none")
    if unknown := {label for sample in samples for label in sample.labels} - set(labels):
        raise CapsnetError(f"the class {min(unknown)!r} has test or validation images but no training images")
    targets = targets_of(samples, labels)
    splits = np.array([sample.split for sample in samples])
    train, validation, test = (np.flatnonzero(splits == name) for name in ("train", "validation", "test"))
    if not len(validation):
        # Images with values are held out apart from those without, so that a few labelled ones validate too.
        known = np.array([any(value is not None for value in samples[row].values.values()) for row in train])
        validation = np.sort(hold_out(train, 2 * targets[train, 0] + known, share=0.1, most=5000)[1])
    if not len(validation):
        raise CapsnetError("each class has one image, which leaves none to validate on: add more")
    train = np.setdiff1d(train, validation)
    trained_on = {digests[row] for row in train} - {BLANK}

    def measuring(split: Split, rows: Integers) -> Integers:
        return rows[counted(split, [samples[row] for row in rows], [digests[row] in trained_on for row in rows])]

    held: dict[Split, Integers] = {"validation": validation, "test": test}
    kept = {split: measuring(split, rows) for split, rows in held.items()}
    return Catalogue(
        samples=samples,
        digests=digests,
        all_targets=targets,
        labels=labels,
        train=train,
        validation=kept["validation"],
        test=kept["test"],
        generated=np.arange(0),
        uncounted={split: np.setdiff1d(rows, kept[split]) for split, rows in held.items()},
    )


def digest_of(prepared: Prepared) -> bytes:
    return BLANK if prepared.blank else hashlib.blake2b(prepared.pixels.tobytes(), digest_size=DIGEST_BYTES).digest()


def hold_out(rows: Integers, classes: Integers, share: float, most: int) -> tuple[Integers, Integers]:
    """The rows to train on, and that share of each class to validate on, about `most` in all at most.

    They are the same for every seed, so that runs can be compared.
    """
    share, random, kept, held = min(share, most / len(rows)), np.random.default_rng(0), [], []
    for j in np.unique(classes):
        members = random.permutation(rows[classes == j])
        count = min(max(1, round(share * len(members))), len(members) - 1)
        kept.append(members[count:])
        held.append(members[:count])
    return np.concatenate(kept), np.concatenate(held)
