"""Which file formats are read, and what to say of the others."""

import math
import re
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from PIL import AvifImagePlugin
from PIL.BmpImagePlugin import BmpImageFile
from PIL.ImageFile import ImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.PpmImagePlugin import PpmImageFile
from PIL.TiffImagePlugin import TiffImageFile
from PIL.WebPImagePlugin import WebPImageFile

from capsnet.model.errors import CapsnetError
from capsnet.model.images.headers import Gif, Header, Jpeg, bare_avif, bare_png
from capsnet.model.images.tiff import WHERE_PAGES_GO, Content, MappedFile, only_page

# `Image.open` would try dozens of formats, and would need HEIF registered for the whole process.
READERS: dict[str, type[ImageFile]] = {
    "PNG": PngImageFile,
    "JPEG": Jpeg,
    "GIF": Gif,
    "BMP": BmpImageFile,
    "PPM": PpmImageFile,
    "WEBP": WebPImageFile,
    "TIFF": TiffImageFile,
    "AVIF": AvifImagePlugin.AvifImageFile,
}
if find_spec("pillow_heif"):
    import pillow_heif

    READERS["HEIF"] = pillow_heif.HeifImageFile

_BEFORE_READING: dict[str, Callable[[Any], Content]] = {"PNG": bare_png, "TIFF": only_page, "AVIF": bare_avif}
SIGNATURE_BYTES = 512
_SIGNATURES = {
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}.\0\0\0",
    "PPM": rb"P[1-6f]\s",
    "WEBP": rb"RIFF....WEBP",
    "TIFF": rb"II[*+]\0|MM\0[*+]|II\0\*|MM\*\0",
    "AVIF": rb"....ftyp(avi[fs]|m[is]f1.{4,24}avif)",
    "HEIF": rb"....ftyp(he[iv][cxms]|m[is]f1)",
    "PDF": rb"(\xef\xbb\xbf)?\s*%PDF",
    "EPS": rb"%!PS|\xc5\xd0\xd3\xc6",
    "SVG": rb".{0,400}<svg",
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "JPEG 2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ",
    "Photoshop": rb"8BPS",
    "ICO": rb"\0\0\x01\0",
    "ZIP": rb"PK\x03\x04",
    "MP4 or QuickTime": rb"....ftyp",
    "JSON": rb'\s*\{\s*"',
    "base64": rb'\s*"?(\w+=)?(data(:|%3A)|[\w+/%-]{40})',
}
_STARTS = {name: re.compile(start, re.DOTALL) for name, start in _SIGNATURES.items()}


def format_of(data: Content) -> str | None:
    return next((name for name, start in _STARTS.items() if start.match(data, 0, SIGNATURE_BYTES)), None)


def read_header(data: Content) -> ImageFile:
    """The file, opened but not decoded."""
    name = format_of(data)
    if name is None or name not in READERS:
        raise _refusal(name)
    data = _BEFORE_READING.get(name, bytes)(data)
    file: Any = data if isinstance(data, MappedFile) else Header(data)
    try:
        image = READERS[name](file)
    except SyntaxError:
        raise CapsnetError(
            f"the {name} file's header is truncated or corrupt: save it again", "damaged_image"
        ) from None
    file.reads_left = math.inf
    return image


def use_one_thread() -> None:
    """For a process of our own, which has one core. Each of these libraries would start threads, which take memory."""
    import cv2  # here, so that the clients can import this file without it

    cv2.setNumThreads(0)
    AvifImagePlugin.DEFAULT_MAX_THREADS = 1
    if "HEIF" in READERS:
        pillow_heif.options.DECODE_THREADS = 1


def _refusal(name: str | None) -> CapsnetError:
    if name == "HEIF":
        detail = "this is a HEIC (HEIF) file: install capsnet's `heic` extra, or convert it to JPEG"
    elif name == "PDF":
        detail = f"this is a PDF, not an image: export the page as PNG. {WHERE_PAGES_GO}"
    elif name == "JSON":
        detail = "this is JSON, not an image: a JSON body needs the header Content-Type: application/json"
    elif name == "base64":
        detail = (
            'this is base64 text, not an image: send the file itself, or the JSON body {"image": "..."} with '
            "Content-Type: application/json"
        )
    else:
        found = f"{name} files are not read" if name else "this is not an image in a known format"
        detail = f"{found}: use one of {', '.join(READERS)}"
    return CapsnetError(detail, "unsupported_format")
