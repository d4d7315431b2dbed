"""What decoding an image will take, from its header. `python -m benchmarks.decoding` measures each case."""

import math
import re
from dataclasses import dataclass

from PIL import ExifTags
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.TiffImagePlugin import TiffImageFile

from capsnet.model.errors import CapsnetError
from capsnet.model.images.tiff import Content

_SCANS = 100  # libtiff's limit too. Encoders write about ten.
_SCAN = re.compile(rb"\xff\xda\0(?:\x08\x01|\x0a\x02|\x0c\x03|\x0e\x04)")  # ends with its number of components
_SLACK = 8 << 20  # bytes, for a decoder's own tables and the tile that is being converted
_IN_PYTHON = {"bmp_rle", "ppm", "ppm_plain"}  # Pillow's decoders that loop in Python


@dataclass(frozen=True)
class Cost:
    work: int = 0  # in pixels of a PNG that would take as long
    memory: int = 0  # bytes, at the peak
    is_certain: bool = True
    """libavif decodes whatever stream it finds, even one far larger than the header declares."""


def decoding_cost(image: ImageFile, size: tuple[int, int], data: Content, afterwards: int) -> Cost:
    """`image` has just been opened, and `size` is its size before any draft.

    `afterwards` is the memory that the caller will need beside the decoded image.
    """
    pixels = image.width * image.height
    depth = 1 if image.mode in ("1", "L", "P") else 2 if image.mode.startswith("I;16") else 4
    if isinstance(image, JpegImageFile):
        work, scratch = _jpeg(image, size, data)
    elif isinstance(image, TiffImageFile):
        work, scratch = _tiff(image, depth)
    elif image.format == "WEBP":  # two canvases and a copy, which last as long as the image
        work, scratch = 2 * pixels, 12 * pixels + pixels // 4 + afterwards
    elif image.format in ("AVIF", "HEIF"):  # the video decoder's planes, and their conversion to RGB
        is_plain = image.mode != "RGBA" and image.info.get("chroma", 420) == 420
        is_deep = image.info.get("bit_depth", 8) > 8
        work, scratch = 2 * pixels, (5 if is_plain else 10) * (1 + is_deep) * pixels + afterwards
    elif image.tile and image.tile[0].codec_name in _IN_PYTHON:
        # Each comment in a text file makes Pillow copy up to a megabyte.
        is_text = image.tile[0].codec_name == "ppm_plain"
        comments = bytes(data).count(b"#") * min(len(data), 1 << 20) // 100 if is_text else 0
        work, scratch = 20 * pixels + 50 * len(data) + comments, 3 * depth * pixels
    else:
        work, scratch = pixels, 0
    # Each row has a pointer, a decoder holds a few rows at 8 bytes a pixel, and the file may be copied.
    memory = depth * pixels + max(scratch, afterwards) + 8 * image.height + 24 * size[0] + len(data) + _SLACK
    return Cost(work + 4 * image.height + len(data) // 4, memory, is_certain=image.format != "AVIF")


def _jpeg(image: JpegImageFile, size: tuple[int, int], data: Content) -> tuple[int, int]:
    """With several scans, libjpeg holds two bytes for each sample at full size, whatever the scale."""
    assert image.fp
    end, pixels = image.fp.tell(), image.width * image.height  # the header ends with that of the first scan
    first = _SCAN.findall(data, max(0, end - 16), end)
    if not image.info.get("progressive") and first and first[-1][-1] == image.layers:
        return max(pixels, math.prod(size) // 16), 0
    scans = sum(1 for _ in zip(range(_SCANS + 1), _SCAN.finditer(data), strict=False))
    if scans > _SCANS:
        raise CapsnetError(f"the JPEG has more than {_SCANS} scans: save it again", "too_large")
    blocks = [across * down for _, across, down, _ in image.layer]
    full = max(layer[1] for layer in image.layer) * max(layer[2] for layer in image.layer)
    samples = (size[0] + 32) * (size[1] + 32) * sum(blocks) // max(full, 1)
    return pixels + samples * scans // 32, 2 * samples


def _tiff(image: TiffImageFile, depth: int) -> tuple[int, int]:
    """libtiff decodes a strip or a tile at a time, which may be of any size. Pillow then turns a copy upright."""
    tags, names = image.tag_v2, ExifTags.Base
    width, height = tags[names.ImageWidth], tags[names.ImageLength]
    turned = depth * width * height if image.getexif().get(names.Orientation, 1) != 1 else 0
    if not image.use_load_libtiff:  # strips may overlap
        parts = [tile.extents for tile in image.tile if tile.extents]
        areas = ((right - left) * (bottom - top) for left, top, right, bottom in parts)
        return sum(areas), turned
    across = tags.get(names.TileWidth, width)
    down = tags.get(names.TileLength) or min(tags.get(names.RowsPerStrip) or height, height)
    bits = max(tags.get(names.BitsPerSample, (1,))) * tags.get(names.SamplesPerPixel, 1)
    is_ycbcr = tags.get(names.PhotometricInterpretation) == 6  # which goes by way of RGBA
    is_jpeg = "jpeg" in image.info["compression"]  # which may have several scans
    piece = across * down * (bits * (3 if is_jpeg else 1) + 32 * (is_ycbcr and not is_jpeg)) // 8
    covered = math.ceil(width / across) * across * math.ceil(height / down) * down
    return covered, max(piece, turned)
