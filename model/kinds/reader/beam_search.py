"""CTC's prefix beam search: from each character's probability at each position of a strip to its likely texts."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from capsnet.model.arrays import Floats
from capsnet.model.kinds.reader.architecture import CHARACTERS
from capsnet.model.kinds.reader.pattern import SEPARATOR, Pattern
from capsnet.model.options import NOTHING, OTHER

_GAP, _POINT = CHARACTERS.index(NOTHING), CHARACTERS.index(SEPARATOR)
_UNLIKELY = 1e-3  # a character less likely than this at a position is not tried there
_HOPELESS = 1e-4  # a prefix this much less likely than the best is dropped
# Together these bound the work at a position, whatever the image and the pattern.
_BEAM_WIDTH, _MOST_TRIED = 12, 4
_PER_SHAPE = 2  # prefixes kept for each count of digits and decimals, when the search must fit a pattern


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
