"""Count a PDF's pages, or draw one.

The arguments are the file, or nothing for standard input, and then a page's index, the most pixels and the longest
side to draw. It prints a line of JSON, and then the page's RGB bytes. With no index, it counts the pages.
"""

import json
import math
import mmap
import re
import sys
from pathlib import Path
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from capsnet.model.errors import CapsnetError
from capsnet.model.images.pdf_drawing.fields import show_fields
from capsnet.model.images.pdf_drawing.pictures import is_whole, pictures_of, scale_of
from capsnet.model.images.pdf_drawing.stored import StoredPage
from capsnet.model.system.allocator import limited_growth

_MEMORY = 280 << 20  # bytes. A colour scan of A4 at 600 dpi takes half of that.
# PDFium decodes a JPEG 2000 at half size only if it is drawn at no more than half on both axes. A page's shape is
# rounded, so it may stretch its picture a little along one.
_JPEG_2000_SLACK = 0.99
_DAMAGED = CapsnetError("the PDF is truncated or damaged: save or scan it again", "damaged_image")
_BAD_PICTURE = CapsnetError(
    "a picture on the page is truncated or damaged, or too large to decode: save or scan it again", "damaged_image"
)
_ENCRYPTED = CapsnetError("the PDF is encrypted: open it with its password, and save it without", "unsupported_format")


def _open(path: str) -> Any:
    """PDFium would draw what is left of a truncated file, such as the form as it was saved before it was filled."""
    content: bytes | mmap.mmap
    if path:
        with Path(path).open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    else:
        content = sys.stdin.buffer.read()
    if (end := content.rfind(b"%%EOF")) < 0 or re.compile(rb"\d \d+ obj").search(content, end):
        raise _DAMAGED
    return pdfium.PdfDocument(path or content)


def _draw(document: Any, index: int, most_pixels: int, longest_side: int) -> tuple[dict[str, object], bytes]:
    page, stored = document[index], StoredPage(document, index)
    pictures = pictures_of(page)
    is_one_picture = len(pictures) == raw.FPDFPage_CountObjects(page) == 1
    if not is_one_picture and not stored.is_whole():
        raise _DAMAGED
    units, scale = page.get_size(), scale_of(page, stored)
    size = [max(1, round(side * scale)) for side in units]
    # By a whole factor, as any image is. From 2 on, PDFium decodes a JPEG 2000 in a quarter of the memory.
    factor = math.ceil(max(max(size) / longest_side, math.sqrt(math.prod(size) / most_pixels)))
    # pypdfium2 rounds the size up, and one pixel too many would blur a scan.
    scale = min((max(1, pixels // factor) - 0.01) / side for pixels, side in zip(size, units, strict=True))
    if factor > 1 and any("JPXDecode" in picture.get_filters() for picture in pictures):
        scale *= _JPEG_2000_SLACK
    if not all(is_whole(picture, stored, scale) for picture in pictures):
        raise _BAD_PICTURE
    show_fields(document, page)
    bitmap = page.render(scale, rev_byteorder=True, force_bitmap_format=raw.FPDFBitmap_BGR)
    return {"size": size, "drawn": [bitmap.width, bitmap.height]}, bytes(bitmap.buffer)


def _answer(path: str, *arguments: str) -> tuple[dict[str, object], bytes]:
    try:
        document = _open(path)
        if not arguments:
            return {"pages": len(document)}, b""
        return _draw(document, *map(int, arguments))
    except pdfium.PdfiumError as error:
        raise _ENCRYPTED if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY) else _DAMAGED from None
    except OSError as error:
        raise CapsnetError(f"cannot read {path}: {error.strerror}", "no_image") from None


def _main() -> None:
    try:
        with limited_growth(_MEMORY):
            answer, pixels = _answer(*sys.argv[1:])
    except CapsnetError as error:
        answer, pixels = {"code": error.code, "detail": str(error)}, b""
    except MemoryError:
        sys.exit(2)
    sys.stdout.buffer.writelines([json.dumps(answer).encode(), b"\n", pixels])


if __name__ == "__main__":
    _main()
