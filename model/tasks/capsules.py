"""Measures of capsules that come out of a graph."""

from typing import Any

import numpy as np

from capsnet.model.arrays import Floats
from capsnet.model.images.png import to_data_url

_ORANGE = 255, 157, 46


def lengths_of(capsules: Floats) -> Floats:
    """Along the last axis."""
    lengths: Floats = np.sqrt(np.einsum("...e,...e->...", capsules, capsules))
    return np.minimum(lengths, 1)  # rounding can carry a saturated capsule just past 1


def input_shares(u: Floats, W: Floats, c: Floats, v: Floats) -> Floats:
    """Each input's exact share of each parent's length, as [T, I, J]. The shares sum over I to |v|.

    The shapes are `u` [I, D], `W` [I, J, D, E], `c` [T, I, J] and `v` [T, J, E]. Where the cells of a grid
    share their matrices, the first axis of `W` runs over the capsule types instead.

    s_j is the sum of c_ij vote_ij and points along v_j, so the weighted votes' projections on v_j sum to
    |s_j|. The squash then multiplies them all by |s_j| / (1 + |s_j|^2).
    """
    votes = (u.reshape(-1, len(W), 1, 1, u.shape[1]) @ W).reshape(len(u), W.shape[1], -1)  # [I, J, E]
    direction = v / np.maximum(np.linalg.norm(v, axis=-1, keepdims=True), np.float32(1e-30))
    projections = c * np.einsum("ije,tje->tij", votes, direction)
    s = projections.sum(axis=1, keepdims=True)
    shares: Floats = projections * s / (1 + s * s)
    return shares


def lifts_of(couplings: Floats) -> Floats:
    """Couplings [T, I, J] as multiples of the uniform one that routing starts from."""
    lifts: Floats = couplings / couplings[0, 0, 0]
    return lifts.round(2)


def map_of(name: str, lengths: Floats, start: float, cell: float) -> dict[str, Any]:
    """Lengths [rows, columns] as the explorer page lays them over a picture, with the first cell at `start`."""
    pixels = np.empty((*lengths.shape, 4), np.uint8)
    pixels[..., :3], pixels[..., 3] = _ORANGE, np.rint(255 * lengths)
    bounds = start, start, start + cell * lengths.shape[1], start + cell * lengths.shape[0]
    return {"name": name, "image": to_data_url(pixels), "bounds": bounds, "longest": round(float(lengths.max()), 3)}
