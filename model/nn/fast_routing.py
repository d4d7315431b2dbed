"""What `route` computes, in the layouts that run fastest. The tests hold each of them to `route`.

Routing takes only two products of the votes: their weighted sum, and their agreement with the parents. Each layout
computes those two in its own way, and `route_fast` is the loop around them.

Axes: B images, T iterations, I inputs, J parents, D input dimensions, E pose dimensions.
"""

from typing import Any, Protocol

import torch
from torch import Tensor

from capsnet.model.nn.routing import Iterations, ending_in, squash
from capsnet.model.options import SoftmaxAxis, check_routing


class Votes(Protocol):
    axes: str
    """The order of B, I and J in logits and couplings: whichever makes the products fastest."""

    def zero_logits(self) -> Tensor: ...

    def weighted_sum(self, c: Tensor) -> Tensor:
        """s_j = sum_i c_ij vote_ij, as [B, J, E]."""

    def uniform_sum(self, c: Tensor) -> Tensor:
        """`weighted_sum` for the first iteration, whose couplings are all equal."""
        return self.weighted_sum(c)

    def agreement(self, v: Tensor) -> Tensor:
        """v_j . vote_ij, for `v` [B, J, E]."""


def route_fast(votes: Votes, iterations: int, softmax_over: SoftmaxAxis, positions: int | None = None) -> Iterations:
    """With `positions`, B counts that many windows of each image, and the couplings are as `by_position` has them."""
    check_routing(iterations, softmax_over)
    axis = votes.axes.index("J" if softmax_over == "parents" else "I")

    def parents() -> Tensor:
        return squash(votes.uniform_sum(c[0]) if len(c) == 1 else votes.weighted_sum(c[-1]))

    b = votes.zero_logits()
    c, v = [b.softmax(axis)], []
    for _ in range(iterations - 1):
        v.append(parents())
        b = b + votes.agreement(v[-1])
        c.append(b.softmax(axis))
    couplings = by_position(_in_order(torch.stack(c), f"T{votes.axes}", "BTIJ"), positions)
    if couplings.requires_grad:  # the last c is read back from what the caller gets, so that this has a gradient
        flat = couplings if positions is None else couplings.transpose(1, 2).flatten(0, 1)
        c[-1] = _in_order(flat, "BTIJ", f"T{votes.axes}")[-1]
    return ending_in(torch.stack([*v, parents()], dim=1), couplings)


def by_position(couplings: Tensor, positions: int | None) -> Tensor:
    """[B * positions, T, I, J] as [B, T, positions, I, J]."""
    return couplings if positions is None else couplings.unflatten(0, (-1, positions)).transpose(1, 2)


def _in_order(tensor: Tensor, axes: str, wanted: str) -> Tensor:
    return tensor.permute([axes.index(name) for name in wanted])


class FormedVotes(Votes):
    """Votes held in memory: the faster way to infer a few images."""

    axes = "BJI"

    def __init__(self, votes: Tensor) -> None:
        self.votes = votes.transpose(1, 2).contiguous()  # [B, J, I, E]

    def zero_logits(self) -> Tensor:
        return self.votes.new_zeros(self.votes.shape[:3])

    def weighted_sum(self, c: Tensor) -> Tensor:
        return (c.unsqueeze(2) @ self.votes).squeeze(2)

    def agreement(self, v: Tensor) -> Tensor:
        return (v.unsqueeze(2) @ self.votes.mT).squeeze(2)


class SharedVotes(Votes):
    """Votes of P cells of K types, through `W` [K, J, D, E]. A type's inputs are summed first, and meet W once."""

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


class FactoredVotes(Votes):
    """Votes left as u and W: the faster way to train, since no [B, I, J, E] tensor or gradient exists.

    s_j is one product of W_j with (c_ij u_i), and the agreement is u_i . (W_ij v_j).
    """

    axes = "JIB"

    def __init__(self, u: Tensor, W: Tensor) -> None:
        self.u = u.permute(2, 1, 0).contiguous()  # [D, I, B]
        self.W = W.permute(1, 2, 0, 3).flatten(1, 2).contiguous()  # [J, D * I, E]

    def zero_logits(self) -> Tensor:
        return self.u.new_zeros(len(self.W), *self.u.shape[1:])

    def weighted_sum(self, c: Tensor) -> Tensor:
        product = _weighted_sum if _is_fused(c) else _WeightedSum.apply
        s: Tensor = product(c, self.u, self.W)  # [J, E, B]
        return s.permute(2, 0, 1)

    def uniform_sum(self, c: Tensor) -> Tensor:
        s = self.W.mT.flatten(0, 1) @ self.u.flatten(0, 1)  # [J * E, B]: one product serves all parents
        return c[0, 0, 0] * torch.unflatten(s.T, 1, (len(self.W), -1))

    def agreement(self, v: Tensor) -> Tensor:
        product = _agreement if _is_fused(v) else _Agreement.apply
        agreement: Tensor = product(v.permute(1, 2, 0).contiguous(), self.u, self.W)
        return agreement


def _is_fused(tensor: Tensor) -> bool:
    """Whether all parents at once are faster than one at a time."""
    return tensor.is_cuda or torch.compiler.is_compiling()


def _weighted_sum(c: Tensor, u: Tensor, W: Tensor) -> Tensor:
    """For all parents, or without the J axis for one."""
    return W.mT @ (c.unsqueeze(-3) * u).flatten(-3, -2)


def _agreement(v: Tensor, u: Tensor, W: Tensor) -> Tensor:
    return torch.sum((W @ v).unflatten(-2, u.shape[:2]) * u, dim=-3)


# On a CPU the two products are taken one parent at a time, so that their [D, I, B] intermediates stay in
# the cache. The backward passes compute those intermediates again rather than store them. Both products are
# derivatives of one sum, that of c_ij u_i W_ij v_j, so each backward pass resembles the other's forward pass.


class _Product(torch.autograd.Function):
    """Linear in each of its three inputs. Nothing is changed in place, so `torch.func` can transform every pass."""

    generate_vmap_rule = True

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs)
        ctx.save_for_forward(*inputs)

    @classmethod
    def jvp(cls, ctx: Any, dx: Tensor, du: Tensor, dW: Tensor) -> Tensor:
        x, u, W = ctx.saved_tensors
        change: Tensor = cls.forward(dx, u, W) + cls.forward(x, du, W) + cls.forward(x, u, dW)
        return change


class _WeightedSum(_Product):
    @staticmethod
    def forward(c: Tensor, u: Tensor, W: Tensor) -> Tensor:
        return torch.stack([_weighted_sum(c_j, u, W_j) for c_j, W_j in zip(c, W, strict=True)])

    @staticmethod
    def backward(ctx: Any, ds: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        c, u, W = ctx.saved_tensors
        dc, du, dW = [], torch.zeros_like(u), []
        for j, ds_j in enumerate(ds.contiguous()):
            dcu = (W[j] @ ds_j).view_as(u)
            du = du.addcmul(dcu, c[j])
            if ctx.needs_input_grad[0]:
                dc.append((dcu * u).sum(0))
            dW.append((c[j] * u).flatten(0, 1) @ ds_j.T.contiguous())
        return torch.stack(dc) if dc else None, du, torch.stack(dW)


class _Agreement(_Product):
    @staticmethod
    def forward(v: Tensor, u: Tensor, W: Tensor) -> Tensor:
        return torch.stack([_agreement(v_j, u, W_j) for v_j, W_j in zip(v, W, strict=True)])

    @staticmethod
    def backward(ctx: Any, db: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        v, u, W = ctx.saved_tensors
        dv, du, dW = [], torch.zeros_like(u), []
        for j, db_j in enumerate(db.contiguous()):
            dWv = (db_j * u).flatten(0, 1)
            dv.append(W[j].T @ dWv)
            dW.append(dWv @ v[j].T.contiguous())
            du = du.addcmul((W[j] @ v[j]).view_as(u), db_j)
        return torch.stack(dv), du, torch.stack(dW)
