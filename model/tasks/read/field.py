"""Read the one number in an image, or in a box of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from capsnet.model.arrays import Bounds, Floats, Pixels
from capsnet.model.checkpoint.reader import ReaderCard
from capsnet.model.checkpoint.reader_architecture import CHARACTERS
from capsnet.model.errors import CapsnetError, check_choice
from capsnet.model.images.decode import Opened, decode
from capsnet.model.images.ink.paper import shrink
from capsnet.model.images.line import KEPT_SIDE, Cut, Line, find_line, other_lines
from capsnet.model.images.preprocess import to_input
from capsnet.model.options import Ink
from capsnet.model.results.reading import Character, Reading, Reason
from capsnet.model.tasks.base import Task
from capsnet.model.tasks.capsules import lengths_of
from capsnet.model.tasks.model import Model
from capsnet.model.tasks.read import decoding
from capsnet.model.tasks.read.beam_search import Beam, likely_texts
from capsnet.model.tasks.read.pattern import Pattern

_MOST_OBLONG = 100  # a picture this many times as long as it is high would be reduced to 20 rows
_SECOND_LOOK_SIDE = 640  # pixels that a field keeps, in case its line proves to be no number
# These are chances before calibration.
_ALWAYS_CUTS, _SETTLED = 2, 0.98  # so many cuts are read, and the others too unless the answer is this likely by then
_PLAUSIBLE = 0.5  # a line below this is no number, and one above it is never passed over for `blank`
_SURELY_BLANK = 0.9


@dataclass(frozen=True)
class ReadQuery:
    ink: Ink = "auto"
    box: Bounds | None = None
    digits: int | str | None = None
    decimals: int | None = None
    couplings: bool = False

    detail = "read"
    kind = ReaderCard

    def task(self, model: Model) -> "Read":
        return Read(model, self)


@dataclass(frozen=True)
class Field:
    """The line of writing in a part of the upload."""

    line: Line | None  # None if there is no ink
    bounds: Bounds  # of that part, in the upright upload
    size: tuple[int, int]  # the width and height that the part was reduced to, before the line was looked for
    pixels: Pixels  # of that part, reduced further

    def in_upload(self, cut: Cut, box: tuple[float, float, float, float]) -> Bounds:
        """For a box in the strip of `cut`. The result stays within the part."""
        shares = (np.reshape(cut.placement.locate(box), (2, 2)) / self.size).clip(0, 1)
        start, end = np.reshape(self.bounds, (2, 2))
        left, top, right, bottom = np.rint(start + shares * (end - start)).astype(int).ravel().tolist()
        return left, top, right, bottom


@dataclass(frozen=True)
class _Capsules:
    """The network's work on one cut."""

    poses: Floats  # [P, J, 16]
    couplings: Floats  # [T, P, I, J]
    lengths: Floats  # [P, J]
    beam: Beam


@dataclass(frozen=True)
class _Attempt:
    field: Field
    line: Line
    capsules: list[_Capsules]  # of the cuts that were read
    decoded: decoding.Decoded


class Read(Task[Opened, Field, Reading]):
    def __init__(self, model: Model, query: ReadQuery) -> None:
        super().__init__(model, query)
        self.query = query
        self.card = model.checkpoint.card_of(ReaderCard)
        self.kept_side = 2 * KEPT_SIDE if query.box else KEPT_SIDE  # a box may be a small part of its page
        self._pattern = Pattern.parse(query.digits, query.decimals)
        check_choice("ink", query.ink, Ink)

    def prepare(self, source: Opened) -> Field:
        picture = decode(source, self.query.ink, self.query.box)
        width, height = picture.width, picture.height
        if width > max(_MOST_OBLONG * height, KEPT_SIDE):
            raise CapsnetError(f"the image is {width}x{height}, too wide for one number: give a box", "too_large")
        return self.field(picture.pixels, self.query.box or (0, 0, width, height))

    def field(self, pixels: Pixels, bounds: Bounds) -> Field:
        """`pixels` show the `bounds` of the upload."""
        line = find_line(pixels, self.card.architecture.height, self.query.ink)
        return Field(line, bounds, (pixels.shape[1], pixels.shape[0]), shrink(pixels, _SECOND_LOOK_SIDE).copy())

    def infer(self, inputs: Sequence[Field]) -> list[Reading]:
        """Strips differ in width, and padding would change their ends, so each runs alone."""
        return [self._read(field) for field in inputs]

    def _read(self, field: Field) -> Reading:
        if (best := self._best_attempt(field)) is None:
            return self._reading([], None, None)
        characters, confidence = self._characters(best), self.card.calibration.confidence(best.decoded.chance)
        overruled = field.line is not None and best.line is not field.line  # the line finder chose other ink
        doubts: dict[Reason, bool] = {
            "several_numbers": best.line.several,
            "does_not_fit": best.line.squeezed or not best.decoded.fits,
            "unclear": confidence < self.card.calibration.sure or not characters or overruled,
            "ambiguous_separator": best.decoded.ambiguous,
        }
        reason = next((reason for reason, holds in doubts.items() if holds), None)
        return self._reading(characters, round(confidence, 6), reason)

    def _best_attempt(self, field: Field) -> _Attempt | None:
        """None for a blank, which needs every way of looking at the field to show nothing."""
        best = self._attempt(field, field.line) if field.line else None
        if best and best.decoded.plausible > _PLAUSIBLE:
            return best
        if best and best.decoded.blank > _SURELY_BLANK:
            best = None
        if not self.card.several_cuts:
            return best
        small = replace(field, size=(field.pixels.shape[1], field.pixels.shape[0]))
        for line in other_lines(field.pixels, self.card.architecture.height, self.query.ink if best else "auto"):
            other = self._attempt(small, line, give_up=True)
            if other.decoded.plausible > _PLAUSIBLE:
                return other
            if best is None and other.decoded.blank < 1 - _SURELY_BLANK:
                best = other
        return best

    def _attempt(self, field: Field, line: Line, give_up: bool = False) -> _Attempt:
        """With `give_up`, a line whose first cut is no number is read no further."""
        capsules = []
        for cut in line.cuts if self.card.several_cuts else line.cuts[:1]:
            capsules.append(self._capsules(cut))
            decoded = decoding.decode([each.beam for each in capsules], self._pattern)
            settled = len(capsules) >= _ALWAYS_CUTS and max(decoded.chance, decoded.blank) > _SETTLED
            if settled or (give_up and decoded.plausible < _PLAUSIBLE):
                break
        return _Attempt(field, line, capsules, decoded)

    def _capsules(self, cut: Cut) -> _Capsules:
        outputs = self.model.engine.run("read", to_input(cut.strip)[None, None])
        [poses], [couplings] = outputs["poses"], outputs["couplings"]
        lengths = lengths_of(poses)
        beam = likely_texts(self.card.calibration.probabilities(lengths), self._pattern)
        return _Capsules(poses, couplings, lengths, beam)

    def _characters(self, attempt: _Attempt) -> list[Character]:
        decoded, characters = attempt.decoded, []
        cut, capsules = attempt.line.cuts[decoded.cut], attempt.capsules[decoded.cut]
        positions = decoded.positions(self.card.calibration.probabilities(capsules.lengths))
        for mark, position in zip(decoded.text, positions, strict=True):
            place = position, CHARACTERS.index(mark)
            character = Character(
                character=mark,
                probability=round(float(capsules.lengths[place]), 6),
                box=attempt.field.in_upload(cut, self.card.architecture.box(capsules.poses[place], position)),
                pose=capsules.poses[place].copy(),
                couplings=capsules.couplings[:, position].copy() if self.query.couplings else None,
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
