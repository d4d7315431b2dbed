"""The child process of `pdf.py`. It starts for each page, so it imports little.

Its arguments are the file, or nothing for standard input, and then a page's index, the most pixels and the longest
side to draw. It prints a line of JSON, and then the page's RGB bytes. With no index, it counts the pages.
"""

import io
import json
import math
import sys
from pathlib import Path
from typing import Any, BinaryIO

import pypdfium2 as pdfium  # type: ignore[import-untyped]
from pypdfium2 import raw

from capsnet.model.errors import CapsnetError
from capsnet.model.system.allocator import limited_growth

_MEMORY = 280 << 20  # bytes. A colour scan of A4 at 600 dpi takes half of that.
_POINTS = 72  # to the inch
_DPI = 200  # for a page that is not a scan
_COARSEST_SCAN = 100  # dpi. Among text and drawings, a coarser picture is a background.
_TAIL = 1 << 16  # bytes at the file's end, which hold its closing mark
_DAMAGED = CapsnetError("the PDF is truncated or damaged: save or scan it again", "damaged_image")
_ENCRYPTED = CapsnetError("the PDF is encrypted: open it with its password, and save it without", "unsupported_format")


def _open(file: BinaryIO) -> Any:
    """PDFium would draw what is left of a truncated file, and leave the rest white."""
    file.seek(max(0, file.seek(0, io.SEEK_END) - _TAIL))
    if b"%%EOF" not in file.read():
        raise _DAMAGED
    document = pdfium.PdfDocument(file)
    document.init_forms()  # so that what was typed into its fields is drawn
    return document


def _scale(page: Any) -> float:
    """Pixels to the point. A scan keeps those of its picture, along the finer axis if they are not square."""
    scales, is_only_pictures = [], True
    for item in page.get_objects():
        is_only_pictures &= item.type in (raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_FORM)
        if item.type == raw.FPDF_PAGEOBJ_IMAGE:
            matrix, parent = item.get_matrix(), item
            while parent := parent.container:
                matrix = matrix.multiply(parent.get_matrix())
            across, down = math.hypot(matrix.a, matrix.b), math.hypot(matrix.c, matrix.d)
            if 2 * across * down > math.prod(page.get_size()):
                width, height = item.get_px_size()
                scales.append(max(width / across, height / down))
    finest = max(scales, default=0)
    return finest if finest > (0 if is_only_pictures else _COARSEST_SCAN / _POINTS) else _DPI / _POINTS


def _draw(page: Any, most_pixels: int, longest_side: int) -> tuple[dict[str, object], bytes]:
    points, scale = page.get_size(), _scale(page)
    size = [max(1, round(side * scale)) for side in points]
    reduction = min(1, longest_side / max(size), math.sqrt(most_pixels / math.prod(size)))
    # pypdfium2 rounds the size up, and one pixel too many would blur a scan.
    scale = min((max(1, int(pixels * reduction)) - 0.01) / side for pixels, side in zip(size, points, strict=True))
    bitmap = page.render(scale, rev_byteorder=True, force_bitmap_format=raw.FPDFBitmap_BGR)
    pixels = bytes(bitmap.buffer)
    if not pixels.strip(b"\xff"):  # a picture that cannot be decoded is left out without a word
        for picture in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
            picture.get_bitmap()
    return {"size": size, "drawn": [bitmap.width, bitmap.height]}, pixels


def _answer(path: str, *arguments: str) -> tuple[dict[str, object], bytes]:
    try:
        document = _open(Path(path).open("rb") if path else io.BytesIO(sys.stdin.buffer.read()))  # noqa: SIM115
        if not arguments:
            return {"pages": len(document)}, b""
        index, most_pixels, longest_side = map(int, arguments)
        return _draw(document[index], most_pixels, longest_side)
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
