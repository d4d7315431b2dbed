"""Capsule layers. Axes: B images, T iterations, I inputs, J parents, D input dimensions, E pose dimensions."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from capsnet.model.errors import CapsnetError
from capsnet.model.migration import current_name
from capsnet.model.nn.fast_routing import FactoredVotes, FormedVotes, SharedVotes, by_position, route_fast
from capsnet.model.nn.routing import Iterations, ending_in, length_of, squash
from capsnet.model.options import INPUT_DIM, POSE_DIM, SoftmaxAxis, check_routing

History = Tensor | Sequence[Tensor]  # with the iterations as its second axis, or a tensor for each
Rule = Callable[[Tensor], tuple[History, History] | Iterations]  # from votes to poses and couplings
Sides = int | tuple[int, int]  # rows and columns, or one number for both


class PrimaryCapsules(nn.Module):
    """A convolution whose channels are read as capsules: [B, channels, H, W] to [B, rows, columns, types, dim].

    The result is a tensor, as the next layer takes it, that also has `lengths` [B, rows, columns, types].
    """

    def __init__(
        self, channels: int, types: int, window: int, *, stride: int = 1, padding: int = 0, dim: int = INPUT_DIM
    ) -> None:
        super().__init__()
        self.types = types
        self.conv = nn.Conv2d(channels, types * dim, window, stride, padding)

    def forward(self, features: Tensor) -> Tensor:
        cells = self.conv(features).permute(0, 2, 3, 1).to(self.conv.weight.dtype)
        u = squash(cells.unflatten(3, (self.types, -1)))
        if not torch.compiler.is_compiling():
            vars(u)["lengths"] = length_of(u.clone())  # without the clone, `u` would refer to itself and leak
        return u

    def extra_repr(self) -> str:
        return f"{self.conv.in_channels} channels -> {self.types}x{self.conv.out_channels // self.types} in each cell"


class RoutingLayer(nn.Module):
    """A layer that learns the matrices `W` [I, J, D, E], and routes the votes that they make."""

    def __init__(
        self,
        shape: tuple[int, int, int, int],
        iterations: int,
        softmax_over: SoftmaxAxis,
        routing: Rule | None = None,
        initial_scale: float | None = None,
    ) -> None:
        super().__init__()
        check_routing(iterations, softmax_over)
        self.iterations, self.softmax_over, self.routing = iterations, softmax_over, routing
        # The standard deviation that `W` starts with. Training makes its learning rate proportional to this.
        self.initial_scale = initial_scale or _usual_scale(shape, softmax_over)
        self.W = nn.Parameter(self.initial_scale * torch.randn(shape))

    def extra_repr(self) -> str:
        rule = f"iterations={self.iterations}, softmax_over={self.softmax_over!r}"
        if self.routing is not None:
            rule = f"routing={getattr(self.routing, '__name__', type(self.routing).__name__)}"
        return "{0}x{2} -> {1}x{3}, ".format(*self.W.shape) + rule

    def _route(self, u: Tensor, W: Tensor, iterations: int | None = None, positions: int | None = None) -> Iterations:
        """Route `u` [B, I, D], in the precision of `W` even under autocast. `positions` is as for `route_fast`."""
        if self.routing is not None and iterations is not None:
            raise CapsnetError("the layer has its own routing function, which decides how often it iterates")
        u, iterations = u.to(W.dtype), self.iterations if iterations is None else iterations
        with torch.autocast(u.device.type, enabled=False):
            if self.training and self.routing is None:
                return route_fast(FactoredVotes(u, W), iterations, self.softmax_over, positions)
            votes = u.transpose(0, 1) @ W.transpose(1, 2).flatten(2)  # [I, B, J * E]
            votes = votes.unflatten(2, (W.shape[1], -1)).transpose(0, 1)
            if self.routing is not None:
                return _follow(self.routing, votes, positions)
            return route_fast(FormedVotes(votes), iterations, self.softmax_over, positions)


class DenseCapsules(RoutingLayer):
    """Routes every input capsule to every parent, with a matrix for each pair.

    In training mode, `dropout` is the share of the inputs that sit out each batch; the couplings then
    cover only the others.

    `routing` replaces dynamic routing. It takes the votes [B, I, J, E], and returns each iteration's poses
    [B, T, J, E] and couplings [B, T, I, J].
    """

    def __init__(
        self,
        inputs: int,
        parents: int,
        *,
        input_dim: int = INPUT_DIM,
        parent_dim: int = POSE_DIM,
        iterations: int = 3,
        softmax_over: SoftmaxAxis = "parents",
        dropout: float = 0.0,
        routing: Rule | None = None,
    ) -> None:
        super().__init__((inputs, parents, input_dim, parent_dim), iterations, softmax_over, routing)
        self.dropout = dropout

    @property
    def dropout(self) -> float:
        return self._dropout

    @dropout.setter
    def dropout(self, share: float) -> None:
        # `torch.compile` reads the tensor. It would compile again for each new value of a plain number.
        self._dropout, self._dropout_tensor = share, torch.tensor(float(share), device="cpu")

    def forward(self, u: Tensor, iterations: int | None = None) -> Iterations:
        """Route `u` [B, I, D]."""
        W: Tensor = self.W
        if u.shape[1:] != (len(W), W.shape[2]):
            raise CapsnetError(f"the layer takes capsules [B, {len(W)}, {W.shape[2]}], not {list(u.shape)}")
        if self.training and torch.compiler.is_compiling() and self.softmax_over == "parents":
            u = u * (torch.rand(len(W), 1, device=W.device) >= self._dropout_tensor)  # zeroed, so no shape changes
        elif self.training and self.dropout:
            kept = torch.randperm(len(W), device=W.device)[: math.ceil(len(W) * (1 - self.dropout))]
            u, W = u.index_select(1, kept), W.index_select(0, kept)
        return self._route(u, W, iterations)


class CapsuleMap(NamedTuple):
    poses: Tensor  # [B, rows, columns, J, E]
    couplings: Tensor  # [B, T, rows * columns, I, J]

    @property
    def lengths(self) -> Tensor:
        """[B, rows, columns, J]"""
        return length_of(self.poses)


class ConvCapsules(RoutingLayer):
    """Routes each window of a map of capsules to that position's parents. All positions share the matrices.

    `window`, `stride` and `padding` are as for a convolution. The padding is capsules of length 0.
    """

    def __init__(
        self,
        input_types: int,
        parent_types: int,
        window: Sides,
        *,
        stride: Sides = 1,
        padding: Sides = 0,
        input_dim: int = INPUT_DIM,
        parent_dim: int = INPUT_DIM,
        iterations: int = 3,
        softmax_over: SoftmaxAxis = "parents",
        routing: Rule | None = None,
    ) -> None:
        window = _pair("window", window, least=1)
        shape = math.prod(window) * input_types, parent_types, input_dim, parent_dim
        super().__init__(shape, iterations, softmax_over, routing)
        self.input_types, self.window = input_types, window
        self.stride, self.padding = _pair("stride", stride, least=1), _pair("padding", padding, least=0)
        self.register_load_state_dict_pre_hook(_rename_on_loading)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, window={self.window}, stride={self.stride}, padding={self.padding}"

    def forward(self, u: Tensor) -> CapsuleMap:
        """Route `u` [B, height, width, types, D]."""
        windows = self.windows(u)
        rows, columns = windows.shape[1:3]
        routing = self._route(windows.flatten(0, 2), self.W, positions=rows * columns)
        return CapsuleMap(routing.poses.unflatten(0, (-1, rows, columns)), routing.couplings)

    def route_windows(self, windows: Tensor) -> Iterations:
        """Route only some positions, whose inputs are `windows` [N, I, D]."""
        return self._route(windows, self.W)

    def windows(self, u: Tensor) -> Tensor:
        """Each position's inputs, [B, rows, columns, I, D]. I counts a window's rows, then columns, then types."""
        (height, width), (down, across), (top, left) = self.window, self.stride, self.padding
        capsules = self.input_types, self.W.shape[2]
        if u.shape[3:] != capsules or u.shape[1] + 2 * top < height or u.shape[2] + 2 * left < width:
            raise CapsnetError(
                f"the layer takes capsules [B, height, width, {capsules[0]}, {capsules[1]}], "
                f"on a map that holds its {height}x{width} window, not {list(u.shape)}"
            )
        if top or left:
            u = F.pad(u, (0, 0, 0, 0, left, left, top, top))
        # One shifted copy of the map for each cell of the window. Ends counted from the back suit any size of map.
        rows = [slice(y, y + 1 - height or None, down) for y in range(height)]
        columns = [slice(x, x + 1 - width or None, across) for x in range(width)]
        return torch.cat([u[:, y, x] for y in rows for x in columns], dim=3)


class SharedCapsules(RoutingLayer):
    """Routes a whole grid to every parent, with a matrix for each type of input: `W` is [types, J, D, E].

    A few dozen images of a class cannot teach a matrix for each place that the object may be in.
    """

    def __init__(
        self, cells: int, types: int, parents: int, iterations: int, softmax_over: SoftmaxAxis, gain: float = 1
    ) -> None:
        """`gain` makes `W` start larger, for inputs that are shorter."""
        # The first couplings are 1 / J or 1 / I. This scale gives the first s one length for any grid, classes or axis.
        scale = 0.6 * gain * (parents / (cells * types) if softmax_over == "parents" else 1)
        super().__init__((types, parents, INPUT_DIM, POSE_DIM), iterations, softmax_over, initial_scale=scale)
        self.cells, self.dropout = cells, 0.0

    def extra_repr(self) -> str:
        return f"{self.cells} cells of {super().extra_repr()}"

    def forward(self, u: Tensor, iterations: int | None = None) -> Iterations:
        """Route `u` [B, cells * types, D], in the precision of `W` even under autocast."""
        u = u.to(self.W.dtype)
        if self.training and self.dropout:
            u = u * F.dropout(torch.ones_like(u[..., :1]), self.dropout)
        with torch.autocast(u.device.type, enabled=False):
            return route_fast(SharedVotes(u, self.W), iterations or self.iterations, self.softmax_over)


def _usual_scale(shape: tuple[int, int, int, int], softmax_over: SoftmaxAxis) -> float:
    I, J, _, E = shape
    if softmax_over == "inputs":
        return 1.0  # s is a mean of votes, so single votes must be as long as s should become
    # s starts as the sum of I random votes, each weighted by 1 / J. This scale makes it about 0.5 long.
    return 0.7 * J / math.sqrt(I * E)


def _follow(rule: Rule, votes: Tensor, positions: int | None) -> Iterations:
    """Route `votes` [B, I, J, E] by a user's own function."""
    result = rule(votes)
    if isinstance(result, Iterations):
        result = result.iteration_poses, result.couplings
    B, I, J, E = votes.shape
    wanted = f"routing must return poses [{B}, T, {J}, {E}] and couplings [{B}, T, {I}, {J}], or a list of T for each"
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise CapsnetError(f"{wanted}, not one {type(result).__name__}")
    v, c = (each if isinstance(each, Tensor) else torch.stack(list(each), dim=1) for each in result)
    if v.shape != (B, v.shape[1], J, E) or c.shape != (B, v.shape[1], I, J):
        raise CapsnetError(f"{wanted}, not {list(v.shape)} and {list(c.shape)}")
    return ending_in(v, by_position(c, positions))


def _pair(name: str, sides: Sides, least: int) -> tuple[int, int]:
    pair = tuple(sides) if isinstance(sides, Sequence) else (sides, sides)
    if len(pair) != 2 or min(pair) < least:
        raise CapsnetError(f"{name} must be a number from {least}, or two for rows and columns, not {sides!r}")
    return pair[0], pair[1]


def _rename_on_loading(layer: nn.Module, tensors: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """For a `state_dict` that a user's own program saved."""
    for name in [name for name in tensors if name.startswith(prefix)]:
        tensors[prefix + current_name(name.removeprefix(prefix))] = tensors.pop(name)
