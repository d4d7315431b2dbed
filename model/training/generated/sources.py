"""Where glyphs other than pen paths come from: pictures of handwritten digits, and fonts."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from numpy.random import Generator

from capsnet.model.arrays import Raster
from capsnet.model.training.generated.fonts import Fonts
from capsnet.model.training.generated.glyphs import Glyph, from_picture

_TRACED_SIDE = 56  # of a picture of a digit, enlarged so that its middle line is smooth


class Sources:
    def __init__(self, fonts: Fonts | None = None, *collections: Mapping[str, Sequence[Raster]]) -> None:
        """Each collection holds pictures, light on black, by digit. The collections are drawn from equally often."""
        self.fonts, self._collections = fonts or Fonts(), collections
        self._traced: dict[tuple[int, bool], Glyph] = {}

    def written(self, digit: str, filled: bool, random: Generator) -> Glyph | None:
        """None if there is no picture of this digit. A picture is traced when first drawn, and kept."""
        if not (holders := [each[digit] for each in self._collections if each.get(digit)]):
            return None
        pictures = holders[random.integers(len(holders))]
        picture = pictures[int(random.integers(len(pictures)))]
        if (key := (id(picture), filled)) not in self._traced:
            enlarged = cv2.resize(picture, (_TRACED_SIDE,) * 2, interpolation=cv2.INTER_CUBIC)
            glyph = from_picture(enlarged, filled, 0, _TRACED_SIDE)
            self._traced[key] = glyph.moved(_upright(glyph.points))
        return self._traced[key]


def _upright(points: Raster) -> Raster:
    """100 high, and with most of its slant gone, since the hand that borrows it adds its own."""
    x, y = points.T
    y = y - y.min()
    centred = y - y.mean()
    x = x - 0.7 * centred * (x @ centred) / max(centred @ centred, 1)
    return np.asarray(np.stack([x, y], 1) * 100 / max(y.max(), 0.7 * np.ptp(x), 1), np.float32)
