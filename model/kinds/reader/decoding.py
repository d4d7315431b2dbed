"""Choose one answer from the likely texts of several cuts of a line."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from capsnet.model.arrays import Floats
from capsnet.model.kinds.reader.architecture import CHARACTERS
from capsnet.model.kinds.reader.beam_search import Beam
from capsnet.model.kinds.reader.pattern import SEPARATOR, Pattern

# The prior probability that a field breaks the pattern which its caller gave. Numbers that break it count this much.
_BREAKS_PATTERN = 0.02
_CONCEIVABLE = 1e-3  # the probability from which a plain number is the best guess, however likely a date or a word is
_MAYBE_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")


@dataclass(frozen=True)
class Decoded:
    text: str
    probability: float  # that `text` is right, before calibration
    digits_probability: float  # that the line has its likeliest digits, whatever else it has, or breaks the pattern
    blank_probability: float  # the probability that nothing is written
    fits: bool  # False if the ink says clearly that the pattern is wrong
    ambiguous: bool  # its only separator could as well mark thousands
    cut: int  # the one that reads `text` most surely
    spans: list[tuple[int, int | None]]  # the positions of that cut among which each character lies

    def positions(self, probabilities: Floats) -> list[int]:
        """Where each character is likeliest, for the `probabilities` [P, J] of `cut`."""
        return [
            start + int(probabilities[start:end, CHARACTERS.index(mark)].argmax())
            for mark, (start, end) in zip(self.text, self.spans, strict=True)
        ]


def decode(beams: Sequence[Beam], pattern: Pattern) -> Decoded:
    """The answer is the likeliest plain number. Each beam counts alike.

    If none is conceivable, as for a clear date, it is the digits and separators of the likeliest text.
    """
    guesses, probabilities, misfits = defaultdict[str, float](float), defaultdict[str, float](float), 0.0
    sources: dict[str, tuple[float, int, str]] = {}
    for cut, beam in enumerate(beams):
        for text, prefix in beam.items():
            share, fits = prefix.probability / len(beams), pattern.fits(text)
            if not fits and Pattern().fits(text):
                misfits += share
            elif answer := pattern.spell(text):  # "1.234" and "1234" may be one number
                guesses[answer] += share
                probabilities[answer] += share * fits
                sources[answer] = max(sources.get(answer, (0, cut, text)), (share, cut, text))
    blank = sum(beam[""].probability for beam in beams if "" in beam) / len(beams)
    fits = sum(probabilities.values()) >= _BREAKS_PATTERN * misfits
    if not guesses:
        return Decoded("", 0, misfits, blank, fits, False, 0, [])
    number, likeliest = max(probabilities, key=probabilities.__getitem__), max(guesses, key=guesses.__getitem__)
    answer = number if probabilities[number] >= _CONCEIVABLE else likeliest
    _, cut, text = sources[answer]
    starts = beams[cut][text].starts
    spans = list(zip(starts, (*starts[1:], None), strict=False))
    ambiguous = pattern.decimals is None and bool(_MAYBE_THOUSANDS.fullmatch(answer))
    probability = probabilities[answer] + ambiguous * probabilities[answer.replace(SEPARATOR, "")]
    probability /= 1 - (1 - _BREAKS_PATTERN) * min(misfits, 1)
    digits_probability = misfits + sum(
        share for guess, share in guesses.items() if _digits(guess) == _digits(likeliest)
    )
    return Decoded(
        answer, probability, digits_probability, blank, fits, ambiguous, cut, [spans[k] for k in pattern.kept(text)]
    )


def _digits(text: str) -> str:
    return text.replace(SEPARATOR, "").removeprefix("-")
