"""A finder's batches: crops of its pictures, each with what every cell of its maps should hold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from capsnet.model.arrays import Floats, Pixels, Raster
from capsnet.model.kinds.finder.card import (
    BAND,
    CELL,
    COARSEST,
    DIRECTION_WEIGHT,
    LENGTH,
    LOG_WEIGHT,
    PLACE_WEIGHT,
    FinderArchitecture,
)
from capsnet.model.kinds.finder.training.scenes import Scene
from capsnet.model.kinds.finder.training.symmetry import Symmetry
from capsnet.model.kinds.finder.views import Pyramid
from capsnet.model.training.loader import BatchGroups

_NEAR_A_THING = 0.7  # of the crops. The others are from anywhere
_NEGATIVES = 0.12  # of the crops show something else
# Where there are several scales, this share of the crops show a thing this much too large, so that its parts are not
# taken for things.
_ENLARGED, _ENLARGEMENT = 0.1, 2.5
_ZOOM, _STRETCH = 0.22, 0.05  # the most that a crop differs by, as logarithms
# A thing is present in the cells within `_CORE` of its size from its centre, or within most of a cell. Beyond those,
# its closeness falls as a Gaussian, whose deviation is `_FADE` of its size and a pixel.
_CORE, _FADE = 0.15, 0.1
NEAR = 0.2  # the closeness from which a cell's capsule learns the thing's pose
_DOUBTFUL = 1.35  # beyond `BAND`, a thing up to this much larger or smaller still is neither present nor absent

Batch = dict[str, NDArray[Any]]  # the arguments of `FinderObjective`


@dataclass
class Crops(BatchGroups[Batch]):
    scenes: Sequence[Scene]
    negatives: Sequence[Pyramid]
    architecture: FinderArchitecture
    symmetry: Symmetry
    side: int
    count: int  # of crops in this process's batch
    seed: tuple[int, int]
    size: int = 4

    @cached_property
    def _things(self) -> tuple[NDArray[Any], Floats]:
        """Each thing's scene and index, and their running chances. Rare classes and lone things get more."""
        things = np.array([(s, k) for s, scene in enumerate(self.scenes) for k in range(len(scene.shapes.classes))])
        classes = np.concatenate([scene.shapes.classes for scene in self.scenes])
        chances = np.cumsum((np.bincount(classes)[classes] * np.bincount(things[:, 0])[things[:, 0]]) ** -0.5)
        return things, chances / chances[-1]

    def __getitem__(self, group: int) -> list[Batch]:
        random = np.random.default_rng([*self.seed, group])
        # The last batch has a few crops of twice the side, in which a cell sees as far as it will in a whole picture.
        shapes = [(self.side, self.count)] * (self.size - 1) + [(2 * self.side, math.ceil(self.count / 4))]
        batches = [[self._crop(side, random) for _ in range(count)] for side, count in shapes]
        return [{name: np.stack([crop[name] for crop in crops]) for name in crops[0]} for crops in batches]

    def _crop(self, side: int, random: Generator) -> Batch:
        a, chance = self.architecture, random.random()
        varied = self.symmetry.draw(random) * np.exp(
            random.uniform(-_ZOOM, _ZOOM) + random.uniform(-1, 1, 2) * _STRETCH
        )
        if chance < _NEGATIVES and self.negatives:
            scene, pyramid = None, self.negatives[int(random.integers(len(self.negatives)))]
            scale = side / max(pyramid.size) * 4 ** random.random()
            middle = random.uniform(0.2, 0.8, 2) * pyramid.size
        elif chance < _NEGATIVES + _NEAR_A_THING:
            things, chances = self._things
            s, k = things[np.searchsorted(chances, random.random())]
            scene, pyramid = self.scenes[s], self.scenes[s].pyramid
            wanted = a.size / scene.shapes.lengths[k] * (_ENLARGEMENT if chance < _NEGATIVES + _ENLARGED else 1)
            scale = min(scene.scales, key=lambda scale: abs(math.log(scale / wanted) - random.normal(0, 0.2)))
            middle = scene.shapes.centres[k] + random.uniform(-0.35, 0.35, 2) * side / scale
        else:
            scene = self.scenes[int(random.integers(len(self.scenes)))]
            pyramid, scale = scene.pyramid, scene.scales[int(len(scene.scales) * random.random() ** 2)]
            middle = random.random(2) * pyramid.size
        linear = scale * varied
        origin = middle - np.linalg.solve(linear, np.full(2, side / 2))
        image = _vary_camera(pyramid.view(linear, origin, side, side), random)
        return {"images": image} | targets(scene, linear, origin, side, a)


def crop_side(scenes: Sequence[Scene], size: int) -> int:
    """A little more than the large things. The smaller the crops, the more things a step learns from."""
    lengths = np.concatenate([scene.shapes.lengths * scene.scales[0] for scene in scenes])
    large = size * BAND if any(scene.scales[1:] for scene in scenes) else np.quantile(lengths, 0.95)
    return int(np.clip(COARSEST * math.ceil(1.2 * large / COARSEST), 64, 128))


def targets(scene: Scene | None, linear: Raster, origin: Raster, side: int, a: FinderArchitecture) -> Batch:
    """For the P cells of a view, as `Pyramid.view` takes it."""
    middles = CELL * (np.indices((side // CELL,) * 2)[::-1].reshape(2, -1).T + 0.5)
    closeness, wanted = np.zeros((len(middles), a.classes), np.float32), np.full((len(middles), LENGTH + 1), np.nan)
    owner = np.full(len(middles), -1)
    if scene is not None:
        places, ignored = middles @ np.linalg.inv(linear).T + origin, scene.picture.ignored
        within: Raster = (ignored[:, :2] <= places[:, None]) & (places[:, None] <= ignored[:, 2:])
        closeness[np.any(within.all(axis=2), axis=1)] = 0.99
        shapes = scene.shapes
        centres = (shapes.centres - origin) @ linear.T
        shown = np.flatnonzero((np.abs(centres - side / 2) < side / 2 + 2 * CELL).all(axis=1))
    if scene is not None and len(shown):
        centres, classes, sides = centres[shown], shapes.classes[shown], shapes.sides(linear)[shown].clip(1)
        misfit = np.abs(np.log(sides.max(axis=1) / a.size)) - math.log(BAND) if len(scene.scales) > 1 else -sides[:, 0]
        offsets, sizes = centres - middles[:, None], np.sqrt(sides.prod(axis=1))
        distances = np.linalg.norm(offsets, axis=2)  # [P, N]
        beyond = (distances - np.maximum(_CORE * sizes, 0.75 * CELL)).clip(0) / (_FADE * sizes + 1)
        close = np.exp(-(beyond**2) / 2) * (misfit < math.log(_DOUBTFUL))
        np.maximum.at(closeness.T, classes, 0.99 * close.T)

        nearest = np.where(close >= NEAR, distances, np.inf).argmin(axis=1)
        cells = np.flatnonzero(close[np.arange(len(middles)), nearest] >= NEAR)
        things, arrows = nearest[cells], (shapes.arrows[shown] @ linear.T)[nearest[cells]]
        owner[cells], lengths = classes[things], np.linalg.norm(arrows, axis=1, keepdims=True).clip(1)
        closeness[cells, owner[cells]] = np.minimum(close[cells, things], np.where(misfit[things] > 0, 0.99, 1))
        wanted[cells] = np.hstack(
            [
                PLACE_WEIGHT * offsets[cells, things] / a.size,
                LOG_WEIGHT * np.log(sides[things] / a.size),
                DIRECTION_WEIGHT * arrows[:, ::-1] * (-1, 1) / lengths,
                LOG_WEIGHT * np.log(lengths / a.size),
            ]
        )
    return {"closeness": closeness, "owners": owner, "wanted": wanted.astype(np.float32)}


def _vary_camera(view: Pixels, random: Generator) -> Pixels:
    """Other light, white balance, focus and grain: from [C, H, W] to [H, W, C]."""
    image: Raster = np.ascontiguousarray(view.transpose(1, 2, 0))
    channels, strength = len(view), random.random()
    if random.random() < 0.25:
        image = cv2.GaussianBlur(image, (5, 5), random.uniform(0.4, 0.9))
    if random.random() < 0.25:
        grain = random.integers(0, random.integers(2, 16), view.shape[1:], np.uint8)
        image = cv2.add(image, cv2.merge([grain] * channels))
    saturation = math.exp(strength * random.uniform(-0.6, 0.4))
    image = cv2.transform(image, saturation * np.eye(channels) + (1 - saturation) / channels)
    tones = np.linspace(0, 1, 256)[:, None, None] ** math.exp(strength * random.uniform(-0.45, 0.45))
    gains = np.exp(strength * (random.uniform(-0.35, 0.25) + random.normal(0, 0.08, channels)))
    table = (255 * (tones * gains + strength * random.uniform(-0.08, 0.1))).clip(0, 255).round().astype(np.uint8)
    return np.asarray(np.atleast_3d(cv2.LUT(image, table)), np.uint8)
