"""Let the network judge the ways of cutting a line, and the other lines of a field that shows no number."""

from dataclasses import dataclass

from capsnet.model.arrays import Floats, Pixels
from capsnet.model.images.preprocess import to_input
from capsnet.model.kinds.reader.card import ReaderCard
from capsnet.model.kinds.reader.decoding import Beam, Decoded, decode, likely_texts
from capsnet.model.kinds.reader.line import Cut, Line, other_lines
from capsnet.model.kinds.reader.pattern import Pattern
from capsnet.model.options import Ink
from capsnet.model.tasks.base import Model
from capsnet.model.tasks.capsules import lengths_of

_ALWAYS_CUTS = 2  # are read, and the others too unless the answer is settled by then
# These are probabilities before calibration.
_SETTLED = 0.98
_LIKELY_DIGITS = 0.5  # a line whose digits are less likely than this may be the wrong one
_NEARLY_CERTAIN = 0.9  # that a line shows nothing, or that it shows something


@dataclass(frozen=True)
class CutReading:
    """The network's work on one cut."""

    cut: Cut
    poses: Floats  # [P, J, 16]
    couplings: Floats  # [T, P, I, J]
    lengths: Floats  # [P, J]
    beam: Beam


@dataclass(frozen=True)
class Attempt:
    line: Line
    decoded: Decoded
    surest: CutReading  # of the cuts, for the decoded text


@dataclass(frozen=True)
class LineReader:
    model: Model
    card: ReaderCard
    pattern: Pattern

    def best(self, line: Line | None, pixels: Pixels, ink: Ink) -> Attempt | None:
        """`line` is the one that was found in `pixels`. None means blank: no way of looking shows anything."""
        best = self._attempt(line) if line else None
        if best and best.decoded.digits_probability > _LIKELY_DIGITS:
            return best
        if best and best.decoded.blank_probability > _NEARLY_CERTAIN and not best.line.is_lone_stroke:
            best = None
        if not self.card.several_cuts:
            return best
        for other_line in other_lines(pixels, self.card.architecture.height, ink if best else "auto"):
            other = self._attempt(other_line, give_up=True)
            if other.decoded.digits_probability > _LIKELY_DIGITS:
                return other
            if best is None and other.decoded.blank_probability < 1 - _NEARLY_CERTAIN:
                best = other
        return best

    def _attempt(self, line: Line, give_up: bool = False) -> Attempt:
        """With `give_up`, a line is read no further once it is unlikely to be a number."""
        readings = []
        for cut in line.cuts if self.card.several_cuts else line.cuts[:1]:
            readings.append(self._read(cut))
            decoded = decode([reading.beam for reading in readings], self.pattern)
            settled = len(readings) >= _ALWAYS_CUTS and max(decoded.probability, decoded.blank_probability) > _SETTLED
            if settled or (give_up and decoded.digits_probability < _LIKELY_DIGITS):
                break
        return Attempt(line, decoded, readings[decoded.cut])

    def _read(self, cut: Cut) -> CutReading:
        outputs = self.model.engine.run("read", to_input(cut.strip)[None, None])
        [poses], [couplings] = outputs["poses"], outputs["couplings"]
        lengths = lengths_of(poses)
        beam = likely_texts(self.card.calibration.probabilities(lengths), self.pattern)
        return CutReading(cut, poses, couplings, lengths, beam)
