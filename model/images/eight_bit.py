"""Pixels of any depth become 8-bit, a tile at a time, so that a large image is never copied whole."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from capsnet.model.arrays import Bounds
from capsnet.model.errors import CapsnetError

_TILE = 512
# Cameras and scanners store 1, 8 or 12 bits in deeper files, and do not say so. White is the first that fits.
_WHITES = (1, 255, 4095, 65535)


def from_array(array: NDArray[Any]) -> Image.Image:
    """[H, W] or [H, W, 1 to 4]: booleans, uint16, or numbers from 0 to 255, or floats from 0 to 1."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)):
        raise CapsnetError(f"an image array must be [H, W] or [H, W, 1 to 4], not {list(array.shape)}")
    if array.dtype == np.uint8:
        return Image.fromarray(array)
    if array.dtype == np.uint16:
        return _to_bytes(array, _white(float(array.max())))
    if array.dtype.kind not in "biuf" or not 0 <= array.min() <= array.max() <= 255:
        raise CapsnetError(f"an image array of {array.dtype} must hold numbers from 0 to 1, or from 0 to 255")
    return Image.fromarray(np.rint(array * (255.0 if array.max() <= 1 else 1.0)).astype(np.uint8))


def eight_bit(image: Image.Image, part: Bounds | None = None, factors: tuple[int, int] = (1, 1)) -> Image.Image:
    """`part` of the image, with its width and height reduced by `factors`, as L, LA, RGB or RGBA."""
    whole, white = (0, 0, *image.size), None
    is_deep = image.mode in ("I", "F") or image.mode.startswith("I;16")
    mode = ("L" if is_deep or image.mode in ("1", "L", "LA", "La") else "RGB") + "A" * image.has_transparency_data
    if part is None and factors == (1, 1) and image.mode == mode:
        return image
    if is_deep:  # Pillow's `convert` would clip these to white
        white = _white(max(float(_deep_values(image.crop(tile)).max()) for tile in _tiles(whole, _TILE, _TILE)))
    left, top, right, bottom = part = part or whole
    x, y = factors
    result = Image.new(mode, (math.ceil((right - left) / x), math.ceil((bottom - top) / y)))
    for tile in _tiles(part, x * math.ceil(_TILE / x), y * math.ceil(_TILE / y)):
        piece = _scaled(image.crop(tile), white) if white else image.crop(tile)
        piece = piece if piece.mode == mode else piece.convert(mode)
        result.paste(piece.reduce(factors), ((tile[0] - left) // x, (tile[1] - top) // y))
    return result


def _tiles(part: Bounds, width: int, height: int) -> Iterator[Bounds]:
    left, top, right, bottom = part
    for y in range(top, bottom, height):
        for x in range(left, right, width):
            yield x, y, min(x + width, right), min(y + height, bottom)


def _white(peak: float) -> float:
    return next((white for white in _WHITES if peak <= white), peak)


def _to_bytes(values: NDArray[Any], white: float) -> Image.Image:
    return Image.fromarray(np.rint(values * np.float32(255 / white)).astype(np.uint8))


def _deep_values(image: Image.Image) -> NDArray[np.float32]:
    return np.nan_to_num(np.asarray(image).astype(np.float32), copy=False, posinf=0, neginf=0).clip(0, None)


def _scaled(image: Image.Image, white: float) -> Image.Image:
    values = _deep_values(image)
    grey = _to_bytes(values, white)
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey
