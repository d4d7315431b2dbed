"""Which file formats are read, and what to say of the others."""

import re
from importlib.util import find_spec

from capsnet.model.errors import CapsnetError

# Without a list Pillow tries dozens of formats, and hands EPS to Ghostscript.
FORMATS: tuple[str, ...] = ("PNG", "JPEG", "GIF", "BMP", "PPM", "WEBP", "TIFF", "AVIF")
if find_spec("pillow_heif"):
    import pillow_heif

    pillow_heif.register_heif_opener(thumbnails=False, decode_threads=1)
    FORMATS += ("HEIF",)

_SIGNATURES = {
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM....\0\0\0\0",
    "WEBP": rb"RIFF....WEBP",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "AVIF": rb"....ftyp(avi[fs]|m[is]f1.{4,24}avif)",
    "HEIF": rb"....ftyp(he[iv][cxms]|m[is]f1)",
    "PDF": rb"%PDF",
    "EPS": rb"%!PS|\xc5\xd0\xd3\xc6",
    "SVG": rb".{0,400}<svg",
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "JPEG 2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ",
    "Photoshop": rb"8BPS",
    "ICO": rb"\0\0\x01\0",
    "ZIP": rb"PK\x03\x04",
    "MP4 or QuickTime": rb"....ftyp",
    "JSON": rb'\s*\{\s*"',
}


def refusal(data: bytes) -> CapsnetError:
    """The error for bytes that no reader took."""
    name = next((name for name, start in _SIGNATURES.items() if re.match(start, data[:512], re.DOTALL)), None)
    if name in FORMATS:
        return CapsnetError(f"the {name} file's header is truncated or corrupt: save it again", "damaged_image")
    if name == "HEIF":
        detail = "this is a HEIC (HEIF) file: install capsnet's `heic` extra, or convert it to JPEG"
    elif name == "JSON":
        detail = "this is JSON, not an image: a JSON body needs the header Content-Type: application/json"
    else:
        found = f"{name} files are not read" if name else "this is not an image in a known format"
        detail = f"{found}: use one of {', '.join(FORMATS)}"
    return CapsnetError(detail, "unsupported_format")
