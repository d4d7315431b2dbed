"""Draw things on their picture."""

import io
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from capsnet.model.images.decode import Picture
from capsnet.model.kinds.finder.results import Thing

_SMALLEST_SIDE = 480  # a smaller picture is enlarged, so that the lines are fine
_LEAST_NAMED = 14  # pixels: a smaller thing would be hidden by its text


@dataclass(frozen=True)
class Mark:
    """In the upright original's pixels. A box or an arrow of NaN is not drawn."""

    centre: ArrayLike
    box: ArrayLike
    arrow: ArrayLike  # head minus tail
    colour: str
    text: str = ""

    @classmethod
    def of(cls, thing: Thing, colour: str, text: str = "") -> "Mark":
        return cls((thing.x, thing.y), thing.box, thing.arrow, colour, text)


def drawn(picture: Picture, marks: Iterable[Mark], longest: int) -> bytes:
    """A JPEG, whose longer side has at most `longest` pixels."""
    image, side = Image.fromarray(picture.pixels).convert("RGB"), max(picture.width, picture.height)
    scale = min(max(*image.size, _SMALLEST_SIDE), longest) / side
    image = image.resize((max(1, round(scale * picture.width)), max(1, round(scale * picture.height))))
    draw, font, file = ImageDraw.Draw(image), ImageFont.load_default(13), io.BytesIO()
    for mark in marks:
        centre, box, arrow = (scale * np.asarray(each, float) for each in (mark.centre, mark.box, mark.arrow))
        if np.isfinite(box).all():  # white beside each line, which shows on a ground of the mark's own colour
            draw.rectangle((box + np.array([-1, -1, 1, 1])).tolist(), outline="white")
        if np.isfinite(arrow).all():
            head, barb = centre + arrow / 2, 0.12 * arrow[::-1] * (1, -1)
            for colour, width in (("white", 4), (mark.colour, 2)):
                draw.line([*(centre - arrow / 2), *(head - arrow / 8)], colour, width)
            draw.polygon([*head, *(head - arrow / 4 + barb), *(head - arrow / 4 - barb)], mark.colour, "white")
        if np.isnan(box).any():
            box = np.concatenate([centre - _LEAST_NAMED / 2, centre + _LEAST_NAMED / 2])
            draw.ellipse(box.tolist(), outline=mark.colour, width=2)
        else:
            draw.rectangle(box.tolist(), outline=mark.colour, width=1 if np.isfinite(arrow).all() else 2)
        if mark.text and math.dist(box[:2], box[2:]) >= _LEAST_NAMED:
            draw.text((box[0], max(box[1] - 15, 0)), mark.text, "white", font, stroke_width=2, stroke_fill=mark.colour)
    image.save(file, "JPEG", quality=85)
    return file.getvalue()
