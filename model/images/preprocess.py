"""The one path from a picture to the network's input, for training, evaluation and serving alike."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from capsnet.model.arrays import Bounds, Box, Floats, Pixels
from capsnet.model.images.decode import Opened, Picture, decode
from capsnet.model.images.ink.digit import normalise_digit
from capsnet.model.images.ink.signs import has_sign
from capsnet.model.options import Ink, Method


@dataclass(frozen=True)
class Prepared:
    pixels: Pixels | Floats  # [C, size, size]; floats are a caller's own tensor
    source_box: Box  # where `pixels` lie in the upright original
    blank: bool = False
    signed: bool = False  # a minus or a point stands beside the digit


def prepare(
    opened: Opened, method: Method, size: int, channels: int, ink: Ink = "auto", part: Bounds | None = None
) -> Prepared:
    """With `part`, only that is taken, and `source_box` lies in it."""
    picture = decode(opened, ink, part)
    whole = (0, 0, picture.width, picture.height)
    if method != "digit":
        image = Image.fromarray(picture.pixels).convert("L" if channels == 1 else "RGB")
        if method == "pad":
            return _padded(image, picture, size)
        if method == "crop":  # the middle square, in which angles are as they were
            side = min(picture.width, picture.height)
            left, top = (picture.width - side) / 2, (picture.height - side) / 2
            square = ImageOps.fit(image, (size, size), Image.Resampling.BILINEAR)
            return Prepared(_planes(square), (left, top, left + side, top + side))
        return Prepared(_planes(image.resize((size, size), Image.Resampling.BILINEAR)), whole)
    found = normalise_digit(picture.pixels, size, ink)
    if found is None:
        return Prepared(np.zeros((channels, size, size), np.uint8), whole, blank=True)
    digit, (left, top, right, bottom) = found
    x, y = picture.width / picture.pixels.shape[1], picture.height / picture.pixels.shape[0]
    box = left * x, top * y, right * x, bottom * y
    return Prepared(digit[None].repeat(channels, axis=0), box, signed=has_sign(digit))


def _padded(image: Image.Image, picture: Picture, size: int) -> Prepared:
    """The whole picture in its own proportions, between grey bars."""
    width, height = (max(1, round(side * size / max(image.size))) for side in image.size)
    left, top = (size - width) // 2, (size - height) // 2
    square = Image.new(image.mode, (size, size), "grey")
    square.paste(image.resize((width, height), Image.Resampling.BICUBIC), (left, top))
    x, y = picture.width / width, picture.height / height
    return Prepared(_planes(square), (-left * x, -top * y, (size - left) * x, (size - top) * y))


def _planes(image: Image.Image) -> Pixels:
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)


def to_input(pixels: Pixels | Floats) -> Floats:
    return pixels.astype(np.float32) / np.float32(255 if pixels.dtype == np.uint8 else 1)


def to_picture(planes: Pixels | Floats) -> Pixels:
    """[C, H, W], from 0 to 255, to [H, W] or [H, W, 3]."""
    return (planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0)).astype(np.uint8, order="C")
