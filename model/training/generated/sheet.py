"""A canvas on which glyphs and rules are inked."""

import cv2
import numpy as np
from numpy.random import Generator

from capsnet.model.arrays import Box, Raster
from capsnet.model.training.generated.glyphs import Glyph, Points

_ROWS = 96  # three times a strip's, so that lines drawn without anti-aliasing shrink to smooth ones


class Sheet:
    """Shows `view`, in the glyphs' units. `writing` and `rules` are how much of the light each pixel's ink takes."""

    def __init__(self, view: Box) -> None:
        self.view = left, top, right, bottom = view
        self.scale = _ROWS / (bottom - top)
        columns = max(2, round((right - left) * self.scale / 2)) * 2
        self.writing: Raster = np.zeros((_ROWS, columns), np.uint8)
        self.rules: Raster = np.zeros_like(self.writing)

    def write(self, glyphs: list[Glyph], nib: Raster, random: Generator) -> None:
        """The pen's track is drawn thin, then widened to the shape of its `nib`."""
        track, outlined = np.zeros_like(self.writing), []
        faintest = 205 if random.random() < 0.85 else 90  # some pens run dry from one digit to the next
        ghost = max(0, random.uniform(-60, 60))  # of a display's unlit segments
        for glyph in glyphs:
            lines = glyph.moved(self._pixels(glyph.points)).lines
            if glyph.filled:
                lit = len(lines) - glyph.unlit
                outlined += [(lines[lit:], ghost), (lines[:lit], random.uniform(max(faintest, 150), 255))]
            else:
                cv2.polylines(track, lines, False, (int(random.integers(faintest, 256)),))
        track = cv2.dilate(track, nib)
        for lines, level in outlined:
            cv2.fillPoly(track, lines, (level,))
        self.writing = cv2.max(self.writing, track)

    def rule(
        self, start: tuple[float, float], end: tuple[float, float], width: float, level: int, dash: int = 0
    ) -> None:
        """A straight line. With `dash`, it is dotted, with that many pixels from one dot to the next."""
        ends = self._pixels(np.array([start, end]))
        thickness = max(1, round(width * self.scale))
        if not dash:
            cv2.polylines(self.rules, [ends], False, (level,), thickness)
            return
        length = max(float(np.hypot(*(ends[1] - ends[0]))), 1)
        along = (np.arange(0, length, dash)[:, None] + (0, 0.25 * dash)) / length
        dots = (ends[0] + along[..., None] * (ends[1] - ends[0])).astype(np.int32)
        cv2.polylines(self.rules, list(dots), False, (level,), min(thickness, dash // 2 - 1))

    def _pixels(self, points: Points) -> Raster:
        return np.asarray((points - self.view[:2]) * self.scale + 0.5, np.int32)


def choose_nib(scale: float, random: Generator, usual: float = 7.5) -> Raster:
    """Round like a ballpoint, or flat like a dip pen, whose strokes are thick one way and thin the other."""
    width = float(np.clip(usual * np.exp(random.normal(0, 0.4)), 0.4 * usual, 19)) * scale
    flatness = random.uniform(1, 1.25) if random.random() < 0.65 else random.uniform(1.3, 2)
    angle = random.normal(0, 0.6)
    reach = int(width * flatness / 2) + 1
    y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    along, across = (x + 0.25) * np.cos(angle) + y * np.sin(angle), (y + 0.25) * np.cos(angle) - x * np.sin(angle)
    return np.asarray(np.hypot(along / flatness**0.7, across * flatness) <= max(width / 2, 0.9), np.uint8)
