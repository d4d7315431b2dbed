"""Muon (Keller Jordan and others) for a network's filters, and AdamW for the rest."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

WEIGHT_DECAY = 0.05
MOMENTUM = 0.9
# The odd polynomial that Muon iterates, which drives every singular value towards 1.
_POLYNOMIAL, _ROUNDS = (3.4445, -4.7750, 2.0315), 4


class Muon(torch.optim.AdamW):
    """Steps each of the `filters` along its orthogonalised momentum.

    A group's `lr_scale` multiplies the schedule's learning rate. What is in none of `groups` has a scale of 1.
    """

    def __init__(
        self, network: nn.Module, filters: Sequence[Tensor], groups: list[dict[str, Any]], filters_scale: float = 1
    ) -> None:
        groups = [*groups, {"params": filters, "lr_scale": filters_scale}]
        special = {id(p) for group in groups for p in group["params"]}
        rest = {"params": [p for p in network.parameters() if id(p) not in special], "lr_scale": 1}
        super().__init__([rest, *groups], betas=(0.9, 0.99), weight_decay=0, fused=True)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        group = self.param_groups[-1]
        for weight in (weight for weight in group["params"] if weight.grad is not None):
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 1 - MOMENTUM)
            update = _orthogonalised(weight.grad.lerp(momentum, MOMENTUM).flatten(1))
            # Scaled to the usual size of AdamW's steps, so that both can share a learning rate.
            size = 0.2 * max(update.shape) ** 0.5
            weight.mul_(1 - group["lr"] * WEIGHT_DECAY).sub_(update.view(weight.shape), alpha=group["lr"] * size)
            weight.grad = None  # so that AdamW passes it over
        super().step()


def _orthogonalised(matrix: Tensor) -> Tensor:
    a, b, c = _POLYNOMIAL
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
