"""Class capsules whose matrices all cells of a grid share.

Axes: B images, P cells, K capsule types, I = P * K inputs, J parents, D input dimensions, E pose dimensions.
"""

import torch
from torch import Tensor, nn

from capsnet.model.checkpoint.architecture import INPUT_DIM, POSE_DIM, check_routing
from capsnet.model.nn.routing import Iterations, iterate
from capsnet.model.options import SoftmaxAxis


class SharedCapsules(nn.Module):
    """Routes every input capsule to every parent, through the matrices `W` [K, J, D, E] of the input's type.

    A few dozen images of a class cannot teach a matrix for each place that the object may be in.
    """

    def __init__(
        self, cells: int, types: int, parents: int, iterations: int, softmax_over: SoftmaxAxis, gain: float = 1
    ) -> None:
        """`gain` makes `W` start larger, for inputs that are shorter."""
        super().__init__()
        check_routing(iterations, softmax_over)
        self.iterations = iterations
        self.softmax_over = softmax_over
        self.dropout = 0.0
        # The first couplings are 1 / J or 1 / I. This makes s start as long for any grid, classes and axis.
        self.initial_scale = 0.6 * gain * (parents / (cells * types) if softmax_over == "parents" else 1)
        self.W = nn.Parameter(self.initial_scale * torch.randn(types, parents, INPUT_DIM, POSE_DIM))

    def forward(self, u: Tensor, iterations: int | None = None) -> Iterations:
        """Route `u` [B, I, D], in the precision of `W` even under autocast."""
        u = u.to(self.W.dtype)
        if self.training and self.dropout:
            u = u * nn.functional.dropout(torch.ones_like(u[..., :1]), self.dropout)
        with torch.autocast(u.device.type, enabled=False):
            return iterate(_SharedVotes(u, self.W), iterations or self.iterations, self.softmax_over)


class _SharedVotes:
    """The votes are never formed: the inputs of one type are summed first, and then meet their matrix once."""

    axes = "BIJ"

    def __init__(self, u: Tensor, W: Tensor) -> None:
        self.u: Tensor = u.unflatten(1, (-1, len(W))).transpose(1, 2)  # [B, K, P, D]
        self.W = W.transpose(0, 1).flatten(1, 2)  # [J, K * D, E]

    def zero_logits(self) -> Tensor:
        images, types, cells, _ = self.u.shape
        return self.u.new_zeros(images, cells * types, len(self.W))

    def weighted_sum(self, c: Tensor) -> Tensor:
        sums: Tensor = c.unflatten(1, (-1, self.u.shape[1])).permute(0, 2, 3, 1) @ self.u  # [B, K, J, D]
        return (sums.permute(2, 0, 1, 3).flatten(2) @ self.W).transpose(0, 1)

    def agreement(self, v: Tensor) -> Tensor:
        Wv: Tensor = (v.transpose(0, 1) @ self.W.mT).unflatten(2, (self.u.shape[1], -1))  # [J, B, K, D]
        return (self.u @ Wv.permute(1, 2, 3, 0)).transpose(1, 2).flatten(1, 2)
