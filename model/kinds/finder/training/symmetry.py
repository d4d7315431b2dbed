"""Which turns and mirrorings leave a set's things what they are. The things themselves tell."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from capsnet.model.arrays import Floats, Raster
from capsnet.model.kinds.finder.training.scenes import Scene

_TILT = math.radians(6)  # the most by which a crop is turned besides
_THUMBNAIL, _COMPARED = 16, 1000  # pixels on a side, and things
# A transformed thing may lie this much farther from its class's nearest example than it did. Things that lie at any
# angle come to 1.05, and upright ones to 3 or more.
_ALIKE = 1.15


@dataclass(frozen=True)
class Symmetry:
    """What may be done to a picture without changing what its things are."""

    mirror: bool
    turns: int | None  # this many even steps of a full turn, or None for any angle

    def __str__(self) -> str:
        turns = {None: "at any angle", 1: "upright", 4: "by quarter turns"}[self.turns]
        return f"shown {turns}{' and mirrored' * self.mirror}"

    def draw(self, random: Generator) -> Raster:
        angle = math.tau * (random.integers(self.turns) / self.turns if self.turns else random.random())
        angle += random.uniform(-_TILT, _TILT) * (random.random() < 0.5)
        flip = -1 if self.mirror and random.random() < 0.5 else 1
        return np.array([[flip * math.cos(angle), -math.sin(angle)], [flip * math.sin(angle), math.cos(angle)]])


def choose_symmetry(scenes: Sequence[Scene], turn: bool) -> Symmetry:
    """With `turn`, only the mirroring is in question. That cannot confuse a single class with another."""
    things = [(s, k) for s, scene in enumerate(scenes) for k in range(len(scene.shapes.classes))]
    things = things[:: math.ceil(len(things) / _COMPARED)]
    thumbnails = np.stack([_thumbnail(scenes[s], k) for s, k in things])
    sources, classes = np.array([(s, scenes[s].shapes.classes[k]) for s, k in things]).T
    # A thing is compared with those of its class in other pictures, or in its own where no other has one.
    penalty = 4 * (sources[:, None] == sources) + 8 * ((classes[:, None] != classes) | np.eye(len(things), dtype=bool))

    def distance(changed: Floats) -> float:
        squares = 2 - 2 * changed.reshape(len(things), -1) @ thumbnails.reshape(len(things), -1).T
        return float(np.median(squares[np.arange(len(things)), (squares + penalty).argmin(axis=1)].clip(0)) ** 0.5)

    allowed = _ALIKE * distance(thumbnails) + 1e-3
    mirror = len(set(classes)) == 1 or distance(thumbnails[:, :, ::-1]) <= allowed
    return Symmetry(mirror, None if turn else 4 if distance(np.rot90(thumbnails, axes=(1, 2))) <= allowed else 1)


def _thumbnail(scene: Scene, k: int) -> Floats:
    """Grey, of mean 0 and length 1. A thing with a direction points up."""
    x, y = arrow if np.isfinite(arrow := scene.shapes.arrows[k]).all() and arrow.any() else (0, -1)
    linear = np.array([[-y, x], [-x, -y]]) / math.hypot(x, y) * _THUMBNAIL / scene.shapes.lengths[k]
    origin = scene.shapes.centres[k] - np.linalg.solve(linear, np.full(2, _THUMBNAIL / 2))
    grey = scene.pyramid.view(linear, origin, _THUMBNAIL, _THUMBNAIL).mean(axis=0)
    return np.asarray((grey - grey.mean()) / (_THUMBNAIL * grey.std() + 1e-6))
