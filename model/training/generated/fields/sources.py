"""Where glyphs other than pen paths come from: pictures of handwritten digits, and fonts."""

from collections.abc import Sequence
from itertools import chain
from typing import cast

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from capsnet.model.arrays import Raster
from capsnet.model.training.generated.fields.glyphs import Glyph, from_picture

Font = ImageFont.FreeTypeFont

_FONT_SIZE = 64
_IN_NO_FONT = "\uffff"  # shows what a font draws for a character that it lacks
_TRACED_SIDE = 56  # of a picture of a digit, enlarged so that its middle line is smooth


class Sources:
    """Glyphs are traced when first drawn, and kept."""

    def __init__(
        self, families: Sequence[Sequence[Font]] = (), pictures: dict[str, list[Raster]] | None = None
    ) -> None:
        """`pictures` are light on black, by digit. Without `families` there is only the font that Pillow carries."""
        self._default = cast(Font, ImageFont.load_default(_FONT_SIZE))
        resized = [[font.font_variant(size=_FONT_SIZE) for font in family] for family in families]
        self._families = resized or [[self._default]]
        self._pictures = pictures or {}
        self._traced: dict[tuple[object, str, bool], Glyph] = {}

    @property
    def has_pictures(self) -> bool:
        return bool(self._pictures)

    def font(self, random: Generator) -> Font:
        """A family is drawn first, so that one with many weights counts no more than the others."""
        family = self._families[random.integers(len(self._families))]
        return family[int(random.integers(len(family)))]

    def printed(self, character: str, font: Font, filled: bool) -> Glyph:
        key = font, character, filled
        if key not in self._traced:
            others = (family[0] for family in self._families)
            font = next((each for each in chain([font, self._default], others) if _has(each, character)), font)
            picture = _rendered(character, font)
            _, top, _, bottom = (edge + _FONT_SIZE // 4 for edge in font.getbbox("8"))
            self._traced[key] = from_picture(picture, filled, top, bottom)
        return self._traced[key]

    def written(self, digit: str, filled: bool, random: Generator) -> Glyph:
        index = int(random.integers(len(self._pictures[digit])))
        key = index, digit, filled
        if key not in self._traced:
            picture = cv2.resize(self._pictures[digit][index], (_TRACED_SIDE,) * 2, interpolation=cv2.INTER_CUBIC)
            glyph = from_picture(picture, filled, 0, _TRACED_SIDE)
            self._traced[key] = glyph.moved(_upright(glyph.points))
        return self._traced[key]


def _has(font: Font, character: str) -> bool:
    picture = _rendered(character, font)
    return bool(picture.any()) and not np.array_equal(picture, _rendered(_IN_NO_FONT, font))


def _rendered(character: str, font: Font) -> Raster:
    canvas = Image.new("L", (2 * _FONT_SIZE,) * 2)
    ImageDraw.Draw(canvas).text((_FONT_SIZE // 3, _FONT_SIZE // 4), character, 255, font)
    return np.asarray(canvas)


def _upright(points: Raster) -> Raster:
    """100 high, and with most of its slant gone, since the hand that borrows it adds its own."""
    x, y = points.T
    y = y - y.min()
    centred = y - y.mean()
    x = x - 0.7 * centred * (x @ centred) / max(centred @ centred, 1)
    return np.asarray(np.stack([x, y], 1) * 100 / max(y.max(), 0.7 * np.ptp(x), 1), np.float32)
