"""Settle the classes, and hold out validation images."""

import hashlib
from collections.abc import Iterable

import numpy as np

from capsnet.model.arrays import Integers
from capsnet.model.data.dataset import Catalogue, targets_of
from capsnet.model.data.samples import Sample, Split, in_natural_order
from capsnet.model.data.truth import counted
from capsnet.model.errors import CapsnetError
from capsnet.model.images.preprocess import Prepared

DIGEST_BYTES = 16
BLANK = bytes(DIGEST_BYTES)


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
