"""What a classifier's trainer needs of its kind of stem, and the steps that both kinds begin with."""

import logging
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from capsnet.model.arrays import Floats, Integers
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.data.dataset import Catalogue
from capsnet.model.data.samples import Sample
from capsnet.model.data.summary import announce
from capsnet.model.data.text import listed
from capsnet.model.kinds.classifier.card import ClassifierCard
from capsnet.model.kinds.classifier.network import CapsuleNetwork
from capsnet.model.kinds.classifier.pretrained import CapsuleHead
from capsnet.model.kinds.classifier.training.defaults import check_for_data
from capsnet.model.kinds.classifier.training.negatives import Negatives
from capsnet.model.nn.graphs import Network
from capsnet.model.options import POSE_DIM, Augmentation, Method
from capsnet.model.training.trainer import RunInputs

log = logging.getLogger(__name__)

Trainable = CapsuleNetwork | CapsuleHead

# The tensors whose second axis runs over the classes, and how many of its entries each class has.
_BY_CLASS = {"classes.W": 1, "decoder.layers.1.weight": POSE_DIM}


@dataclass(frozen=True)
class Completed:
    """A network from images to capsules, ready to export."""

    network: Network
    examples: Floats  # a batch of real images
    familiar: float | None = None  # the threshold, if the network can tell what is unfamiliar


class Stem(Protocol):
    """The run's images, and how they reach the layers that train."""

    method: Method
    augmentation: Augmentation
    variety: str  # how the training images are varied, for the log
    device: torch.device  # where `take` wants its indices
    fonts: tuple[str, ...]

    @property
    def negatives(self) -> Negatives | None:
        """A backbone's features tell what is unfamiliar without them."""

    @property
    def data(self) -> Catalogue: ...

    @property
    def network(self) -> Trainable:
        """The layers that train, with random weights."""

    def load(self, samples: list[Sample]) -> None:
        """Read the images and build `network`. This comes before all else, and may download and write files."""

    def take(self, indices: Tensor) -> Tensor:
        """The inputs of `network` for these images, on the run's device."""

    def hold_still(self) -> None:
        """Keep the stem as it is in the next step."""

    def earlier_network(self) -> Trainable:
        """The layers of the `--init` checkpoint that correspond to `network`."""

    def complete(self) -> Completed: ...


def spread(indices: Integers, most: int) -> Integers:
    """All of them, or `most` at even steps."""
    return indices if len(indices) <= most else indices[np.arange(most) * len(indices) // most]


def introduce(data: Catalogue, inputs: RunInputs[ClassifierCard]) -> None:
    announce(data)
    check_for_data(inputs.recipe, data, inputs.start_card)
    if not inputs.start:
        return
    known, name = inputs.start.card.labels, inputs.start.name
    if added := [label for label in data.labels if label not in known]:
        log.info("classes that are new to %r: %s", name, listed(added))
    if dropped := [label for label in known if label not in data.labels]:
        log.warning(
            "warning: the new model will not know these classes of %r, because the data has no images of them: %s. "
            "Add --keep-classes to keep them",
            *(name, listed(dropped)),
        )


def warn_of_unrehearsed_classes(data: Catalogue) -> None:
    counts = data.count(data.train) + data.count(data.generated)
    if unseen := [label for label, count in zip(data.labels, counts, strict=True) if not count]:
        log.warning(
            "warning: nothing in this run shows or measures the kept classes %s, so they may get worse. "
            "To be safe, give the model's earlier data as another source",
            listed(unseen),
        )


def copy_weights(start: Checkpoint, network: Trainable, labels: tuple[str, ...]) -> None:
    """Copy every tensor that still fits. A class keeps its matrices if `start` knows its label.

    Matrices that were learned for the other softmax axis have another scale, and are not copied.
    """
    old, new = start.tensors(), network.state_dict()
    same_axis = start.card_of(ClassifierCard).architecture.softmax_over == network.architecture.softmax_over
    for name in old.keys() & new.keys():
        source = torch.tensor(old[name])
        if name.endswith(".W") and not same_axis:
            continue
        if (width := _BY_CLASS.get(name)) and len(source) == len(new[name]):
            for label in set(labels) & set(start.card.labels):
                learned = source.narrow(1, start.card.labels.index(label) * width, width)
                new[name].narrow(1, labels.index(label) * width, width).copy_(learned)
        elif source.shape == new[name].shape:
            new[name].copy_(source)
