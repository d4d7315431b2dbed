"""Start a classifier from another one's weights."""

import torch

from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.kinds.classifier.card import ClassifierCard
from capsnet.model.kinds.classifier.training.stem import Trainable
from capsnet.model.options import POSE_DIM

# The tensors whose second axis runs over the classes, and how many of its entries each class has.
_BY_CLASS = {"classes.W": 1, "decoder.layers.1.weight": POSE_DIM}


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
