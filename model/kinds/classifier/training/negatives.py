"""The pictures of no class that every learned stem is shown, so that it learns what is not its thing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import nn

from capsnet.model.arrays import Floats, Pixels, Raster
from capsnet.model.images.decode import open_image
from capsnet.model.images.preprocess import prepare
from capsnet.model.options import Method
from capsnet.model.training.generated.negatives import draw_negatives

_MISTAKEN = 0.35  # a negative to which the earlier model gives this length is a hard one,
_HARD_REPEATS = 12  # and is shown this many times as often
_BATCH = 256


@dataclass(frozen=True)
class Negatives:
    """At the network's input size."""

    train: Pixels  # [N, C, size, size]
    held_out: Pixels  # on which the thresholds are fitted

    @classmethod
    def generate(
        cls, count: int, photos: Sequence[Raster], method: Method, size: int, channels: int, seed: int
    ) -> Self:
        held, pictures = draw_negatives(count, photos, seed, strokes=method != "digit")
        images = np.array([prepare(open_image(one), method, size, channels).pixels for one in pictures], np.uint8)
        return cls(images[held:], images[:held])

    def to_show(self, earlier: nn.Module | None) -> Pixels:
        """`train`, in which those that the `earlier` network takes for one of its classes are repeated."""
        if earlier is None:
            return self.train
        return self.train.repeat(np.where(longest(earlier, self.train) > _MISTAKEN, _HARD_REPEATS, 1), axis=0)


@torch.no_grad()
def longest(network: nn.Module, images: Pixels) -> Floats:
    """The length of each image's longest capsule. The network is left in evaluation mode."""
    device = next(network.eval().parameters()).device
    batches = (batch.to(device) / 255 for batch in torch.from_numpy(images).split(_BATCH))
    return torch.cat([network(batch).lengths.amax(dim=1) for batch in batches]).cpu().numpy()
