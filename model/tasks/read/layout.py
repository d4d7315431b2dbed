"""Where a form's fields lie on each page: by a reference, or else near their boxes."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol

import numpy as np

from capsnet.model.arrays import Bounds, Raster
from capsnet.model.errors import CapsnetError
from capsnet.model.images.alignment.geometry import corners_of, moved, moved_box, scaling, size_of
from capsnet.model.images.alignment.reference import Reference
from capsnet.model.images.boxes import find_field
from capsnet.model.images.decode import Picture
from capsnet.model.options import Ink

_DRIFT = 4.5 / 210  # how far a scanner may shift a page, as a share of its shorter side: over 4 mm of A4
_SAME_SIZE = 0.03  # scanners that crop to the paper vary by less
_REMEDY = "give the page on which the boxes were traced as the reference (--reference)"


class Layout(Protocol):
    def locate(self, page: Picture) -> Iterable[tuple[str, Raster]]:
        """Each field's name and corners [4, 2] in `page.pixels`. A page that does not match is refused."""


class Aligned:
    """Each page is fitted to the one on which the boxes were traced."""

    def __init__(self, reference: Picture, boxes: Mapping[str, Bounds], ink: Ink) -> None:
        _check_inside(boxes, reference, "reference", "trace the boxes on that same file")
        self._reference = Reference(reference, boxes, ink)
        if not self._reference.has_print:
            raise CapsnetError("the reference has too little print outside the boxes to align pages by")

    def locate(self, page: Picture) -> Iterator[tuple[str, Raster]]:
        yield from self._reference.locate(page.pixels).items()


class Unaligned:
    """Each box moves to the lines or the writing near it. Every page must lie as the first that was located does."""

    def __init__(self, boxes: Mapping[str, Bounds], ink: Ink) -> None:
        self._boxes, self._ink = dict(boxes), ink
        self._first: Reference | None = None
        self._first_boxes: dict[str, Bounds] = {}

    def locate(self, page: Picture) -> Iterator[tuple[str, Raster]]:
        _check_inside(self._boxes, page, "page", _REMEDY)
        to_pixels = scaling((page.width, page.height), size_of(page.pixels))
        drift = _DRIFT * min(page.pixels.shape[:2])
        if self._first and (difference := self._difference(self._first, page, to_pixels, drift)):
            raise CapsnetError(f"the page {difference}: {_REMEDY}", "page_mismatch")
        found = {}
        for name, box in self._boxes.items():
            found[name] = find_field(page.pixels, moved_box(box, to_pixels), drift, self._ink)
            yield name, corners_of(found[name])
        if not self._first:
            self._first_boxes = {name: moved_box(box, np.linalg.inv(to_pixels)) for name, box in found.items()}
            self._first = Reference(page, self._first_boxes, self._ink)

    def _difference(self, first: Reference, page: Picture, to_pixels: Raster, drift: float) -> str | None:
        if not np.allclose((page.width, page.height), first.size, _SAME_SIZE):
            return f"has {page.width}x{page.height} pixels, and the first has {first.size[0]}x{first.size[1]}"
        try:
            located = first.locate(page.pixels, is_upright=True) if first.has_print else {}
        except CapsnetError:
            return "does not look like the first"
        for name, corners in located.items():
            _, top, _, bottom = self._boxes[name]
            reach = drift, min(drift, to_pixels[1, 1] * (bottom - top) / 2)  # or the next row is nearer than its own
            if (np.abs(corners - moved(corners_of(self._first_boxes[name]), to_pixels)) > reach).any():
                return "is shifted or turned from the first"
        return None


def _check_inside(boxes: Mapping[str, Bounds], page: Picture, what: str, remedy: str) -> None:
    for name, box in boxes.items():
        if box[2] > page.width or box[3] > page.height:
            where, size = ",".join(map(str, box)), f"{page.width}x{page.height}"
            code = "page_mismatch" if what == "page" else "bad_parameter"
            raise CapsnetError(
                f"the field {name!r} ({where}) reaches outside the {what} of {size} pixels: {remedy}", code
            )
