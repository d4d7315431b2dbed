"""Find the things in a picture, or in a box of it."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from capsnet.model.arrays import Bounds, Floats
from capsnet.model.checkpoint.attributes import read_attributes
from capsnet.model.errors import CapsnetError
from capsnet.model.images.decode import ImageSource, Opened, decode, open_image
from capsnet.model.kinds.finder.card import CELL, FinderCard
from capsnet.model.kinds.finder.maps import SHORTEST, Capsules, Mapper, Tile, agree
from capsnet.model.kinds.finder.results import Finding, Reason, Thing
from capsnet.model.kinds.finder.views import Pyramid
from capsnet.model.options import MAX_PIXELS
from capsnet.model.tasks.base import Model, Task

_RIVAL = 0.6  # a thing's class is in doubt if another class's capsule has this share of its length


@dataclass(frozen=True)
class FindQuery:
    box: Bounds | None = None
    threshold: float | None = None
    thing_size: float | None = None
    maps: bool = False
    couplings: bool = False

    detail = "find"
    kind = FinderCard

    def task(self, model: Model) -> "Find":
        return Find(model, self)


class Find(Task[Opened, Pyramid, Finding]):
    heavy = True

    def __init__(self, model: Model, query: FindQuery) -> None:
        super().__init__(model, query)
        self.query, self.card = query, model.checkpoint.card_of(FinderCard)
        if query.threshold is not None and not SHORTEST <= query.threshold <= 1:
            raise CapsnetError(f"threshold must be from {SHORTEST} to 1, not {query.threshold!r}")
        if query.thing_size is not None and not 1 <= query.thing_size < math.inf:
            raise CapsnetError(f"thing_size must be a length in pixels, from 1, not {query.thing_size!r}")
        self._mapper = Mapper(model.engine, self.card, keep_inputs=query.couplings)

    def open(self, image: ImageSource, max_pixels: int = MAX_PIXELS) -> Opened:
        """The header tells the scale, and so how far the picture may be reduced as it is decoded."""
        side = max(super().open(image, max_pixels).size)
        return open_image(image, max_pixels, math.ceil(side * self._scales(side)[0]))

    def prepare(self, source: Opened) -> Pyramid:
        picture = decode(source, box=self.query.box)
        return Pyramid(picture.pixels, (picture.width, picture.height), self.card.architecture.channels)

    def infer(self, inputs: Sequence[Pyramid]) -> list[Finding]:
        return [self._find(picture) for picture in inputs]

    def _scales(self, longer_side: int) -> list[float]:
        return self.card.framing.scales(self.card.architecture.size, longer_side, self.query.thing_size)

    def _find(self, picture: Pyramid) -> Finding:
        query, labels, scales = self.query, self.card.labels, self._scales(max(picture.size))
        cells = [math.ceil(side * scales[0] / CELL) for side in picture.size[::-1]]
        maps, parts = np.zeros((len(labels), *cells), np.float32) if query.maps else None, []
        for tile in self._mapper.tiles(picture, scales):
            parts.append(tile.capsules)
            if maps is not None:
                _enter(maps, tile, round(scales[0] / tile.scale))
        things = agree(parts)
        least = self.card.calibration.present if query.threshold is None else query.threshold
        objects = self._things(things[np.flatnonzero(things.lengths >= least)], picture.size)
        return Finding(
            model=self.model.name,
            model_version=self.model.version,
            status="uncertain" if any(thing.reason for thing in objects) else "ok",
            count=len(objects),
            counts=dict.fromkeys(labels, 0) | Counter(thing.label for thing in objects),
            objects=objects,
            labels=labels if query.maps or query.couplings else None,
            maps=None if maps is None else maps.round(3),
            cell_size=CELL / scales[0] if query.maps else None,
            input_grid=self.card.architecture.input_grid if query.couplings else None,
        )

    def _things(self, things: Capsules, size: tuple[int, int]) -> list[Thing]:
        corner, angle = np.tile((self.query.box or (0, 0))[:2], 2), self.card.angle
        boxes = np.rint(things.boxes.clip(0, np.tile(size, 2)) + corner).astype(int).tolist()
        centres, objects = (things.centres + corner[:2]).round(1).tolist(), []
        for k, (pose, (x, y)) in enumerate(zip(things.poses, centres, strict=True)):
            read, reason = read_attributes([angle] if angle else [], pose), self._doubt(things, k)
            thing = Thing(
                label=self.card.labels[things.classes[k]],
                status="uncertain" if reason else "ok",
                reason=reason,
                probability=round(float(things.lengths[k]), 6),
                x=x,
                y=y,
                box=tuple(boxes[k]),
                attributes=read["attributes"] | ({"length": round(float(things.extents[k, 2]), 1)} if angle else {}),
                margins=read["margins"],
                pose=pose,
            )
            objects.append(thing)
        if not (self.query.couplings and objects):
            return objects
        windows = np.rint(things.windows + corner).astype(int).tolist()
        routed = zip(objects, self._mapper.route(things.inputs, "couplings"), windows, strict=True)
        return [replace(thing, couplings=couplings, window=tuple(window)) for thing, couplings, window in routed]

    def _doubt(self, things: Capsules, k: int) -> Reason | None:
        if things.lengths[k] < self.card.calibration.min_confidence:
            return "faint"
        if things.rivals[k] >= _RIVAL * things.lengths[k]:
            return "several_classes"
        angle = self.card.angle
        return "unclear_direction" if angle and angle.is_unclear(angle.read(things.poses[k])[1]) else None


def _enter(maps: Floats, tile: Tile, coarser: int) -> None:
    """The maps have the finest scale's cells, and show the longest capsule of any scale."""
    rows, columns = (
        np.arange(first * coarser, min((first + count) * coarser, total))
        for first, count, total in zip((tile.row, tile.column), tile.lengths.shape, maps.shape[1:], strict=False)
    )
    lengths = tile.lengths[np.ix_(rows // coarser - tile.row, columns // coarser - tile.column)].transpose(2, 0, 1)
    maps[:, rows[:, None], columns] = np.maximum(maps[:, rows[:, None], columns], lengths)
