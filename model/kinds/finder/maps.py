"""From a picture to its capsule maps, and from the maps to things.

Axes: N capsules or things, T iterations, I inputs, J the classes and the background.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import product
from typing import Self

import numpy as np

from capsnet.model.arrays import Floats, Integers, Raster
from capsnet.model.engines.choice import Engine
from capsnet.model.errors import CapsnetError
from capsnet.model.images.preprocess import to_input
from capsnet.model.kinds.finder.card import (
    BAND,
    CELL,
    COARSEST,
    LENGTH,
    LOG_WEIGHT,
    PLACE,
    PLACE_WEIGHT,
    REACH,
    SIDES,
    WINDOW,
    FinderCard,
)
from capsnet.model.kinds.finder.views import Pyramid
from capsnet.model.options import INPUT_DIM, POSE_DIM

# A shorter capsule names no thing, so this is the least threshold. A cell is routed if it is this long at a glance.
SHORTEST = 0.05
MOST_CAPSULES = 400_000  # that name a thing in one picture: about 50,000 things
_TILE = 768  # pixels on a side that the network takes at once, with `REACH` more around them
_ROUTED_AT_ONCE = 512
# Two capsules name one thing if its two centres are within this share of its size, and its two sizes within this ratio.
_SAME_PLACE, _SAME_SIZE = 0.33, 1.8


@dataclass(frozen=True)
class Capsules:
    """Class capsules, each with the thing that it names, in the pixels of the picture."""

    classes: Integers  # [N]
    lengths: Floats  # [N]
    poses: Floats  # [N, 16]
    centres: Raster  # [N, 2]
    extents: Raster  # [N, 3]: the box's width and height, and the length from tail to head
    windows: Raster  # [N, 4]: the box of the cells that routed to it
    inputs: Floats  # [N, I, 8]: the primary capsules that routed to it, or [N, 0, 8] unless they were asked for
    rivals: Floats  # [N]: the length of the longest capsule of another class that names the same thing

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __getitem__(self, rows: Integers) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def boxes(self) -> Floats:
        return np.hstack([self.centres - self.extents[:, :2] / 2, self.centres + self.extents[:, :2] / 2])


@dataclass(frozen=True)
class Tile:
    scale: float
    row: int  # of its first cell, in the whole map of that scale
    column: int
    lengths: Floats  # [rows, columns, classes]
    capsules: Capsules  # those that are long enough to name a thing


@dataclass(frozen=True)
class Mapper:
    engine: Engine
    card: FinderCard
    keep_inputs: bool = False
    worth_routing: float = SHORTEST

    def things(self, picture: Pyramid, scales: Sequence[float]) -> Capsules:
        return agree([tile.capsules for tile in self.tiles(picture, scales)])

    def tiles(self, picture: Pyramid, scales: Sequence[float]) -> Iterator[Tile]:
        """Each is seen with all the pixels that it depends on, so the maps have no seams."""
        count, most = 0, MOST_CAPSULES // (10 if self.keep_inputs else 1)  # their inputs take ten times the memory
        for scale in scales:
            width, height = (COARSEST * math.ceil(side * scale / COARSEST) for side in picture.size)
            for (top, bottom), (left, right) in product(_spans(height), _spans(width)):
                x, y = max(left - REACH, 0), max(top - REACH, 0)
                sides = min(right + REACH, width) - x, min(bottom + REACH, height) - y
                view = picture.view(scale * np.eye(2), np.array([x, y]) / scale, *sides)
                own = np.array([top - y, bottom - y, left - x, right - x]) // CELL
                tile = self._tile(to_input(view), own, scale, top // CELL, left // CELL)
                tile = replace(tile, capsules=tile.capsules[self._belong(tile, picture, scales)])
                if (count := count + len(tile.capsules.classes)) > most:
                    raise CapsnetError("the picture holds too many things: give a box, or cut it up", "too_large")
                yield tile

    def route(self, inputs: Floats, output: str) -> Floats:
        """The `poses` [N, J, 16] or the `couplings` [N, T, I, J] of cells with these `inputs` [N, I, 8]."""
        parts = np.array_split(inputs, math.ceil(len(inputs) / _ROUTED_AT_ONCE))
        return np.concatenate([self.engine.run("route", part)[output] for part in parts])

    def _tile(self, view: Floats, own: Integers, scale: float, row: int, column: int) -> Tile:
        """`own` are the first and the end row, and the same for columns, of the cells that count in this view."""
        a, (top, bottom, left, right) = self.card.architecture, own
        outputs = self.engine.run("map", view[None])
        lengths = outputs["lengths"][0, top:bottom, left:right].copy()
        rows, columns = np.nonzero(lengths.max(axis=2) >= self.worth_routing)
        u = np.pad(outputs["input_poses"][0], [(WINDOW // 2,) * 2] * 2 + [(0, 0)] * 2)
        down, across = np.divmod(np.arange(WINDOW**2), WINDOW)
        inputs = u[top + rows[:, None] + down, left + columns[:, None] + across]
        inputs = inputs.reshape(len(rows), math.prod(a.input_grid), INPUT_DIM)
        poses = self.route(inputs, "poses")[:, :-1] if len(rows) else np.empty((0, a.classes, POSE_DIM), np.float32)
        lengths[rows, columns] = routed = np.linalg.norm(poses, axis=2)

        cells, classes = np.nonzero(routed >= SHORTEST)
        poses, long = poses[cells, classes], routed[cells, classes]
        unit, corners = poses / long[:, None], CELL * np.column_stack([column + columns[cells], row + rows[cells]])
        capsules = Capsules(
            classes=classes,
            lengths=long,
            poses=poses,
            centres=(corners + CELL / 2 + a.size * unit[:, PLACE] / PLACE_WEIGHT) / scale,
            extents=a.size * np.exp(np.column_stack([unit[:, SIDES], unit[:, LENGTH]]) / LOG_WEIGHT) / scale,
            windows=np.hstack([corners - CELL * (WINDOW // 2), corners + CELL * (WINDOW // 2 + 1)]) / scale,
            inputs=inputs[cells, : None if self.keep_inputs else 0],
            rivals=np.zeros_like(long),
        )
        return Tile(scale, row, column, lengths, capsules)

    def _belong(self, tile: Tile, picture: Pyramid, scales: Sequence[float]) -> Integers:
        """The capsules whose thing is in the picture, and is not of a size that another scale sees better."""
        capsules = tile.capsules
        size = capsules.extents[:, :2].max(axis=1) * tile.scale / self.card.architecture.size
        inside = ((capsules.centres >= 0) & (capsules.centres <= picture.size)).all(axis=1)
        too_small, too_large = size < 0.9 / BAND, size > 1.1 * BAND
        return np.flatnonzero(
            inside & ~(too_small & (tile.scale < scales[0])) & ~(too_large & (tile.scale > scales[-1]))
        )


def _spans(side: int) -> list[tuple[int, int]]:
    """Of tiles that cover a side, which is a multiple of `COARSEST`."""
    step = side if side <= _TILE + 2 * REACH else COARSEST * math.ceil(side / math.ceil(side / _TILE) / COARSEST)
    return [(start, min(start + step, side)) for start in range(0, side, step)]


def agree(parts: Sequence[Capsules]) -> Capsules:
    """One capsule for each thing, the longest first.

    The longest free capsule takes all that name its thing. Those of its class are averaged, by their squared lengths.
    Boxes that merely overlap are never compared, so things that touch or cross stay apart.
    """
    capsules = Capsules.joined(parts)
    capsules = capsules[np.argsort(capsules.centres[:, 0], kind="stable")]
    (x, y), sizes = capsules.centres.T, np.sqrt(capsules.extents[:, :2].prod(axis=1))
    starts, ends = np.searchsorted(x, [x - _SAME_PLACE * sizes, x + _SAME_PLACE * sizes])
    owners, leaders = np.full(len(x), -1), list[int]()
    for k in np.argsort(-capsules.lengths, kind="stable").tolist():
        if owners[k] < 0:
            near = slice(starts[k], max(ends[k], k + 1))
            same = np.hypot(x[near] - x[k], y[near] - y[k]) <= _SAME_PLACE * sizes[k]
            same &= (sizes[near] < _SAME_SIZE * sizes[k]) & (_SAME_SIZE * sizes[near] > sizes[k]) & (owners[near] < 0)
            owners[near][same] = len(leaders)
            leaders.append(k)

    things = capsules[np.array(leaders, np.int64)]
    agreeing = capsules.classes == things.classes[owners]
    weights = (agreeing * capsules.lengths**2)[:, None]
    np.maximum.at(things.rivals, owners, ~agreeing * capsules.lengths)

    def total(values: Raster) -> Raster:
        sums = np.zeros((len(leaders), values.shape[1]))
        np.add.at(sums, owners, weights * values)
        return sums

    poses, weight = total(capsules.poses / capsules.lengths[:, None]), total(np.ones_like(weights))
    poses *= things.lengths[:, None] / np.linalg.norm(poses, axis=1, keepdims=True)
    centres, extents = total(capsules.centres) / weight, total(capsules.extents) / weight
    return replace(things, poses=poses.astype(np.float32), centres=centres, extents=extents)
