"""Glyphs from the fonts in a folder, or else from the one that Pillow carries."""

import string
from pathlib import Path
from typing import cast

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from capsnet.model.arrays import Raster
from capsnet.model.errors import CapsnetError
from capsnet.model.training.generated.glyphs import Glyph, from_picture

Font = ImageFont.FreeTypeFont

_SIZE = 64
_IN_NO_FONT = "\uffff"  # shows what a font draws for a character that it lacks
_STAND_INS = {"\N{EN DASH}": "-", "°": "%"}  # any other that Pillow's font lacks is a currency


class Fonts:
    """Glyphs are traced when first drawn, and kept."""

    def __init__(self, folder: str | None = None) -> None:
        families: dict[str, list[Font]] = {}
        for path in sorted(Path(folder).rglob("*.[oOtT][tT][fF]")) if folder else []:
            try:
                font = ImageFont.truetype(path, _SIZE)
            except OSError as error:
                raise CapsnetError(f"cannot read the font {path}: {error}") from None
            if len({_rendered(digit, font).tobytes() for digit in string.digits}) == 10:  # not ten empty boxes
                families.setdefault(font.getname()[0] or path.stem, []).append(font)
        if folder and not families:
            raise CapsnetError(f"{folder} holds no .ttf or .otf font with digits")
        self.names = tuple(sorted(families))
        self._default = cast(Font, ImageFont.load_default(_SIZE))
        self._families = [families[name] for name in self.names] or [[self._default]]
        self._traced: dict[tuple[Font, str, bool], Glyph] = {}

    def choose(self, random: Generator) -> Font:
        """A family is drawn first, so that one with many weights counts no more than the others."""
        family = self._families[random.integers(len(self._families))]
        return family[int(random.integers(len(family)))]

    def glyph(self, character: str, font: Font, filled: bool) -> Glyph:
        """Another font stands in if this one lacks the character, and another character if all do."""
        key = font, character, filled
        if key not in self._traced:
            fonts = (font, self._default, *(family[0] for family in self._families))
            if not (holder := next((each for each in fonts if _has(each, character)), None)):
                holder, character = self._default, _STAND_INS.get(character, "$")
            _, top, _, bottom = (edge + _SIZE // 4 for edge in holder.getbbox("8"))
            self._traced[key] = from_picture(_rendered(character, holder), filled, top, bottom)
        return self._traced[key]


def _has(font: Font, character: str) -> bool:
    picture = _rendered(character, font)
    return bool(picture.any()) and not np.array_equal(picture, _rendered(_IN_NO_FONT, font))


def _rendered(character: str, font: Font) -> Raster:
    canvas = Image.new("L", (2 * _SIZE,) * 2)
    ImageDraw.Draw(canvas).text((_SIZE // 3, _SIZE // 4), character, 255, font)
    return np.asarray(canvas)
