"""Pillow's readers, kept from spending much on a header, where an image's cost is not yet known."""

import io
import re
import zlib

from PIL import Image
from PIL.GifImagePlugin import GifImageFile
from PIL.JpegImagePlugin import JpegImageFile

from capsnet.model.errors import CapsnetError

# Each is ten times what real files need, and a small part of what a crafted one can hold.
_HEADER_READS = 20_000
_PNG_CHUNKS = 100_000
_METADATA_BYTES = 256 << 10  # of EXIF or XMP. Only the orientation is read, which comes early.

_PNG_PICTURE = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND", b"eXIf", b"pHYs"}
_PNG_ORIENTATION = re.compile(rb"(?:tEXt|iTXt(?=[^\0]+\0\0)|(zTXt|iTXt))(?:Raw profile type exif|XML:com.adobe.xmp)\0")


class Header(io.BytesIO):
    """Pillow parses a header in Python, with a read or two for each entry, and keeps the entries."""

    reads_left: float = _HEADER_READS

    def read(self, size: int | None = -1, /) -> bytes:
        self.reads_left -= 1
        if self.reads_left < 0:
            raise excessive("image's header has too many entries")
        return super().read(size)


class Jpeg(JpegImageFile):
    def getexif(self) -> Image.Exif:
        """Pillow calls this while it opens the file."""
        cut_exif(self)
        return super().getexif()


class Gif(GifImageFile):
    # Otherwise, opening fills a canvas for the second frame, which is never read.
    disposal_method = property(lambda _: 0, lambda *_: None)


def cut_exif(image: Image.Image) -> None:
    """Pillow makes a Python object of each number in a tag that it reads."""
    for name in ("exif", "Raw profile type exif"):
        if len(image.info.get(name) or "") > _METADATA_BYTES:
            image.info[name] = image.info[name][:_METADATA_BYTES] if name == "exif" else ""


def bare_png(data: bytes) -> bytes:
    """Only the first frame, with its orientation and dpi. Pillow would inflate and keep every text and profile."""
    kept, start, has_text = [(0, 8)], 8, False
    for _ in range(_PNG_CHUNKS):
        kind, end = data[start + 4 : start + 8], start + 12 + int.from_bytes(data[start : start + 4])
        if kind in _PNG_PICTURE or end > len(data):
            kept.append((kept.pop()[0] if kept[-1][1] == start else start, end))
        elif not has_text and (text := _PNG_ORIENTATION.match(data, start + 4, start + 64)):
            has_text = True
            if not text[1] or _inflates_to_little(data[text.end() : end]):
                kept.append((start, end))
        if kind == b"IEND" or end > len(data):
            return data if len(kept) == 1 else b"".join(data[first:last] for first, last in kept)
        start = end
    raise excessive("PNG file has too many chunks")


def _inflates_to_little(text: bytes) -> bool:
    """`text` follows the keyword: a method, or a flag, a method and two strings, and then the stream."""
    stream = text[1:] if text[0] == 0 else text[2:].split(b"\0", 2)[-1]
    try:
        return len(zlib.decompressobj().decompress(stream, _METADATA_BYTES)) < _METADATA_BYTES
    except zlib.error:
        return False


def bare_avif(data: bytes) -> bytes:
    """With its EXIF item renamed, since Pillow would parse that while it opens. AVIF has its own orientation."""
    return re.sub(rb"(infe(?:\x02.{7}|\x03.{9}))Exif", rb"\1skip", data, flags=re.DOTALL)


def excessive(what: str) -> CapsnetError:
    return CapsnetError(f"the {what}: save it again", "damaged_image")
