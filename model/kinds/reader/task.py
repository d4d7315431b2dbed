"""Read the one number in an image, or in a box of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from capsnet.model.arrays import Bounds, Box, Pixels, Raster
from capsnet.model.errors import CapsnetError, check_choice
from capsnet.model.images.decode import Opened, decode
from capsnet.model.images.ink.paper import shrink
from capsnet.model.kinds.reader.attempts import Attempt, LineReader
from capsnet.model.kinds.reader.card import CHARACTERS, ReaderCard
from capsnet.model.kinds.reader.line import FIELD_SIDE, Line, find_line
from capsnet.model.kinds.reader.line.faintness import any_is_faint
from capsnet.model.kinds.reader.pattern import Pattern
from capsnet.model.kinds.reader.results import Character, Reading, Reason
from capsnet.model.options import Ink
from capsnet.model.tasks.base import Model, Task

_MOST_OBLONG = 100  # a picture this many times as long as it is high would be reduced to 20 rows
_SECOND_LOOK_SIDE = 640  # pixels that a field keeps, in case its line proves to be no number


@dataclass(frozen=True)
class ReadQuery:
    ink: Ink = "auto"
    box: Bounds | None = None
    digits: int | str | None = None
    decimals: int | None = None
    couplings: bool = False
    reference_size: tuple[int, int] | None = None  # of the page on which a form's `box` was traced

    detail = "read"
    kind = ReaderCard

    def task(self, model: Model) -> "Read":
        return Read(model, self)


@dataclass(frozen=True)
class Field:
    """The line of writing in a part of the upload."""

    line: Line | None  # None if there is no ink
    bounds: Bounds  # of that part, in the upright upload
    pixels: Pixels  # of that part, reduced

    def in_upload(self, line: Line, box: Box) -> Bounds:
        """For a box in the picture in which `line` was found. The result stays within the part."""
        shares = (np.reshape(box, (2, 2)) / line.picture_size).clip(0, 1)
        start, end = np.reshape(self.bounds, (2, 2))
        left, top, right, bottom = np.rint(start + shares * (end - start)).astype(int).ravel().tolist()
        return left, top, right, bottom


class Read(Task[Opened, Field, Reading]):
    def __init__(self, model: Model, query: ReadQuery) -> None:
        super().__init__(model, query)
        self.query = query
        self.card = model.checkpoint.card_of(ReaderCard)
        self.kept_side = 2 * FIELD_SIDE if query.box else FIELD_SIDE  # a box may be a small part of its page
        self._reader = LineReader(model, self.card, Pattern.parse(query.digits, query.decimals))
        check_choice("ink", query.ink, Ink)

    def prepare(self, source: Opened) -> Field:
        picture = decode(source, self.query.ink, self.query.box)
        width, height = picture.width, picture.height
        if width > max(_MOST_OBLONG * height, FIELD_SIDE):
            raise CapsnetError(f"the image is {width}x{height}, too wide for one number: give a box", "too_large")
        return self.field(picture.pixels, self.query.box or (0, 0, width, height))

    def field(self, pixels: Pixels, bounds: Bounds) -> Field:
        """`pixels` show the `bounds` of the upload."""
        line = find_line(pixels, self.card.architecture.height, self.query.ink)
        return Field(line, bounds, shrink(pixels, _SECOND_LOOK_SIDE).copy())

    def infer(self, inputs: Sequence[Field]) -> list[Reading]:
        """Strips differ in width, and padding would change their ends, so each runs alone."""
        return [self._read(field) for field in inputs]

    def _read(self, field: Field) -> Reading:
        if (best := self._reader.best(field.line, field.pixels, self.query.ink)) is None:
            return self._reading([], None, None)
        characters, confidence = (
            self._characters(best, field),
            self.card.calibration.confidence(best.decoded.probability),
        )
        overruled = field.line is not None and best.line is not field.line  # the line finder chose other ink
        doubts: dict[Reason, bool] = {
            "several_numbers": best.line.several,
            "does_not_fit": best.line.squeezed or not best.decoded.fits,
            "unclear": confidence < self.card.calibration.min_confidence or not characters or overruled,
            "faint": has_faint_digit(characters, field.pixels, field.bounds),
            "ambiguous_separator": best.decoded.ambiguous,
        }
        reason = next((reason for reason, holds in doubts.items() if holds), None)
        return self._reading(characters, round(confidence, 6), reason)

    def _characters(self, attempt: Attempt, field: Field) -> list[Character]:
        surest, characters = attempt.surest, []
        positions = attempt.decoded.positions(self.card.calibration.probabilities(surest.lengths))
        for mark, position in zip(attempt.decoded.text, positions, strict=True):
            place = position, CHARACTERS.index(mark)
            box = surest.cut.placement.locate(self.card.architecture.box(surest.poses[place], position))
            character = Character(
                character=mark,
                probability=round(float(surest.lengths[place]), 6),
                box=field.in_upload(attempt.line, box),
                pose=surest.poses[place].copy(),
                couplings=surest.couplings[:, position].copy() if self.query.couplings else None,
            )
            characters.append(character)
        return characters

    def _reading(self, characters: list[Character], confidence: float | None, reason: Reason | None) -> Reading:
        return Reading(
            model=self.model.name,
            model_version=self.model.version,
            status="uncertain" if reason else "ok" if characters else "blank",
            reason=reason,
            text="".join(character.character for character in characters),
            confidence=confidence,
            characters=characters,
            input_grid=self.card.architecture.input_grid if self.query.couplings else None,
        )


def has_faint_digit(characters: Sequence[Character], pixels: Raster, bounds: Bounds) -> bool:
    """`pixels` show the `bounds` of the upload."""
    if not (boxes := [one.box for one in characters if one.character.isdigit()]):
        return False
    start, end = np.reshape(bounds, (2, 2))
    return any_is_faint(pixels, (boxes - np.tile(start, 2)) * np.tile(pixels.shape[1::-1] / (end - start), 2))
