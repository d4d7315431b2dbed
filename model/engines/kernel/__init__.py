"""The class layer's votes and routing in C. Where the install found no compiler, there is no kernel."""

import numpy as np

from capsnet.model.arrays import Floats
from capsnet.model.options import SoftmaxAxis

try:
    from capsnet.model.engines.kernel._routing import route, supports

    WIDTHS = [lanes for lanes in (16, 8, 4) if supports(lanes)]  # of this processor's vectors, in floats
except ModuleNotFoundError:
    WIDTHS = []

_CACHE_LINE = 64  # bytes. A vector that lies across two is slower to load.


class Kernel:
    """Routes through the matrices `W` [I, J, D, E], with vectors of one of the `WIDTHS`."""

    def __init__(self, W: Floats, softmax_over: SoftmaxAxis, lanes: int) -> None:
        self._shape = W.shape
        self._W = _in_lanes(W, lanes)
        self._over_inputs = softmax_over == "inputs"
        self._lanes = lanes

    def route(self, u: Floats, iterations: int, couplings: bool) -> tuple[Floats, Floats]:
        """From `u` [B, I, D] to poses [B, T, J, E] and couplings [B, T, I, J], which are empty unless asked for."""
        B, T, (I, J, _, E) = len(u), iterations, self._shape
        v, c = np.empty((B, T, J, E), np.float32), np.empty((B, T, I, J) if couplings else 0, np.float32)
        route(self._lanes, (B, T, I, J), self._over_inputs, np.ascontiguousarray(u, np.float32), self._W, v, c)
        return v, c


def _in_lanes(W: Floats, lanes: int) -> Floats:
    """[I, J, D, E] to [J, K, E, D, lanes], for K blocks of inputs."""
    padded = np.pad(W, [(0, -len(W) % lanes), (0, 0), (0, 0), (0, 0)])
    blocks = padded.reshape(-1, lanes, *W.shape[1:]).transpose(2, 0, 4, 3, 1)
    memory = np.empty(blocks.size + _CACHE_LINE, np.float32)
    start = -memory.ctypes.data % _CACHE_LINE // memory.itemsize
    aligned = memory[start : start + blocks.size].reshape(blocks.shape)
    aligned[...] = blocks
    return aligned
