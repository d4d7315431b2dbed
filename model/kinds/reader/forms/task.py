"""Read every field of a form from one decoding of its page."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from capsnet.model.arrays import Bounds, Pixels, Raster
from capsnet.model.errors import CapsnetError
from capsnet.model.images.decode import ImageSource, Picture, decode
from capsnet.model.images.pages import Page, pages_of
from capsnet.model.kinds.reader.forms.geometry import corners_of, cut, moved, moved_box, scaling, size_of
from capsnet.model.kinds.reader.forms.reference import Reference
from capsnet.model.kinds.reader.forms.surroundings import Surroundings
from capsnet.model.kinds.reader.line import FIELD_SIDE
from capsnet.model.kinds.reader.results import FailedPage, FieldReading, PageReading, PageResult, Reason
from capsnet.model.kinds.reader.task import Read, ReadQuery, has_faint_digit
from capsnet.model.options import MAX_PIXELS, Ink
from capsnet.model.tasks.base import Model, Task

PAGE_SIDE = 2 * FIELD_SIDE  # the pixels that a page keeps along its longer side, since a field is a small part of it
# In heights of a box: how far it is cut beyond its sides, and beyond its upper and lower edges, which writing crosses.
_OVERSHOOT = 0.05, 0.1
GIVE_A_REFERENCE = "give the page on which the boxes were traced as the reference (--reference)"


@dataclass(frozen=True)
class PlacedField:
    """A field, on the page where it was found."""

    name: str
    page: Picture
    corners: Raster  # [4, 2] in the page's `pixels`

    def cut(self) -> tuple[Pixels, Raster]:
        """The field's upright picture, and the matrix from that to the upload."""
        across, down = self.corners - self.corners[[1, 0, 3, 2]], self.corners - self.corners[::-1]
        overshoot = _OVERSHOOT[0] * across * np.linalg.norm(down) / np.linalg.norm(across) + _OVERSHOOT[1] * down
        pixels, matrix = cut(self.page.pixels, self.corners + overshoot)
        return pixels, self.to_upload @ matrix

    @property
    def to_upload(self) -> Raster:
        return scaling(size_of(self.page.pixels), (self.page.width, self.page.height))


class Form:
    """Each field's query under its name, and the reference to which the pages of one stack are aligned.

    If none is given, the first page that is placed serves as the reference. Nothing checks that the boxes fit it.
    """

    def __init__(self, fields: Mapping[str, ReadQuery], ink: Ink, reference: Picture | None) -> None:
        self.fields, self.ink, self._given = fields, ink, reference
        self._boxes = {name: query.box for name, query in fields.items() if query.box}
        self._traced_on = next((query.reference_size for query in fields.values()), None)
        self._reference: Reference | None = None
        if reference:
            self._check_size(reference)
            self._check_inside(reference, "reference", "trace the boxes on that same file", "bad_parameter")
            self._reference = Reference(reference, self._boxes, ink)
            if not self._reference.has_print:
                raise CapsnetError("the reference has too little print outside the boxes to align pages by")

    @classmethod
    def of(cls, fields: Mapping[str, ReadQuery], ink: Ink, reference: ImageSource | None) -> Self:
        """The reference is its file's first page."""
        with about_the_reference():
            picture = None if reference is None else decode_page(pages_of(reference)[0], ink)
        return cls(fields, ink, picture)

    @property
    def awaits_first_page(self) -> bool:
        return self._reference is None

    def place(self, page: Picture) -> list[PlacedField]:
        """A page that does not match is refused."""
        if self._reference is None:
            self._boxes = self._scaled_boxes(page)
            self._check_inside(page, "page", GIVE_A_REFERENCE, "page_mismatch")
            self._reference = Reference(page, self._boxes, self.ink)
            return [PlacedField(name, page, corners) for name, corners in self._corners_on(page).items()]
        try:
            return [PlacedField(name, page, corners) for name, corners in self._reference.locate(page.pixels).items()]
        except CapsnetError as error:
            if self._given:
                raise
            raise CapsnetError(f"{error}. The first page served as one: {GIVE_A_REFERENCE}", error.code) from None

    def _check_size(self, reference: Picture) -> None:
        """Another scan has other margins too, so scaled boxes could cut off a digit with nobody to see it."""
        if self._traced_on and self._traced_on != (reference.width, reference.height):
            raise CapsnetError(
                f"the boxes were traced on a page of {self._traced_on[0]}x{self._traced_on[1]} pixels, but the "
                f"reference has {reference.width}x{reference.height}: give that page as the reference, or load the "
                "boxes on this one at /forms, check their places and save them"
            )

    def _scaled_boxes(self, page: Picture) -> dict[str, Bounds]:
        size = page.width, page.height
        scale = np.tile(np.divide(size, self._traced_on or size), 2)
        boxes = {name: query.box for name, query in self.fields.items() if query.box}
        return {name: tuple(np.rint(scale * box).astype(int).tolist()) for name, box in boxes.items()}

    def doubt(self, field: PlacedField) -> Reason | None:
        """Why the field's box may not hold its number, whatever is read there."""
        if not (self._given and self._reference):
            return "no_reference"
        # Made anew for each page: those of 500 fields would take far more memory than the reference does.
        boxes = self._corners_on(self._given)
        around = Surroundings(
            self._given.pixels, boxes[field.name], np.array([*boxes.values()]), self._reference.is_light
        )
        return "outside_box" if around.are_written_on(field.page.pixels, field.corners) else None

    def _corners_on(self, page: Picture) -> dict[str, Raster]:
        to_pixels = scaling((page.width, page.height), size_of(page.pixels))
        corners = np.array([corners_of(box) for box in self._boxes.values()])
        return dict(zip(self._boxes, moved(corners, to_pixels), strict=True))

    def _check_inside(self, page: Picture, what: str, remedy: str, code: str) -> None:
        for name, box in self._boxes.items():
            if box[2] > page.width or box[3] > page.height:
                where, size = ",".join(map(str, box)), f"{page.width}x{page.height}"
                raise CapsnetError(
                    f"the field {name!r} ({where}) reaches outside the {what} of {size} pixels: {remedy}", code
                )


class ReadForm(Task[PlacedField, PlacedField, FieldReading]):
    """Its sources are fields, so that the service can give way to other requests within a page."""

    def __init__(self, model: Model, form: Form) -> None:
        super().__init__(model, form)
        self.form = form
        self._reads = {name: Read(model, query) for name, query in form.fields.items()}

    def prepare(self, source: PlacedField) -> PlacedField:
        return source

    def infer(self, inputs: Sequence[PlacedField]) -> list[FieldReading]:
        return [self._read(field) for field in inputs]

    def read_page(self, page: Page) -> PageResult:
        try:
            return self.page_reading(page, self.infer(self.form.place(decode_page(page, self.form.ink))))
        except CapsnetError as error:
            return failed_page(page, error)

    def page_reading(self, page: Page, readings: Sequence[FieldReading]) -> PageReading:
        is_doubtful = any(reading.status == "uncertain" for reading in readings)
        fields = dict(zip(self._reads, readings, strict=True))
        return PageReading(page=page.number, status="uncertain" if is_doubtful else "ok", fields=fields)

    def _read(self, field: PlacedField) -> FieldReading:
        read, (pixels, to_upload) = self._reads[field.name], field.cut()
        [reading] = read.infer([read.field(pixels, (0, 0, *size_of(pixels)))])
        characters = [replace(one, box=moved_box(one.box, to_upload)) for one in reading.characters]
        reason, page = self.form.doubt(field), field.page
        # The cut may show no print to compare the ink with, so the page around it is looked at too.
        if not (reason or reading.reason) and has_faint_digit(characters, page.pixels, (0, 0, page.width, page.height)):
            reason = "faint"
        if reason:
            reading = replace(reading, status="uncertain", reason=reason, confidence=reading.confidence or 0.0)
        corners = (moved(field.corners, field.to_upload) + 0.5).round(1).tolist()
        return FieldReading(**vars(replace(reading, characters=characters)), corners=corners)


def decode_page(page: Page, ink: Ink) -> Picture:
    return decode(page.open(MAX_PIXELS, PAGE_SIDE), ink)


def failed_page(page: Page, error: CapsnetError) -> FailedPage:
    return FailedPage(page=page.number, code=error.code, detail=str(error))


@contextmanager
def about_the_reference() -> Iterator[None]:
    """So that its errors are not taken for those of a page."""
    try:
        yield
    except CapsnetError as error:
        raise CapsnetError(f"the reference cannot be read: {error}", error.code) from None
