"""The finder: a convolutional stem, and one layer of convolutional capsules whose lengths are the maps.

Axes as in `capsules`, and J counts the classes and then the background.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from capsnet.model.checkpoint.card import Graph
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.kinds.finder.card import WINDOW, FinderArchitecture, FinderCard
from capsnet.model.nn.capsules import CapsuleMap, ConvCapsules, PrimaryCapsules
from capsnet.model.nn.graphs import TOLERANCE, Network, Outputs
from capsnet.model.options import POSE_DIM

_SHORTER_VOTES = 0.3  # scales the initial `W`, since nearly every cell is empty


class FinderStem(nn.Module):
    """Goes down to a stride of 16 for the context, and adds that back in at a stride of 8."""

    def __init__(self, a: FinderArchitecture) -> None:
        super().__init__()
        half, quarter, fine, coarse = a.widths
        self.down = nn.Sequential(
            _block(a.channels, half, 2), _block(half, quarter, 2), _block(quarter, quarter), _block(quarter, fine, 2)
        )
        self.fine, self.coarse = _block(fine, fine), _block(fine, coarse, 2)
        self.context = nn.Sequential(_block(coarse, coarse), _block(coarse, coarse))
        self.up, self.mix = _block(coarse, fine, window=1), _block(fine, fine)

    def forward(self, images: Tensor) -> Tensor:
        fine = self.down(2 * images - 1)  # so that a convolution's padding is the grey that surrounds a picture
        fine = fine + self.fine(fine)
        coarse = self.coarse(fine)
        coarse = coarse + self.context(coarse)
        features: Tensor = self.mix(fine + F.interpolate(self.up(coarse), fine.shape[2:]))
        return features


class FinderNetwork(Network):
    """Takes images [B, C, H, W] in [0, 1], whose sides are multiples of 16."""

    def __init__(self, architecture: FinderArchitecture) -> None:
        super().__init__()
        self.architecture = a = architecture
        self.stem = FinderStem(a)
        self.primary = PrimaryCapsules(a.widths[2], a.types, 1)
        self.classes = ConvCapsules(
            a.types,
            a.classes + 1,
            WINDOW,
            padding=WINDOW // 2,
            parent_dim=POSE_DIM,
            iterations=a.iterations,
            softmax_over=a.softmax_over,
        )
        self.classes.W.data *= _SHORTER_VOTES

    def forward(self, images: Tensor) -> CapsuleMap:
        """Routes every cell. Serving and training route only those that `glance` picks."""
        capsules: CapsuleMap = self.classes(self.primary(self.stem(images)))
        return capsules

    def glance(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The primary capsules [B, rows, columns, types, D], and each class's odds [B, rows, columns, classes].

        The first iteration's couplings are all equal, so its sums are a plain convolution. A capsule's odds,
        length / (1 - length), are |s|². Routing can make s up to J times as long, and these odds count on √J.
        """
        u, W = self.primary(self.stem(images)), self.classes.W[:, :-1]
        filters = W.unflatten(0, self.architecture.input_grid).permute(3, 5, 2, 4, 0, 1).flatten(2, 3).flatten(0, 1)
        with torch.autocast(u.device.type, enabled=False):
            sums = F.conv2d(u.flatten(3).permute(0, 3, 1, 2), filters, padding=WINDOW // 2).permute(0, 2, 3, 1)
        shared_among = self.classes.W.shape[1] if self.architecture.softmax_over == "parents" else len(W) ** 2
        return u, sums.unflatten(3, (-1, POSE_DIM)).square().sum(dim=4) / shared_among

    def outputs(self, graph: Graph, batch: Tensor) -> Outputs:
        if graph == "route":
            routed = self.classes.route_windows(batch)
            return {"poses": routed.poses, "couplings": routed.couplings}
        u, odds = self.glance(batch)
        return {"input_poses": u, "lengths": odds / (1 + odds)}

    def export_check(self, graph: Graph, examples: Tensor) -> tuple[Tensor, float]:
        windows = self.classes.windows(self.glance(examples)[0]).flatten(0, 2)
        return windows if graph == "route" else examples, TOLERANCE


def load_network(checkpoint: Checkpoint) -> FinderNetwork:
    return FinderNetwork(checkpoint.card_of(FinderCard).architecture).with_weights(checkpoint)


def _block(inputs: int, outputs: int, stride: int = 1, window: int = 3) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, window, stride, window // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs, momentum=0.03), nn.ReLU(inplace=True))
