"""A reader's optimizer: Muon (Keller Jordan and others) for the filters, and AdamW for the rest."""

from typing import Any

import torch
from torch import Tensor

from capsnet.model.kinds.reader.network import ReaderNetwork

WEIGHT_DECAY = 0.05
MOMENTUM = 0.9
# The odd polynomial that Muon iterates, which drives every singular value towards 1.
_POLYNOMIAL, _ROUNDS = (3.4445, -4.7750, 2.0315), 4


class ReaderOptimizer(torch.optim.AdamW):
    """Steps each inner filter along its orthogonalised momentum."""

    def __init__(self, network: ReaderNetwork) -> None:
        filters = [p for part in (network.stem[1:], network.context) for p in part.parameters() if p.ndim > 1]
        special = {id(p) for p in (*filters, network.classes.W)}
        groups: list[dict[str, Any]] = [
            {"params": [p for p in network.parameters() if id(p) not in special], "lr_scale": 1},
            {"params": [network.classes.W], "lr_scale": 4},
            {"params": filters, "lr_scale": 1},
        ]
        super().__init__(groups, betas=(0.9, 0.99), weight_decay=0, fused=True)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        group = self.param_groups[-1]
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 1 - MOMENTUM)
            update = _orthogonalised(weight.grad.lerp(momentum, MOMENTUM).flatten(1))
            # Scaled to the usual size of AdamW's steps, so that both can share a learning rate.
            size = 0.2 * max(update.shape) ** 0.5
            weight.mul_(1 - group["lr"] * WEIGHT_DECAY).sub_(update.view(weight.shape), alpha=group["lr"] * size)
            weight.grad = None  # so that AdamW passes it over
        super().step()


def _orthogonalised(matrix: Tensor) -> Tensor:
    """`matrix` must be no taller than it is wide."""
    a, b, c = _POLYNOMIAL
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
