"""Find the things in a picture, or in a box of it."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np

from capsnet.model.arrays import Bounds, Floats
from capsnet.model.checkpoint.attributes import read_attributes
from capsnet.model.errors import CapsnetError
from capsnet.model.images.decode import Opened, Picture, charged_for, decode
from capsnet.model.kinds.finder.card import CELL, COARSEST, FinderCard
from capsnet.model.kinds.finder.maps import SHORTEST, Capsules, Mapper, Tile, agree
from capsnet.model.kinds.finder.results import Finding, Reason, Thing
from capsnet.model.kinds.finder.views import Pyramid
from capsnet.model.options import MAX_PIXELS
from capsnet.model.results import Failure
from capsnet.model.tasks.base import Model, Opener, Task, attempt

_RIVAL = 0.6  # a thing's class is in doubt if another class's capsule has this share of its length
LARGEST_THING = 1_000_000
MOST_SEEN = 200_000_000  # pixels of one picture, at the finest scale
MOST_MAPPED, MOST_COUPLINGS = 4_000_000, 4_000_000  # numbers in one result
_LEAST_SIDE = 16  # that is kept of a picture, however large its things are
_BLURRED = 0.6  # a picture with under this share of the needed resolution would lose its things
_WORK_PER_PIXEL = 2  # that the network sees, in pixels to decode
_THINGS_AT_ONCE, _BYTES_OF_A_THING = 1000, 1000

Search = Iterator[Finding | None]  # gives None after each piece of a picture's work, and from then on the result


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


class Find(Task[Opened, Search, Finding]):
    heavy = True

    def __init__(self, model: Model, query: FindQuery) -> None:
        super().__init__(model, query)
        self.query, self.card = query, model.checkpoint.card_of(FinderCard)
        if query.threshold is not None and not SHORTEST <= query.threshold <= 1:
            raise CapsnetError(f"threshold must be from {SHORTEST} to 1, not {query.threshold!r}")
        if query.thing_size is not None and not 1 <= query.thing_size <= LARGEST_THING:
            raise CapsnetError(f"thing_size must be from 1 to {LARGEST_THING:,} pixels, not {query.thing_size!r}")
        self._mapper = Mapper(model.engine, self.card, keep_inputs=query.couplings)

    def open_page(self, opener: Opener, max_pixels: int = MAX_PIXELS) -> Opened:
        """The header tells the scale, and so how far the picture may be reduced, and whether it is too large."""
        size = opener(max_pixels, _LEAST_SIDE).size
        scale, part = self._scales(size)[0], self._part(size)
        area = math.prod(max(side * scale, COARSEST) for side in part)
        if area > MOST_SEEN:
            raise CapsnetError(
                f"for things of {self.card.architecture.size / scale:.3g} pixels, the network would see "
                f"{area:,.0f} pixels, over the limit of {MOST_SEEN:,}: check thing_size, or give a box",
                "too_large",
            )
        if self.query.maps and (numbers := len(self.card.labels) * area / CELL**2) > MOST_MAPPED:
            raise CapsnetError(
                f"the maps would hold {numbers:,.0f} lengths, over the limit of {MOST_MAPPED:,}: "
                "give a box, or leave the maps out",
                "too_large",
            )
        opened = opener(max_pixels, _kept_side(size, scale))
        decoded = max(opened.image.size) / max(size)
        if decoded < _BLURRED * min(scale, 1):  # only a PDF's page is ever drawn smaller than was asked
            raise CapsnetError("the page is too large to draw with things this small: export it as a PNG", "too_large")
        kept = math.prod(part) * (decoded / max(1, int(decoded / scale))) ** 2
        return charged_for(opened, round(kept), round(_WORK_PER_PIXEL * area), is_part=bool(self.query.box))

    def prepare(self, source: Opened) -> Search:
        scales = self._scales(source.size)
        source = replace(source, kept_side=_kept_side(self._part(source.size), scales[0]))
        return self._search(decode(source, box=self.query.box, kept_pixels=math.inf), scales)

    def advance(self, prepared: Search) -> bool:
        return next(prepared) is None

    def infer(self, inputs: Sequence[Search]) -> list[Finding]:
        return [next(filter(None, search)) for search in inputs]

    def infer_readable(self, inputs: Sequence[Search | Failure]) -> list[Finding | Failure]:
        """A picture may turn out to hold too many things."""
        return [one if isinstance(one, Failure) else attempt(lambda it: self.infer([it])[0], one) for one in inputs]

    def bytes_of(self, result: Finding) -> int:
        arrays = [result.maps, *(thing.couplings for thing in result.objects)]
        return _BYTES_OF_A_THING * result.count + sum(array.nbytes for array in arrays if array is not None)

    def _scales(self, size: tuple[int, int]) -> list[float]:
        """By the whole picture, since a box does not change how large its things are."""
        return self.card.framing.scales(self.card.architecture.size, max(size), self.query.thing_size)

    def _part(self, size: tuple[int, int]) -> tuple[int, int]:
        """The sides of what is searched. Decoding refuses a box that reaches outside."""
        if not (box := self.query.box):
            return size
        return min(box[2] - box[0], max(size)), min(box[3] - box[1], max(size))

    def _search(self, picture: Picture, scales: list[float]) -> Search:
        query, labels, size = self.query, self.card.labels, (picture.width, picture.height)
        pyramid = Pyramid(picture.pixels, size, self.card.architecture.channels, least_scale=scales[-1])
        tiles = self._mapper.tiles(pyramid, scales)
        del picture, pyramid  # so that the pixels are freed after the last tile
        cells = [math.ceil(side * scales[0] / CELL) for side in size[::-1]]
        maps, parts = np.zeros((len(labels), *cells), np.float32) if query.maps else None, []
        for tile in tiles:
            parts.append(tile.capsules)
            if maps is not None:
                _enter(maps, tile, round(scales[0] / tile.scale))
            yield None
        things, objects = agree(parts), []
        least = self.card.calibration.present if query.threshold is None else query.threshold
        kept, a = np.flatnonzero(things.lengths >= least), self.card.architecture
        if query.couplings and len(kept) * a.iterations * math.prod(a.input_grid) * (a.classes + 1) > MOST_COUPLINGS:
            raise CapsnetError(f"{len(kept):,} things have too many couplings: give a box, or omit them", "too_large")
        for start in range(0, len(kept), _THINGS_AT_ONCE):
            objects += self._things(things[kept[start : start + _THINGS_AT_ONCE]], size)
            yield None
        finding = Finding(
            model=self.model.name,
            model_version=self.model.version,
            status="uncertain" if any(thing.reason for thing in objects) else "ok",
            count=len(objects),
            counts=dict.fromkeys(labels, 0) | Counter(thing.label for thing in objects),
            objects=objects,
            labels=labels if query.maps or query.couplings else None,
            maps=None if maps is None else maps.round(3),
            cell_size=CELL / scales[0] if query.maps else None,
            input_grid=a.input_grid if query.couplings else None,
        )
        yield from repeat(finding)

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
        if not self.query.couplings:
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


def _kept_side(size: tuple[int, int], scale: float) -> int:
    return max(math.ceil(max(size) * scale), _LEAST_SIDE)


def _enter(maps: Floats, tile: Tile, coarser: int) -> None:
    """The maps have the finest scale's cells, and show the longest capsule of any scale."""
    rows, columns = (
        np.arange(first * coarser, min((first + count) * coarser, total))
        for first, count, total in zip((tile.row, tile.column), tile.lengths.shape, maps.shape[1:], strict=False)
    )
    lengths = tile.lengths[np.ix_(rows // coarser - tile.row, columns // coarser - tile.column)].transpose(2, 0, 1)
    maps[:, rows[:, None], columns] = np.maximum(maps[:, rows[:, None], columns], lengths)
