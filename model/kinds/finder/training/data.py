"""From label files to the scenes that a run trains on, validates on and is tested on."""

import hashlib
import logging
import os
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from tqdm import tqdm

from capsnet.model.data.dataset import hold_out
from capsnet.model.data.samples import Sample, Split
from capsnet.model.data.seen import splits_csv
from capsnet.model.data.text import printable
from capsnet.model.data.truth import counted
from capsnet.model.errors import CapsnetError
from capsnet.model.kinds.finder.card import FinderArchitecture, Framing
from capsnet.model.kinds.finder.labels import Labelled, Picture
from capsnet.model.kinds.finder.training.scenes import Scene, Shapes, Shelf, choose_framing, load_scene

log = logging.getLogger(__name__)

_VALIDATED, _MOST_VALIDATED = 0.12, 200  # of the training pictures, where the data holds out none


@dataclass(frozen=True)
class Scenes:
    labels: tuple[str, ...]
    framing: Framing
    directed: bool
    train: list[Scene]
    validation: list[Scene]
    test: list[Scene]

    def table(self) -> bytes:
        """Every picture with its split."""
        samples = [_sample(scene.picture) for scene in (*self.train, *self.validation, *self.test)]
        return splits_csv(("path", "split"), [(one, (os.path.realpath(one.path), one.split)) for one in samples])


def load_scenes(labelled: Labelled, a: FinderArchitecture, thing_size: float | None) -> Scenes:
    pictures = _with_splits(labelled.pictures)
    shapes = [Shapes.of(picture, thing_size) for picture in pictures]
    trained = [picture.split == "train" for picture in pictures]
    framing = choose_framing([*compress(pictures, trained)], [*compress(shapes, trained)], thing_size)
    splits: dict[Split | None, list[Scene]] = {"train": [], "validation": [], "test": []}
    shelf = Shelf()
    for picture, each in zip(tqdm(pictures, desc="reading", disable=None), shapes, strict=True):
        scales = framing.scales(a.size, max(picture.size))
        splits[picture.split].append(load_scene(picture, each, scales, a.channels, shelf))
    _announce(labelled.classes, splits)
    seen = {_digest(scene) for scene in splits["train"] if len(scene.shapes.classes)}

    def measuring(split: Split) -> list[Scene]:
        held = splits[split]
        copies = [_digest(scene) in seen for scene in held]
        return [*compress(held, counted(split, [_sample(scene.picture) for scene in held], copies))]

    directed = any(np.isfinite(scene.shapes.arrows).any() for scene in splits["train"])
    return Scenes(labelled.classes, framing, directed, splits["train"], measuring("validation"), measuring("test"))


def _with_splits(pictures: list[Picture]) -> list[Picture]:
    """Without a validation split, the same pictures are held out in every run: never a class's only one."""
    pictures = [replace(picture, split=picture.split or "train") for picture in pictures]
    train = np.flatnonzero([picture.split == "train" for picture in pictures])
    if not len(classes := np.concatenate([np.arange(0), *(np.unique(pictures[k].classes) for k in train)])):
        raise CapsnetError("none of the training pictures has a labelled thing")
    if any(picture.split == "validation" and len(picture.classes) for picture in pictures):
        return pictures
    showing = np.bincount(classes)  # the pictures that show each class
    rarest = np.array([min(pictures[k].classes, key=showing.__getitem__, default=-1) for k in train])
    # Classes that few pictures show are taken together, or each would take a picture to validate on.
    groups = np.where(np.bincount(rarest + 1)[rarest + 1] * _VALIDATED < 1, len(showing), rarest)
    free = (rarest >= 0) & (showing[rarest] > 1) | (rarest < 0) & (groups < 0)
    held: list[int] = [*hold_out(train[free], groups[free], _VALIDATED, _MOST_VALIDATED)[1]] if free.any() else []
    taught = {j for k in np.setdiff1d(train, held) for j in pictures[k].classes}
    held = [k for k in held if taught.issuperset(pictures[k].classes)]
    if not any(len(pictures[k].classes) for k in held):  # each group had a single picture
        held += [*train[free & (rarest >= 0)][:1]]
    if not any(len(pictures[k].classes) for k in held):
        raise CapsnetError("a finder needs a picture to validate on: label at least two pictures of the same things")
    return [replace(picture, split="validation") if k in held else picture for k, picture in enumerate(pictures)]


def _announce(labels: tuple[str, ...], splits: dict[Split | None, list[Scene]]) -> None:
    counts = [
        np.bincount(np.concatenate([np.arange(0), *(scene.shapes.classes for scene in scenes)]), minlength=len(labels))
        for scenes in splits.values()
    ]
    rows = [(*splits, "class"), *zip(*counts, map(printable, labels), strict=True)]
    rows.append((*map(len, splits.values()), "pictures"))
    log.info("\n".join("{:>7} {:>10} {:>7}  {}".format(*row) for row in rows))
    if missing := [label for label, count in zip(labels, counts[0], strict=True) if not count]:
        log.warning("warning: no training picture shows %s, so it cannot be learned", ", ".join(map(repr, missing)))


def _sample(picture: Picture) -> Sample:
    return Sample(picture.path, "", picture.split or "train", checked=picture.checked)


def _digest(scene: Scene) -> bytes:
    return hashlib.blake2b(scene.pyramid.pixels.tobytes()).digest()
