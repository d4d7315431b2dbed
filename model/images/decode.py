"""Files, Pillow images and arrays become upright 8-bit pixels, grey or RGB."""

import io
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import TiffImageFile

from capsnet.model.arrays import Bounds, Pixels
from capsnet.model.errors import CapsnetError
from capsnet.model.images.cost import Cost, decoding_cost
from capsnet.model.images.eight_bit import eight_bit, from_array
from capsnet.model.images.formats import read_header
from capsnet.model.images.headers import cut_exif
from capsnet.model.images.tiff import MappedFile
from capsnet.model.images.transparency import flatten, paper_for
from capsnet.model.options import MAX_PIXELS, Ink

ImageSource = str | os.PathLike[str] | bytes | Image.Image | NDArray[Any]

# Larger pictures shrink by a whole factor to no less than this. A digit 1/60 as tall stays legible.
KEPT_SIDE = 1000
# Unless a task asks for more, no more pixels than this are kept. Each takes these bytes on its way to the task.
KEPT_PIXELS, _BYTES_WHEN_KEPT = 9_000_000, 16
_BAND = 1 << 20  # pixels of a larger picture that are copied at once

# The ratios of a pixel's sides that are believed. A standard fax has 2.08. Less does no harm, and more is a mistake.
_OBLONG_PIXELS = 1.4, 4.5
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_FROM_THE_RIGHT, _FROM_BELOW = (2, 3, 7, 8), (3, 4, 6, 7)  # the orientations that reverse the stored columns, or rows


@dataclass(frozen=True)
class Picture:
    pixels: Pixels  # [H, W] or [H, W, 3], perhaps reduced, and square even if the original's are not
    width: int  # of the upright original, or of the box that was taken from it
    height: int


@dataclass(frozen=True)
class Opened:
    """An image whose header has been read and checked. Its pixels may not be decoded yet."""

    image: Image.Image
    size: tuple[int, int]  # as stored: `image.size` is smaller if it will be decoded at a reduced scale
    kept_side: int = KEPT_SIDE
    cost: Cost = field(default_factory=Cost)  # nothing, if it did not come from a file


def read_file(path: str | os.PathLike[str], most: int = -1) -> bytes:
    if not isinstance(path, str | os.PathLike):
        raise CapsnetError(f"an image is a path, bytes, a Pillow image or a NumPy array, not {type(path).__name__}")
    try:
        with Path(path).open("rb") as file:
            return file.read(most)
    except OSError as error:
        raise CapsnetError(f"cannot read {path}: {error.strerror}", "no_image") from None
    except MemoryError:
        raise CapsnetError(f"there is not enough memory to read {path}", "too_large") from None


def open_image(source: ImageSource | MappedFile, max_pixels: int = MAX_PIXELS, kept_side: int = KEPT_SIDE) -> Opened:
    if isinstance(source, np.ndarray):
        source = from_array(source)
    if isinstance(source, Image.Image):
        _check_size(source, max_pixels)
        return Opened(source, source.size, kept_side)
    data = source if isinstance(source, bytes | MappedFile) else read_file(source)
    if not data:
        raise CapsnetError("the image is empty (0 bytes)", "no_image")
    with reading():
        image = read_header(data)
        _check_size(image, max_pixels)
        size = image.size
        if image.format == "JPEG" and (factor := max(size) // kept_side) > 1:
            image.draft(None, (max(1, size[0] // factor), max(1, size[1] // factor)))
        kept = min(round(math.prod((*image.size, *_stretch(image)))), (2 * kept_side) ** 2, KEPT_PIXELS)
        return Opened(image, size, kept_side, decoding_cost(image, size, data, _BYTES_WHEN_KEPT * kept))


def charged_for(opened: Opened, kept_pixels: int, work: int, is_part: bool) -> Opened:
    """With the cost of a task that keeps this many pixels, and has this much work with them."""
    image, memory = opened.image, 0
    if kept_pixels > KEPT_PIXELS:
        is_converted = is_part or image.mode not in ("L", "RGB", "RGBA") or kept_pixels < image.width * image.height
        depth = (1 if image.mode == "L" else 3) + 4 * is_converted + 3 * image.has_transparency_data
        memory = max(0, depth * kept_pixels - _BYTES_WHEN_KEPT * KEPT_PIXELS)
    return replace(opened, cost=replace(opened.cost, work=opened.cost.work + work, memory=opened.cost.memory + memory))


def decode(opened: Opened, ink: Ink = "auto", box: Bounds | None = None, kept_pixels: float = KEPT_PIXELS) -> Picture:
    """`box` is the part to take, in pixels of the upright original. Taking another part decodes nothing again."""
    with reading():
        image, orientation, width, height = _reduced(opened, box, kept_pixels)
        if kept_pixels > KEPT_PIXELS and image.width * image.height > KEPT_PIXELS:
            return Picture(_copied_once(image, orientation, ink), width, height)
        image = image.transpose(_UPRIGHT[orientation]) if orientation in _UPRIGHT else image
        pixels = np.asarray(flatten(image, ink) if image.mode in ("LA", "RGBA") else image)
        if pixels.ndim == 3 and all(np.array_equal(pixels[..., 0], pixels[..., k]) for k in (1, 2)):
            pixels = pixels[..., 0].copy()
    return Picture(pixels, width, height)


def to_file(source: ImageSource) -> bytes:
    """A file that decodes as `source` does."""
    if not isinstance(source, np.ndarray | Image.Image):
        return source if isinstance(source, bytes) else read_file(source)
    image = open_image(source).image
    with reading():
        image.load()
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = image.getexif().get(ExifTags.Base.Orientation, 1)
        file = io.BytesIO()
        eight_bit(image).save(file, "PNG", compress_level=1, exif=exif, dpi=[100 / side for side in _stretch(image)])
    return file.getvalue()


def _reduced(opened: Opened, box: Bounds | None, kept_pixels: float) -> tuple[Image.Image, int, int, int]:
    """8-bit and not yet upright, with its orientation, and the upright full-size width and height."""
    image = opened.image
    image.load()  # first, because a TIFF turns itself upright as it loads
    cut_exif(image)
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    orientation = orientation if orientation in _UPRIGHT else 1
    width, height = opened.size[::-1] if orientation > 4 else opened.size
    part, size = None, image.size
    if box:
        part = _as_stored(box, width, height, orientation, image)
        (width, height), size = (box[2] - box[0], box[3] - box[1]), (part[2] - part[0], part[3] - part[1])
    x, y = _stretch(image)
    longest, count = max(size[0] * x, size[1] * y), math.prod(size) * x * y
    factor = max(int(longest // opened.kept_side), math.ceil(math.sqrt(count / kept_pixels)), 1)
    # A coarse axis is not reduced as far as the fine one, only to be stretched again.
    factors = max(1, int(factor / x)), max(1, int(factor / y))
    image = eight_bit(image, part, factors)
    if x != y:
        square = max(1, round(size[0] * x / factor)), max(1, round(size[1] * y / factor))
        image = image.resize(square, Image.Resampling.BICUBIC)
    return image, orientation, width, height


def _copied_once(image: Image.Image, orientation: int, ink: Ink) -> Pixels:
    """Turning, flattening and `np.asarray` would each make a whole copy, or two."""
    paper = paper_for(image, ink) if image.mode in ("LA", "RGBA") else None
    sides = image.size if orientation > 4 else image.size[::-1]
    pixels = np.empty(sides if image.mode == "L" else (*sides, 3), np.uint8)
    stored = pixels.swapaxes(0, 1) if orientation > 4 else pixels
    stored = stored[:: -1 if orientation in _FROM_BELOW else 1, :: -1 if orientation in _FROM_THE_RIGHT else 1]
    for top in range(0, image.height, rows := max(1, _BAND // image.width)):
        band = image.crop((0, top, image.width, min(top + rows, image.height)))
        if paper:
            band = Image.composite(band.convert("RGB"), Image.new("RGB", band.size, paper), band.getchannel("A"))
        stored[top : top + rows] = np.asarray(band)
    return pixels


def _stretch(image: Image.Image) -> tuple[float, float]:
    """By how much to stretch the image's width and its height, to make its pixels square."""
    across, down = map(float, image.info.get("dpi") or image.info.get("resolution") or (1, 1))
    if isinstance(image, TiffImageFile) and image.width != image.tag_v2[ExifTags.Base.ImageWidth]:
        across, down = down, across  # Pillow turns a TIFF upright, but not its resolution
    finest = max(across, down)
    if not 0 < _OBLONG_PIXELS[0] * min(across, down) <= finest <= _OBLONG_PIXELS[1] * min(across, down):
        return 1, 1
    return finest / across, finest / down


def _as_stored(box: Bounds, width: int, height: int, orientation: int, stored: Image.Image) -> Bounds:
    """Where a box of the upright original lies in the stored image, which may be turned and reduced."""
    left, top, right, bottom = box
    if right > width or bottom > height:
        raise CapsnetError(
            f"the box {left},{top},{right},{bottom} reaches outside the image of {width}x{height} pixels"
        )
    x, y = np.array([left, right]) / width, np.array([top, bottom]) / height
    x, y = (y, x) if orientation > 4 else (x, y)
    x = stored.width * (1 - x[::-1] if orientation in _FROM_THE_RIGHT else x)
    y = stored.height * (1 - y[::-1] if orientation in _FROM_BELOW else y)
    left, top = min(round(x[0]), stored.width - 1), min(round(y[0]), stored.height - 1)
    return left, top, max(round(x[1]), left + 1), max(round(y[1]), top + 1)


@contextmanager
def reading() -> Iterator[None]:
    try:
        yield
    except CapsnetError:
        raise
    except MemoryError:
        raise CapsnetError("there is not enough memory to decode the image: scale it down", "too_large") from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise CapsnetError("the image has too many pixels: scale it down", "too_large") from None
    except Exception as error:  # Pillow's decoders raise a dozen kinds of exception on damaged files
        raise CapsnetError(f"the image is truncated or corrupt ({error}): save it again", "damaged_image") from None


def _check_size(image: Image.Image, max_pixels: int) -> None:
    width, height = image.size
    if not width * height:
        raise CapsnetError("the image has no pixels", "no_image")
    if width * height > max_pixels:
        raise CapsnetError(
            f"the image is {width}x{height}, over the limit of {max_pixels:,} pixels: scale it down",
            "too_large",
        )
