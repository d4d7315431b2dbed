"""Characters as seven-segment displays and dot-matrix printers make them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from capsnet.model.training.generated.glyphs import Glyph

# Each segment's ends, in a digit 1 wide and 2 high.
_SEGMENTS = {
    "a": (0, 0, 1, 0),
    "b": (1, 0, 1, 1),
    "c": (1, 1, 1, 2),
    "d": (0, 2, 1, 2),
    "e": (0, 1, 0, 2),
    "f": (0, 0, 0, 1),
    "g": (0, 1, 1, 1),
}
# The segments that each character lights. Displays differ in their 6, 7 and 9.
_LIT = {"0": "abcdef", "1": "bc", "2": "abdeg", "3": "abcdg", "4": "bcfg", "5": "acdfg", "8": "abcdefg", "-": "g"}
_LIT |= {"6": "acdefg acdefg cdefg", "7": "abc abcf", "9": "abcdfg abcdfg abcfg"}


@dataclass(frozen=True)
class Display:
    """The shape of a seven-segment digit, in the glyphs' units."""

    width: float
    thickness: float
    gap: float  # between two segments
    point: float  # the side of its point

    @classmethod
    def choose(cls, random: Generator) -> Self:
        thickness = random.uniform(5, 17)
        gap = random.uniform(0.1, 1) ** 2 * 6
        return cls(random.uniform(30, 56), thickness, gap, max(7, thickness * random.uniform(0.7, 1.2)))

    def show(self, character: str, random: Generator) -> Glyph | None:
        """None for a character that it cannot show."""
        if character in (".", ",", ":"):
            square = self.point * np.array([(0, 0), (1, 0), (1, -1), (0, -1)])
            dots = [square + np.array([0, y]) for y in ((36, 76) if character == ":" else (102,))]
            return Glyph(np.concatenate(dots), tuple(range(0, 4 * len(dots), 4)), filled=True)
        if character not in _LIT:
            return None
        lit = str(random.choice(_LIT[character].split()))
        outlines = [self._segment(name) for name in sorted(_SEGMENTS, key=lambda name: name not in lit)]
        return Glyph(np.concatenate(outlines), tuple(range(0, 6 * len(outlines), 6)), True, unlit=7 - len(lit))

    def _segment(self, name: str) -> np.ndarray:
        half = self.thickness / 2
        start, end = np.reshape(_SEGMENTS[name], (2, 2)) * (self.width, 50 - half) + half
        along = (end - start) / np.linalg.norm(end - start)
        start, end, tip, side = start + self.gap * along, end - self.gap * along, half * along, half * along[::-1]
        return np.array([start, start + tip + side, end - tip + side, end, end - tip - side, start + tip - side])


def dotted(track: Glyph, rows: int) -> Glyph:
    """The dots of a grid, `rows` to a digit's height, that lie on a pen's track. Each is a stroke of no length."""
    pitch = 90 / (rows - 1)
    cells = np.round((track.points - (track.points[:, 0].min(), 5)) / pitch)
    cells, counts = np.unique(cells, axis=0, return_counts=True)
    dots = cells[counts >= 0.4 * np.median(counts)] * pitch + 5  # a track that only grazes a cell leaves no dot
    return Glyph(dots.repeat(2, axis=0), tuple(range(0, 2 * len(dots), 2)))
