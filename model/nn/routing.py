"""Squash and dynamic routing, as the paper writes them. `fast_routing` computes the same for the layers.

Axes: B images, T iterations, I inputs, J parents, E pose dimensions.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from capsnet.model.errors import CapsnetError
from capsnet.model.options import SoftmaxAxis, check_routing


@dataclass(frozen=True)
class Iterations:
    """`lengths` comes from `poses`, and `poses` from the last `couplings`, so each of them has a gradient."""

    lengths: Tensor  # [B, J]: the probability that each parent is present
    poses: Tensor  # [B, J, E]: the parent capsules
    iteration_poses: Tensor  # [B, T, J, E]: each iteration's v
    couplings: Tensor  # [B, T, I, J]: each iteration's c


@dataclass(frozen=True)
class WorkedIterations(Iterations):
    """With the values in between, which a layer does not keep."""

    logits: Tensor  # [B, T, I, J]: the b that each iteration began with
    sums: Tensor  # [B, T, J, E]: each iteration's s


def route(votes: Tensor, iterations: int = 3, softmax_over: SoftmaxAxis = "parents") -> WorkedIterations:
    """Route `votes` [B, I, J, E] by agreement. Gradients flow through every iteration."""
    _check(votes, iterations, softmax_over)
    axis = -1 if softmax_over == "parents" else -2
    b, logits = torch.zeros_like(votes[..., 0]), []
    for _ in range(iterations):
        logits.append(b)
        c = b.softmax(axis)  # [B, I, J]
        s = torch.einsum("bij,bije->bje", c, votes)
        v = squash(s)
        b = b + torch.einsum("bije,bje->bij", votes, v)
    # Once more for all iterations together, so that autograd can differentiate v by the very b, c and s returned.
    b = torch.stack(logits, dim=1)
    c = b.softmax(axis)
    s = torch.einsum("btij,bije->btje", c, votes)
    return WorkedIterations(**vars(ending_in(squash(s), c)), logits=b, sums=s)


def squash(s: Tensor) -> Tensor:
    """Shrink each vector along the last axis to length |s|^2 / (1 + |s|^2), keeping its direction."""
    # The equation divides by |s|. Cancelling that against |s|^2 avoids a division by zero, with no epsilon.
    length = length_of(s)
    return s * (length / (1 + length * length)).unsqueeze(-1)


def length_of(capsules: Tensor) -> Tensor:
    length: Tensor = torch.linalg.vector_norm(capsules, dim=-1)
    return length


def ending_in(iteration_poses: Tensor, couplings: Tensor) -> Iterations:
    """The result of routing, whose parents are the last of `iteration_poses`."""
    poses = iteration_poses[:, -1]
    return Iterations(length_of(poses), poses, iteration_poses, couplings)


def _check(votes: Tensor, iterations: int, softmax_over: SoftmaxAxis) -> None:
    check_routing(iterations, softmax_over)
    if votes.ndim != 4:
        raise CapsnetError(
            f"votes must be [B, I, J, E], for images, inputs, parents and pose dimensions, not {list(votes.shape)}"
        )
    if not votes.is_floating_point():
        raise CapsnetError(f"votes must be floating point, not {votes.dtype}: write 1.0 for 1")
