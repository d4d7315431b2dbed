"""What training a finder minimises. Axes: B crops, P cells, K routed cells of all crops, J classes."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from capsnet.model.kinds.finder.card import DIRECTION, DIRECTION_WEIGHT, LENGTH
from capsnet.model.kinds.finder.network import FinderNetwork

_ROUTED = 0.2  # of a batch's cells: those closest to things, and the others that look most like things at a glance
# Weights, beside that of the routed capsules' presence.
_GLANCE, _BACKGROUND, _CLASS, _POSE = 0.5, 0.05, 1.0, 4.0
_BACKWARDS = 1.0  # of how far a direction points the wrong way, which shortens it where head and tail look alike


class FinderObjective(nn.Module):
    def __init__(self, network: FinderNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor, closeness: Tensor, owners: Tensor, wanted: Tensor) -> Tensor:
        """`images` [B, H, W, C] are bytes. `closeness` [B, P, J] is 1 where a class is present, and fades from there.

        `owners` [B, P] are the classes of the things that cells are near, or -1. `wanted` [B, P, 7] are the first
        dimensions of those things' unit poses, or NaN.
        """
        closeness, owners, wanted = (each.flatten(0, 1) for each in (closeness, owners, wanted))
        u, odds = self.network.glance(images.permute(0, 3, 1, 2) / 255)
        logits = (odds.flatten(0, 2) + 1e-6).log()
        loss = _GLANCE * _focal(logits, closeness).sum()
        present = (closeness == 1).sum().clamp(min=len(images))

        own = closeness.gather(1, owners.clamp(min=0)[:, None])[:, 0] * (owners >= 0)
        cells = (own + logits.detach().amax(dim=1).sigmoid()).topk(round(_ROUTED * len(own))).indices
        closeness, owners, wanted, own = closeness[cells], owners[cells].clamp(min=0), wanted[cells], own[cells]
        routed = self.network.classes.route_windows(self.network.classes.windows(u).flatten(0, 2)[cells])
        logits = routed.lengths.logit(1e-6)  # [K, J + 1]
        loss = loss + _focal(logits[:, :-1], closeness).sum()
        loss = loss + _BACKGROUND * F.binary_cross_entropy_with_logits(
            logits[:, -1], 1 - closeness.amax(dim=1), reduction="sum"
        )

        poses = routed.poses.gather(1, owners[:, None, None].expand(-1, 1, routed.poses.shape[2]))[:, 0]
        named = F.normalize(poses, dim=1, eps=1e-3)[:, : LENGTH + 1]
        misses = torch.where(wanted.isnan(), 0, named - wanted.nan_to_num())
        turn = torch.linalg.vector_norm(misses[:, DIRECTION], dim=1)
        backwards = (-(named * wanted.nan_to_num())[:, DIRECTION].sum(dim=1) / DIRECTION_WEIGHT).relu()
        pose = misses[:, : DIRECTION.start].abs().sum(dim=1) + misses[:, LENGTH].abs() + turn + _BACKWARDS * backwards
        wrong_class = F.cross_entropy(logits[:, :-1], owners, reduction="none")
        total: Tensor = (loss + (own * (_POSE * pose + _CLASS * wrong_class)).sum() / 2) / present
        return total


def _focal(logits: Tensor, closeness: Tensor) -> Tensor:
    """The cross-entropy of lengths, without the many easy cells. Close to a thing, a long capsule costs little."""
    lengths = logits.sigmoid()
    absent = (1 - closeness) ** 4 * lengths.square() * F.softplus(logits)
    return torch.where(closeness == 1, (1 - lengths) * F.softplus(-logits), 2 * absent)
