"""The whole network: stem, primary capsules, any convolutional capsules, class capsules, and the decoder."""

import math
import os
from typing import Self

from torch import Tensor, nn

from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.errors import CapsnetError
from capsnet.model.kinds.classifier.architecture import Architecture
from capsnet.model.kinds.classifier.card import ClassifierCard
from capsnet.model.kinds.classifier.graphs import ClassifierNetwork, Trace
from capsnet.model.kinds.classifier.pretrained import PretrainedNetwork, load_pretrained
from capsnet.model.nn.capsules import ConvCapsules, DenseCapsules, PrimaryCapsules
from capsnet.model.options import POSE_DIM, Method, Preset, SoftmaxAxis


class CapsuleNetwork(ClassifierNetwork):
    """Build one with `from_preset`, or load one with `from_checkpoint`."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = a = architecture
        self.labels = tuple(map(str, range(a.classes)))
        self.preprocess: Method = "resize"  # what the service does to an upload before this network sees it
        self.stem = nn.Sequential()
        channels = a.channels
        for w in a.stem:
            self.stem.append(nn.Conv2d(channels, w.outputs, w.kernel, w.stride, w.padding, bias=not a.batch_norm))
            if a.batch_norm:
                self.stem.append(nn.BatchNorm2d(w.outputs))
            self.stem.append(nn.ReLU(inplace=True))
            channels = w.outputs
        self.primary = PrimaryCapsules(
            channels, a.primary.outputs, a.primary.kernel, stride=a.primary.stride, padding=a.primary.padding
        )
        self.conv_capsules = nn.ModuleList(
            ConvCapsules(
                types,
                w.outputs,
                w.kernel,
                stride=w.stride,
                iterations=a.iterations,
                softmax_over=a.softmax_over,
            )
            for (_, _, types), w in zip(a.grids, a.conv_capsules, strict=False)
        )
        self.classes = DenseCapsules(
            math.prod(a.input_grid), a.classes, iterations=a.iterations, softmax_over=a.softmax_over
        )
        self.decoder: Decoder | None = Decoder(a.classes, (a.channels, a.size, a.size)) if a.decoder else None

    @classmethod
    def from_preset(
        cls,
        preset: Preset = "compact",
        *,
        size: int = 28,
        channels: int = 1,
        classes: int = 10,
        softmax_over: SoftmaxAxis = "parents",
        iterations: int = 3,
        decoder: bool = True,
        capsule_types: int | None = None,
    ) -> Self:
        architecture = Architecture.from_preset(preset, size, channels, classes, softmax_over, iterations, decoder)
        return cls(architecture.with_types(capsule_types))

    @classmethod
    def from_checkpoint(cls, checkpoint: str | os.PathLike[str] | Checkpoint = "digits") -> Self:
        """A folder or a shipped model's name. The network comes in evaluation mode."""
        if not isinstance(checkpoint, Checkpoint):
            checkpoint = Checkpoint.open(checkpoint)
        card = checkpoint.card_of(ClassifierCard)
        if not isinstance(card.architecture, Architecture):
            raise CapsnetError(f"the model {checkpoint.name!r} has a pretrained stem: run it with `Predictor`")
        network = cls(card.architecture)
        network.labels, network.preprocess = card.labels, card.preprocess
        return network.with_weights(checkpoint)

    def forward(self, images: Tensor, iterations: int | None = None) -> Trace:
        """`images` are [B, C, H, W] in [0, 1]. `iterations` overrides the class layer's number."""
        self.architecture.check_images(images.shape)
        u = self.primary(self.stem(images))  # [B, rows, columns, types, 8]
        conv_layers = []
        for layer in self.conv_capsules:
            conv_layers.append(layer(u))
            u = conv_layers[-1].poses
        u = u.flatten(1, 3)  # [B, I, 8]
        return Trace(**vars(self.classes(u, iterations)), input_poses=u, conv_layers=conv_layers)


class Decoder(nn.Module):
    """Class capsules [B, J, 16], all but one zeroed, to images [B, C, H, W] in [0, 1]. `shape` is C, H, W."""

    def __init__(self, classes: int, shape: tuple[int, int, int], *, pose_dim: int = POSE_DIM) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Flatten(),
            nn.Linear(classes * pose_dim, 512),
            nn.ReLU(),
            nn.Linear(512, 1024),
            nn.ReLU(),
            nn.Linear(1024, math.prod(shape)),
            nn.Sigmoid(),
            nn.Unflatten(1, shape),
        )

    def forward(self, masked_poses: Tensor) -> Tensor:
        images: Tensor = self.layers(masked_poses)
        return images


def load_network(checkpoint: Checkpoint) -> CapsuleNetwork | PretrainedNetwork:
    a = checkpoint.card_of(ClassifierCard).architecture
    return CapsuleNetwork.from_checkpoint(checkpoint) if isinstance(a, Architecture) else load_pretrained(checkpoint)
