"""A page's pictures: the resolution at which they were scanned, and whether each can be drawn whole."""

import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from capsnet.model.images.pdf_drawing.stored import StoredPage, inflated

_POINTS = 72  # to the inch
_DPI = 200  # for a page that is not a scan
_COARSEST_SCAN = 100  # dpi. Among text and drawings, a coarser picture is a background.
_FINEST_BACKGROUND = 190  # dpi. Copiers lay the ink, in finer layers of one bit, over a picture that is coarser.
_LAST_PART = {"DCTDecode": b"\xff\xda", "JPXDecode": b"\xff\x93"}  # the marker that starts a scan, or a tile's data
_END = b"\xff\xd9"  # of a JPEG, and of a JPEG 2000


def pictures_of(page: Any) -> list[Any]:
    return list(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))


def scale_of(page: Any, stored: StoredPage) -> float:
    """Pixels to the page's unit. A scan keeps its own, whether it is one picture, strips or layers."""
    pictures = sorted(pictures_of(page), key=_scale, reverse=True)
    covered = accumulate(math.prod(_sides(picture)) for picture in pictures)
    half = math.prod(page.get_size()) / 2
    scale = next((_scale(picture) for picture, area in zip(pictures, covered, strict=True) if area > half), 0)
    if 0 < scale * _POINTS < _FINEST_BACKGROUND and (len(pictures) > 1 or scale * _POINTS <= _COARSEST_SCAN):
        scale = max(scale, *(_scale_of_ink(picture, stored) for picture in pictures))
    if scale * _POINTS > _COARSEST_SCAN or (scale and _shows_only(page, pictures, scale)):
        return scale
    return stored.unit * _DPI / _POINTS


def is_whole(picture: Any, stored: StoredPage, scale: float) -> bool:
    """Whether its data is all there, and can be decoded for drawing at `scale`."""
    codec = "".join(picture.get_filters(skip_simple=True))
    if codec in _LAST_PART:
        data = bytes(picture.get_data(decode_simple=True))
        if data.rfind(_END) <= data.rfind(_LAST_PART[codec]) and not _pillow_loads(data):
            return False
    if codec == "JPXDecode":  # it may fit in memory only at the scale at which it is drawn
        with _showing_only(picture.page, [picture]):
            return any(_glance(picture.page, scale, fill_color=(0, 0, 0, 0))[3::4])
    if codec == "JBIG2Decode":
        return _has_bitmap(picture)
    bits = picture.get_metadata().bits_per_pixel  # as drawn: 1, 8 or more, or 0 if no decoder starts
    if codec or not bits:
        return bool(bits)
    size, length = picture.get_px_size(), _decoded_length(picture)
    needed = math.prod(size) * min(bits, 24) // 8
    return bool(length >= needed or (bits > 1 and length >= needed * stored.bits_per_component(size) // 8))


def _decoded_length(picture: Any) -> int:
    """PDFium would hold all of it twice over, which a colour scan at 600 dpi has no room for."""
    if picture.get_filters() == ["FlateDecode"]:
        return inflated(memoryview(picture.get_data()))[0]
    return int(raw.FPDFImageObj_GetImageDataDecoded(picture, None, 0))


def _sides(picture: Any) -> tuple[float, float]:
    """Its width and height on the page."""
    matrix, parent = picture.get_matrix(), picture
    while parent := parent.container:
        matrix = matrix.multiply(parent.get_matrix())
    return math.hypot(matrix.a, matrix.b), math.hypot(matrix.c, matrix.d)


def _scale(picture: Any, size: tuple[int, int] | None = None) -> float:
    """Along the finer axis, if its pixels are not square."""
    pairs = zip(size or picture.get_px_size(), _sides(picture), strict=True)
    return float(max(pixels / side if side else 0 for pixels, side in pairs))


def _scale_of_ink(picture: Any, stored: StoredPage) -> float:
    """Ink is a picture of one bit, or a mask that is finer than its colours. A logo or a signature is neither."""
    if (mask := stored.mask_size(size := picture.get_px_size())) > size:
        return _scale(picture, mask)
    return _scale(picture) if stored.bits_per_component(size) <= 1 else 0


def _shows_only(page: Any, pictures: list[Any], scale: float) -> bool:
    """As a scan does whose recognised text is invisible, or lies under it."""
    whole = _glance(page, scale)
    with _showing_only(page, pictures):
        return whole == _glance(page, scale)


@contextmanager
def _showing_only(page: Any, pictures: list[Any]) -> Iterator[None]:
    kept = {bytes(picture.raw) for picture in pictures}
    others = [item for item in page.get_objects() if item.type != raw.FPDF_PAGEOBJ_FORM and bytes(item.raw) not in kept]
    for item in others:
        raw.FPDFPageObj_SetIsActive(item, False)
    yield
    for item in others:
        raw.FPDFPageObj_SetIsActive(item, True)


def _glance(page: Any, scale: float, **options: Any) -> bytes:
    scale = min(scale, 4000 / max(page.get_size()))
    return bytes(page.render(scale, draw_annots=False, **options).buffer)


def _has_bitmap(picture: Any) -> bool:
    try:
        picture.get_bitmap()
    except pdfium.PdfiumError:
        return False
    return True


def _pillow_loads(data: bytes) -> bool:
    """For a file whose last bytes are not its end marker. A phone appends other data to its photos."""
    from PIL import Image

    try:
        with Image.open(io.BytesIO(data), formats=["JPEG"]) as image:
            image.draft(None, (1, 1))
            image.load()
    except (OSError, Image.DecompressionBombError):
        return False
    return True
