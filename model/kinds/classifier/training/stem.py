"""What a classifier's trainer needs to know about its kind of stem."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from capsnet.model.arrays import Floats
from capsnet.model.data.dataset import Catalogue
from capsnet.model.data.samples import Sample
from capsnet.model.kinds.classifier.network import CapsuleNetwork
from capsnet.model.kinds.classifier.pretrained import CapsuleHead
from capsnet.model.kinds.classifier.training.negatives import Negatives
from capsnet.model.nn.graphs import Network
from capsnet.model.options import Augmentation, Method

Trainable = CapsuleNetwork | CapsuleHead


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
