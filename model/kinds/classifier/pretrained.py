"""Capsules on a pretrained stem. Axes: B images, P cells, C features, R references."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.errors import CapsnetError
from capsnet.model.kinds.classifier.architecture import PretrainedArchitecture, Weighting
from capsnet.model.kinds.classifier.backbone import FrozenBackbone
from capsnet.model.kinds.classifier.card import ClassifierCard
from capsnet.model.kinds.classifier.graphs import ClassifierNetwork, Trace
from capsnet.model.nn.capsules import SharedCapsules
from capsnet.model.nn.routing import squash
from capsnet.model.options import INPUT_DIM

_FEATURE_DROPOUT = 0.4
_GAIN = 0.6  # keeps the input capsules short at first, where the squash tells strong cells from weak ones
_USUAL_WEIGHT: dict[Weighting, float] = {"even": 1, "photo": 0.75, "attention": 0.24}  # a cell's mean, on a 4:3 photo


class CapsuleHead(ClassifierNetwork):
    """The layers that train. They take the backbone's features [B, 1 + P, C + 1]."""

    decoder: None = None
    opset = 20  # in which a backbone's GELU is one node

    def __init__(self, architecture: PretrainedArchitecture) -> None:
        super().__init__()
        self.architecture = a = architecture
        self.primary = nn.Linear(a.features, a.types * INPUT_DIM)
        gain = 1 / _USUAL_WEIGHT[a.backbone.weighting]
        self.classes = SharedCapsules(a.cells**2, a.types, a.classes, a.iterations, a.softmax_over, gain)

    def forward(self, features: Tensor, iterations: int | None = None) -> Trace:
        cells, weights = features[:, 1:, :-1], features[:, 1:, -1:]
        if self.training:  # the same features sit out in every cell, or the sum over cells would hide their loss
            cells = cells * F.dropout(torch.ones_like(cells[:, :1]), _FEATURE_DROPOUT)
        u = squash(_GAIN * self.primary(cells).float().unflatten(2, (-1, INPUT_DIM)))
        u = (weights[..., None] * u).flatten(1, 2)  # [B, I, 8]. A reply's contributions come from this weighted u
        return Trace(**vars(self.classes(u, iterations)), input_poses=u, conv_layers=[])


class References(nn.Module):
    """What a model remembers of some of its training images."""

    summaries: Tensor  # [R, C]
    cells: Tensor  # [R, C]: the weighted mean cell, from which `--keep-classes` rehearses a class that has no images
    targets: Tensor  # [R]

    def __init__(self, summaries: Tensor, cells: Tensor, targets: Tensor) -> None:
        super().__init__()
        self.register_buffer("summaries", summaries)
        self.register_buffer("cells", cells)
        self.register_buffer("targets", targets)

    @classmethod
    def empty(cls, a: PretrainedArchitecture) -> Self:
        summaries, cells = (torch.zeros(a.references, a.features) for _ in range(2))
        return cls(summaries, cells, torch.zeros(a.references, dtype=torch.int64))

    @staticmethod
    def condensed(features: Tensor) -> Tensor:
        """[B, 2, C]: the images' rows of `summaries` and `cells`."""
        cells, weights = features[:, 1:, :-1], features[:, 1:, -1:]
        return torch.stack([features[:, 0, :-1], (weights * cells).sum(dim=1) / weights.sum(dim=1)], dim=1)

    def expanded(self, a: PretrainedArchitecture) -> Iterator[Tensor]:
        """The features of each reference, as an image whose cells are all alike."""
        for summary, cell in zip(self.summaries, self.cells, strict=True):
            yield F.pad(torch.stack([summary, *[cell] * a.cells**2]), (0, 1), value=_USUAL_WEIGHT[a.backbone.weighting])

    def forward(self, features: Tensor) -> Tensor:
        """Cosines [B, R] between summaries, which the backbone gives with a mean square of 1."""
        return features[:, 0, :-1] @ self.summaries.T / self.summaries.shape[1]


class PretrainedNetwork(CapsuleHead):
    """The whole network, which takes images [B, 3, H, W] in [0, 1]."""

    def __init__(self, architecture: PretrainedArchitecture, stem: FrozenBackbone, references: References) -> None:
        super().__init__(architecture)
        self.stem = stem
        self.references = references

    def forward(self, images: Tensor, iterations: int | None = None) -> Trace:
        features = self.stem(images)
        return replace(super().forward(features, iterations), familiarity=self.references(features).amax(dim=1))


def load_pretrained(checkpoint: Checkpoint) -> PretrainedNetwork:
    a = checkpoint.card_of(ClassifierCard).architecture
    assert isinstance(a, PretrainedArchitecture)
    network = PretrainedNetwork(a, FrozenBackbone.without_weights(a.backbone), References.empty(a))
    try:
        return network.with_weights(checkpoint)
    except RuntimeError:
        version = a.backbone.config.get("transformers_version")
        raise CapsnetError(
            f"this transformers lays out the stem of {checkpoint.name!r} in another way: install transformers "
            f"{version}, which trained it. The onnx engine needs none"
        ) from None
