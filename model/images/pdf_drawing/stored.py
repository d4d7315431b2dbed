"""What a page's dictionaries say and PDFium has no call for: its unit, its pictures' masks, and its streams' bytes."""

import io
import re
import zlib
from functools import cached_property
from typing import Any

import pypdfium2 as pdfium

_OBJECT = re.compile(rb"(\d+) 0 obj\r\n(.*?)(stream\r\n|\r\nendobj)", re.DOTALL)
_CHUNK = 1 << 14  # compressed bytes, which inflate to 17 MB at most


class StoredPage:
    """PDFium saves a copy of the page with no object streams and no encryption, so patterns can read that.

    The copy may hold the pictures of every page, where they share their resources. So it is made only when asked for.
    """

    def __init__(self, document: Any, index: int) -> None:
        self._document, self._index = document, index

    @property
    def unit(self) -> float:
        """Points to one unit of the page."""
        return max(_number(entries, b"UserUnit") for entries, _ in self._objects.values()) or 1

    def mask_size(self, size: tuple[int, int]) -> tuple[int, int]:
        """Of the finest mask on a picture of this size, or 0 by 0."""
        masks = (self._objects.get(_mask(entries)) for entries in self._pictures(size))
        return max((_size(mask[0]) for mask in masks if mask), default=(0, 0))

    def bits_per_component(self, size: tuple[int, int]) -> float:
        return min((_number(entries, b"BitsPerComponent") for entries in self._pictures(size)), default=8)

    def is_whole(self) -> bool:
        """Whether the drawings, fonts and masks inflate to their ends. Pictures are checked where they are drawn."""
        masks = {_mask(entries) for entries, _ in self._objects.values()}
        return all(
            inflated(content)[1]
            for number, (entries, content) in self._objects.items()
            if re.search(rb"/Filter\[?/FlateDecode", entries) and (number in masks or not any(_size(entries)))
        )

    def _pictures(self, size: tuple[int, int]) -> list[bytes]:
        return [entries for entries, _ in self._objects.values() if _size(entries) == size]

    @cached_property
    def _objects(self) -> dict[int, tuple[bytes, memoryview]]:
        """Each one's dictionary and stream, under its number."""
        with pdfium.PdfDocument.new() as copy:
            copy.import_pages(self._document, [self._index])
            copy.save(file := io.BytesIO())
        data, objects, end = file.getbuffer(), {}, 0
        while found := _OBJECT.search(data, end):
            end = found.end() + int(_number(found[2], b"Length"))
            objects[int(found[1])] = found[2], data[found.end() : end]
        return objects


def inflated(content: memoryview) -> tuple[int, bool]:
    """The length to which a Flate stream inflates, and whether it has its end."""
    inflater, length = zlib.decompressobj(-zlib.MAX_WBITS), 0  # without the checksum, which viewers ignore
    try:
        for start in range(2, len(content), _CHUNK):
            length += len(inflater.decompress(content[start : start + _CHUNK]))
    except zlib.error:
        return length, False
    return length, inflater.eof or not content or b"\0\0\xff\xff" in bytes(content[-8:])  # some writers only flush


def _number(entries: bytes, key: bytes) -> float:
    return float(found[1]) if (found := re.search(rb"/%s (\d*\.?\d+)" % key, entries)) else 0


def _size(entries: bytes) -> tuple[int, int]:
    return int(_number(entries, b"Width")), int(_number(entries, b"Height"))


def _mask(entries: bytes) -> int:
    return int(_number(entries, b"S?Mask"))
