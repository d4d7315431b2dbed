"""From each character's probability at each position to likely texts, by CTC's beam search, and then to one answer."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from capsnet.model.arrays import Floats
from capsnet.model.kinds.reader.card import CHARACTERS
from capsnet.model.kinds.reader.pattern import SEPARATOR, Pattern
from capsnet.model.options import NOTHING, OTHER

_GAP, _POINT = CHARACTERS.index(NOTHING), CHARACTERS.index(SEPARATOR)
_UNLIKELY = 1e-3  # a character less likely than this at a position is not tried there
_HOPELESS = 1e-4  # a prefix this much less likely than the best is dropped
# Together these bound the work at a position, whatever the image and the pattern.
_BEAM_WIDTH, _MOST_TRIED = 12, 4
_PER_SHAPE = 2  # prefixes kept for each count of digits and decimals, when the search must fit a pattern

# The prior probability that a field breaks the pattern which its caller gave. Numbers that break it count this much.
_BREAKS_PATTERN = 0.02
_CONCEIVABLE = 1e-3  # the probability from which a plain number is the best guess, however likely a date or a word is
_MAYBE_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")


@dataclass(slots=True)
class Prefix:
    """The paths through the positions so far that spell one text."""

    in_gap: float = 0  # the probability of those that end after the text's last character
    in_mark: float = 0  # and of those that end on it
    strongest: float = -1
    starts: tuple[int, ...] = ()  # where each character begins, on the strongest of the paths

    @property
    def probability(self) -> float:
        return self.in_gap + self.in_mark

    def add(self, in_gap: float, in_mark: float, starts: tuple[int, ...]) -> None:
        self.in_gap += in_gap
        self.in_mark += in_mark
        if in_gap + in_mark > self.strongest:
            self.strongest, self.starts = in_gap + in_mark, starts


Beam = dict[str, Prefix]


def likely_texts(probabilities: Floats, pattern: Pattern) -> Beam:
    """`probabilities` are [P, J]. If the likely numbers do not fit `pattern`, the likeliest that do are added."""
    likely = _likely(probabilities)
    beam = _search(likely, _best)
    if any(map(pattern.fits, beam)) or not any(map(Pattern().fits, beam)):
        return beam
    forced = _search(_conceivable(probabilities, likely, pattern), lambda beam: _best_of_each_shape(beam, pattern))
    return {text: prefix for text, prefix in forced.items() if pattern.fits(text) and text[-1].isdigit()} | beam


def _search(probabilities: Floats, prune: Callable[[Beam], Beam]) -> Beam:
    """A character is tried only where its probability is not 0. A run of other marks counts as one."""
    beam: Beam = {"": Prefix(in_gap=1)}
    for position, p in enumerate(probabilities.tolist()):
        marks = [(mark, probability) for mark, probability in zip(CHARACTERS, p, strict=True) if mark and probability]
        longer: Beam = defaultdict(Prefix)
        for text, prefix in beam.items():
            total, last = prefix.probability, text[-1:]
            continuing = total if last == OTHER else prefix.in_mark
            longer[text].add(total * p[_GAP], continuing * p[CHARACTERS.index(last)], prefix.starts)
            for mark, probability in marks:
                if not mark == last == OTHER:
                    before = prefix.in_gap if mark == last else total  # a repeat needs a gap before it
                    longer[text + mark].add(0, before * probability, (*prefix.starts, position))
        beam = prune(longer) if marks else longer
    return dict(beam)


def _likely(probabilities: Floats) -> Floats:
    """What is left out is shared among the rest. Otherwise a long strip's probability would drain away."""
    least = np.maximum(np.sort(probabilities)[:, -_MOST_TRIED, None], _UNLIKELY)
    kept = probabilities * ((probabilities >= least) | (np.arange(len(CHARACTERS)) == _GAP))
    likely: Floats = kept / kept.sum(axis=1, keepdims=True)
    return likely


def _conceivable(probabilities: Floats, likely: Floats, pattern: Pattern) -> Floats:
    """Enough to fit the pattern: whatever is likely, and each position's likeliest digit.

    A separator may be too faint to see, so if one is expected it may be in any gap.
    """
    tried, best = likely.copy(), (np.arange(len(likely)), probabilities[:, :10].argmax(axis=1))
    tried[best] = np.maximum(tried[best], probabilities[best])
    if pattern.decimals:
        tried[:, _POINT] = np.maximum(tried[:, _POINT], _UNLIKELY * tried[:, _GAP])
    return tried


def _ranked(beam: Beam) -> list[tuple[str, Prefix]]:
    return sorted(beam.items(), key=lambda item: -item[1].probability)


def _best(beam: Beam) -> Beam:
    ranked = _ranked(beam)[:_BEAM_WIDTH]
    return {text: prefix for text, prefix in ranked if prefix.probability >= _HOPELESS * ranked[0][1].probability}


def _best_of_each_shape(beam: Beam, pattern: Pattern) -> Beam:
    """So that likely prefixes which will not fit do not crowd out those which will."""
    kept: Beam = {}
    seen = Counter[object]()
    for text, prefix in _ranked(beam):
        if len(kept) == _BEAM_WIDTH:
            break
        if (shape := pattern.shape_so_far(text)) and seen[shape] < _PER_SHAPE:
            seen[shape] += 1
            kept[text] = prefix
    return kept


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
    # A clear number of another length is conceivable too, and gets the likeliest reading that fits.
    answer = number if probabilities[number] and probabilities[number] + misfits >= _CONCEIVABLE else likeliest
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
