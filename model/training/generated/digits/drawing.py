"""Characters alone or in a row, light on black, from the hands that write a reader's fields."""

import cv2
import numpy as np
from numpy.random import Generator

from capsnet.model.arrays import Raster
from capsnet.model.training.generated.glyphs import Glyph
from capsnet.model.training.generated.hand import Hand
from capsnet.model.training.generated.layout import set_freely
from capsnet.model.training.generated.sheet import Sheet, choose_nib
from capsnet.model.training.generated.sources import Sources
from capsnet.model.training.generated.wording import Token, pick

_ROOM = 35  # around the strokes, in the glyphs' units: enough for a box


def any_hand(sources: Sources, random: Generator) -> Hand:
    return Hand(sources, random, pick(("font", "forms", "bold pictures"), random))


def inked(strokes: list[Glyph], random: Generator) -> Sheet:
    points = np.concatenate([glyph.points for glyph in strokes])
    sheet = Sheet((*(points.min(axis=0) - _ROOM), *(points.max(axis=0) + _ROOM)))
    sheet.write(strokes, choose_nib(sheet.scale, random), random)
    return sheet


def drawn(tokens: list[Token], hand: Hand, random: Generator) -> Raster:
    """Cropped to its edges."""
    ink = inked(set_freely(tokens, hand, random).strokes, random).writing
    x, y, width, height = cv2.boundingRect(ink)
    return ink[y : y + height, x : x + width] if width else ink


def placed(glyph: Raster, shape: tuple[int, int], height: float, x: float, y: float, stretch: float = 1) -> Raster:
    """An empty canvas of `shape`, with the glyph `height` pixels high and centred on `x`, `y`."""
    scale = height / max(len(glyph), 0.8 * glyph.shape[1])
    size = max(1, round(glyph.shape[1] * scale * stretch)), max(1, round(len(glyph) * scale))
    small = cv2.resize(glyph, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
    return cv2.warpAffine(small, np.array([[1, 0, x - size[0] / 2], [0, 1, y - size[1] / 2]]), shape[::-1])
