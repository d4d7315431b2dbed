"""The reader: convolutional capsules along a strip. Axes as in `capsules`, and P positions."""

import math

import torch
from torch import Tensor, nn

from capsnet.model.checkpoint.card import Graph
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.kinds.reader.card import ReaderArchitecture, ReaderCard
from capsnet.model.nn.capsules import CapsuleMap, ConvCapsules
from capsnet.model.nn.graphs import Network, Outputs
from capsnet.model.nn.routing import squash
from capsnet.model.options import INPUT_DIM, POSE_DIM

INITIAL_SHARPNESS = 10.0
# Scales the initial `W`. With so few inputs and the usual scale, one character wins every coupling from the start.
_SHORTER_VOTES = 0.3
_MOMENTUM = 0.02  # of the running statistics, low enough to average over batches of many widths


class ReaderNetwork(Network):
    """Convolutional in width, so a strip may be of any length."""

    def __init__(self, architecture: ReaderArchitecture) -> None:
        super().__init__()
        self.architecture = a = architecture
        self.stem = nn.Sequential()
        channels, rows = 1, a.height
        for layer in a.stem:
            stride = layer.row_stride, layer.column_stride
            self.stem += _block(nn.Conv2d(channels, layer.outputs, layer.kernel, stride, layer.kernel // 2, bias=False))
            channels, rows = layer.outputs, math.ceil(rows / layer.row_stride)
        self.stem += _block(nn.Conv2d(channels, a.features, (rows, 1), bias=False))
        self.context = nn.ModuleList(
            _block(nn.Conv2d(a.features, a.features, (1, 3), padding=(0, step), dilation=(1, step), bias=False))
            for step in a.context
        )
        self.primary = nn.Conv2d(a.features, a.types * INPUT_DIM, 1)
        self.classes = ConvCapsules(
            a.types,
            a.classes,
            (1, a.window),
            padding=(0, a.window // 2),
            parent_dim=POSE_DIM,
            iterations=a.iterations,
            softmax_over=a.softmax_over,
        )
        self.classes.W.data *= _SHORTER_VOTES
        self.log_sharpness = nn.Parameter(torch.tensor([math.log(INITIAL_SHARPNESS)]))

    @property
    def sharpness(self) -> Tensor:
        """The k of `softmax(k * lengths)`, which gives CTC its probabilities."""
        return self.log_sharpness.exp()

    def forward(self, strips: Tensor) -> CapsuleMap:
        """From `strips` [B, 1, H, W] in [0, 1], ink light, to a map of one row and P = ceil(W / stride) columns."""
        features = self.stem(strips)  # [B, C, 1, P]
        for layer in self.context:
            features = features + layer(features)
        cells = self.primary(features).permute(0, 2, 3, 1).to(self.primary.weight.dtype)
        characters: CapsuleMap = self.classes(squash(cells.unflatten(3, (-1, INPUT_DIM))))
        return characters

    def outputs(self, graph: Graph, batch: Tensor) -> Outputs:
        poses, couplings = self(batch)
        return {"poses": poses.squeeze(1), "couplings": couplings}


def load_network(checkpoint: Checkpoint) -> ReaderNetwork:
    return ReaderNetwork(checkpoint.card_of(ReaderCard).architecture).with_weights(checkpoint)


def _block(conv: nn.Conv2d) -> nn.Sequential:
    return nn.Sequential(conv, nn.BatchNorm2d(conv.out_channels, momentum=_MOMENTUM), nn.ReLU(inplace=True))
