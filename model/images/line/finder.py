"""Find the line of writing in a tight field, a loose crop or a photo."""

import math
from dataclasses import dataclass, replace

import cv2

from capsnet.model.arrays import Raster
from capsnet.model.images.ink.polarity import ink_is_light
from capsnet.model.images.line.ink import darker_than_paper
from capsnet.model.images.line.search import Found, search
from capsnet.model.images.line.strip import MAX_ASPECT, Box, cut_strip, frame
from capsnet.model.images.line.view import Placement, View
from capsnet.model.options import Ink

KEPT_SIDE = 2000  # the pixels along its longer side that a picture should keep when it is decoded
_SEARCH_PIXELS = 500_000  # a larger picture is reduced for the first search
_THINNEST, _LONGEST = 4, 4000  # pixels a side, for that search
_LOOSE = 0.2  # a line lower than this share of the picture gets a closer look
_CLOSE_ROWS = 28, 48  # the height that it is brought within for that look
_ABOVE, _BESIDE = 0.55, 3  # what that look takes in around it, in its heights
_STROKE_WINDOW = 0.6  # in heights of the writing: anything dark and wider is a shadow
_MOST_SQUEEZE = 1.5  # that leaves a line legible


@dataclass(frozen=True)
class Line:
    strip: Raster  # [height, W], ink light
    placement: Placement
    several: bool  # there is another line of writing, or a second number on this one
    squeezed: bool  # the line was too long for a strip

    @property
    def box(self) -> Box:
        """What the strip shows, in the picture's pixels. It may reach beyond the picture."""
        left, top, right, bottom = self.placement.box
        rise = abs(self.placement.slope) * (right - left) / 2
        return left, top - rise, right, bottom + rise

    def locate(self, box: Box) -> Box:
        """From the strip's pixels to the picture's."""
        return self.placement.locate(box)


def find_line(pixels: Raster, height: int, ink: Ink = "auto") -> Line | None:
    """`pixels` are grey or RGB. None if there is no ink."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels
    scale = min(1, math.sqrt(_SEARCH_PIXELS / grey.size), _LONGEST / max(grey.shape))
    view = View.of(grey, (0, 0, grey.shape[1], grey.shape[0]), scale)
    if min(view.pixels.shape) < _THINNEST:
        return None
    if ink == "light" or (ink == "auto" and ink_is_light(view.pixels)):
        grey, view = cv2.bitwise_not(grey), replace(view, pixels=cv2.bitwise_not(view.pixels))
    if (found := search(view.pixels)) is None:
        return None
    if found.slope or found.framed or found.height < _LOOSE * len(view.pixels):
        closer = _closer(grey, view, found)
        if again := search(closer.pixels, has_margin=True):
            view, found = closer, replace(again, several=found.several or again.several)

    strength = darker_than_paper(view.pixels, max(5, _STROKE_WINDOW * found.height))
    strip, (left, top, right, bottom) = cut_strip(strength, strength * found.writing, frame(found.bounds), height)
    placement = Placement(strip.shape[::-1], view.placement.locate((left, top, right, bottom)), view.placement.slope)
    return Line(strip, placement, found.several, right - left > _MOST_SQUEEZE * MAX_ASPECT * (bottom - top))


def _closer(grey: Raster, view: View, found: Found) -> View:
    """The line and a little around it, level. A box around the line now runs across the view, and so is a rule."""
    left, top, right, bottom = view.placement.locate(found.bounds)
    size = (bottom - top) * found.height / (found.bounds[3] - found.bounds[1])
    middle, above, beside = (top + bottom) / 2, (0.5 + _ABOVE) * size, (0.2 if found.framed else _BESIDE) * size
    scale = min(max(size, _CLOSE_ROWS[0]), _CLOSE_ROWS[1]) / size
    box = left - beside, middle - above, right + beside, middle + above
    return View.of(grey, box, min(scale, _LONGEST / (right - left)), found.slope)
