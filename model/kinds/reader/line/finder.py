"""Find the line of writing in a tight field, a loose crop or a photo."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from capsnet.model.arrays import Box, Raster
from capsnet.model.images.ink.paper import darker_than_paper, grey_of, most_contrast
from capsnet.model.images.ink.polarity import ink_is_light
from capsnet.model.kinds.reader.line.search import Found, ink_mask, search
from capsnet.model.kinds.reader.line.strip import MAX_ASPECT, Placement, View, cut_strip, frame
from capsnet.model.options import Ink

FIELD_SIDE = 2000  # the pixels along its longer side that a picture should keep when it is decoded
_SEARCH_PIXELS = 500_000  # a larger picture is reduced for the first search
_THINNEST, _LONGEST = 4, 4000  # pixels a side, for that search
_LOOSE = 0.2  # a line lower than this share of the picture gets a closer look
_CLOSE_ROWS = 28, 48  # the least and the most rows that the line has in that look
_ABOVE, _BESIDE = 0.55, 3  # how far that look reaches around the line, in heights of the line
_STROKE_WINDOW = 0.6  # in heights of the writing: anything dark and wider is a shadow
_MOST_SQUEEZE = 1.5  # a line that must be narrowed by more to fit a strip is no longer legible
# The ways to cut a line: how far the cut reaches beyond its ends and beyond its top and bottom, in its heights, and
# how much it is stretched. The wide ones take in a sign or a digit that the search left out.
_CUTS = (0, 0, 1), (2, 0, 1.2), (0.8, 0.18, 1.1), (2, -0.08, 1)


@dataclass(frozen=True)
class Cut:
    strip: Raster  # [height, W], ink light
    placement: Placement


@dataclass(frozen=True)
class Line:
    cuts: tuple[Cut, ...]  # the likeliest first
    picture_size: tuple[int, int]  # the width and height of the picture that it lies in
    several: bool = False  # there is another line of writing, or a second number on this one
    squeezed: bool = False  # the line was too long for a strip

    @property
    def is_lone_stroke(self) -> bool:
        """Upright, with paper above and below it. It may be a 1, however like a box's side it looks."""
        strip = self.cuts[0].strip
        return strip.shape[1] < strip.shape[0] and bool(strip[[0, -1]].max() < strip.max() / 2)


def find_line(pixels: Raster, height: int, ink: Ink = "auto", rank: int = 0) -> Line | None:
    """`pixels` are grey or RGB. The most prominent line has rank 0. None if there is no ink."""
    grey = grey_of(pixels)
    scale = min(1, math.sqrt(_SEARCH_PIXELS / grey.size), _LONGEST / max(grey.shape))
    view = View.of(grey, (0, 0, grey.shape[1], grey.shape[0]), scale)
    if min(view.pixels.shape) < _THINNEST:
        return None
    if ink == "light" or (ink == "auto" and ink_is_light(view.pixels)):
        grey, view = cv2.bitwise_not(grey), replace(view, pixels=cv2.bitwise_not(view.pixels))
    if (found := search(view.pixels, rank=rank)) is None:
        return None
    if found.slope or found.framed or found.height < _LOOSE * len(view.pixels):
        closer = _closer(grey, view, found)
        if again := search(closer.pixels, has_margin=True):
            view, found = closer, replace(again, several=found.several or again.several)
    strength = darker_than_paper(view.pixels, max(5, _STROKE_WINDOW * found.height))
    left, top, right, bottom = frame(found.bounds)
    cuts = _cuts(view, strength, strength * found.writing, found.bounds, height)
    return Line(cuts, grey.shape[::-1], found.several, right - left > _MOST_SQUEEZE * MAX_ASPECT * (bottom - top))


def other_lines(pixels: Raster, height: int, ink: Ink) -> Iterator[Line]:
    """What `find_line` may miss: the runner-up, the other polarity, ink that differs only in hue, and dots."""
    planes: list[tuple[Raster, Ink]] = [(grey_of(pixels), ink)]
    if pixels.ndim == 3:
        planes.append((most_contrast(cv2.addWeighted(pixels, 1, cv2.merge([planes[0][0]] * 3), -1, 128)), "auto"))
    for plane, polarity in planes:
        for grey in {"dark": [plane], "light": [~plane], "auto": [plane, ~plane]}[polarity]:
            strength = darker_than_paper(grey, max(5, _STROKE_WINDOW / 2 * min(grey.shape)))
            x, y, width, rows = cv2.boundingRect(ink_mask(strength))
            if rows >= _THINNEST:
                yield from filter(None, (find_line(grey, height, "dark", rank) for rank in (0, 1)))
                whole = View(grey, Placement(grey.shape[::-1], (0, 0, grey.shape[1], grey.shape[0])))
                yield Line(_cuts(whole, strength, strength, (x, y, x + width, y + rows), height), grey.shape[::-1])


def _cuts(view: View, strength: Raster, writing: Raster, bounds: Box, height: int) -> tuple[Cut, ...]:
    left, top, right, bottom = bounds
    cuts, size = [], bottom - top
    for beside, above, stretch in _CUTS:
        sides = np.clip((left - beside * size, right + beside * size), 0, strength.shape[1])
        box = frame((sides[0], top - above * size, sides[1], bottom + above * size))
        strip, box = cut_strip(strength, writing, box, height, stretch)
        cuts.append(Cut(strip, Placement(strip.shape[::-1], view.placement.locate(box), view.placement.slope)))
    return tuple(cuts)


def _closer(grey: Raster, view: View, found: Found) -> View:
    """The line and a little around it, level. A box around the line now runs across the view, and so is a rule."""
    left, top, right, bottom = view.placement.locate(found.bounds)
    size = (bottom - top) * found.height / (found.bounds[3] - found.bounds[1])
    middle, above, beside = (top + bottom) / 2, (0.5 + _ABOVE) * size, (0.2 if found.framed else _BESIDE) * size
    scale = min(max(size, _CLOSE_ROWS[0]), _CLOSE_ROWS[1]) / size
    box = left - beside, middle - above, right + beside, middle + above
    return View.of(grey, box, min(scale, _LONGEST / (right - left)), found.slope)
