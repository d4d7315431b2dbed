"""The pages of a TIFF, found and checked before Pillow sees them. Each is then opened as a file of its own."""

import mmap
import struct
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Self

from capsnet.model.images.headers import excessive

_MOST_NUMBERS = 200_000  # in one page's tags: ten times what real files need
_MOST_DIRECTORIES = 50_000
_BYTES, _OFFSETS, _DIRECTORIES = {1, 2, 7}, {273, 324}, {34665, 34853, 40965}
_SUBFILE_TYPE, _NOT_A_PAGE = 254, 0b101  # the bits of that tag mark a thumbnail or a mask


class MappedFile(mmap.mmap):
    """A file of which only the parts that are read take memory. Writing to it leaves the file as it is."""

    @classmethod
    def of(cls, path: Path) -> Self:
        with path.open("rb") as file:
            return cls(file.fileno(), 0, access=mmap.ACCESS_COPY)

    def getvalue(self) -> Self:
        """Pillow hands this to libtiff. Without it, Pillow would read the whole file."""
        return self


Content = bytes | MappedFile


class Tiff:
    """A page is known by the offset of its directory."""

    def __init__(self, data: Content) -> None:
        self._data = data
        self._order, self._is_big = "<" if data[0] == ord("I") else ">", data[2] == ord("+")
        self._offset, self._length = (struct.Struct(self._order + code) for code in ("QQ" if self._is_big else "IH"))
        self._entry = struct.Struct(self._order + ("HHQ8s" if self._is_big else "HHI4s"))
        self._first: int = self._offset.unpack_from(data, self._offset.size)[0]

    def pages(self) -> Iterator[int]:
        """Thumbnails are passed over, unless there is nothing else. A page that is cut off is still counted."""
        pages = filter(self._is_page, self._directories())
        return self._directories() if (first := next(pages, None)) is None else chain([first], pages)

    def starting_at(self, page: int) -> Content:
        """The file, with that page as its first."""
        data, size = self._data, self._offset.size
        if isinstance(data, MappedFile):
            data[size : 2 * size] = self._offset.pack(page)
        elif page != self._first:
            return b"".join([data[:size], self._offset.pack(page), memoryview(data)[2 * size :]])
        return data

    def check(self, page: int) -> None:
        """Pillow makes a Python object of each number in the page's directory, and in those that it points to."""
        starts, numbers = [page], 0
        for start in starts:
            for tag, kind, count, value in self._entries(start):
                is_numbers = (kind not in _BYTES or tag in _OFFSETS) and count < len(self._data)
                numbers += 1 + count * is_numbers
                if numbers > _MOST_NUMBERS:
                    raise excessive("TIFF file has too many strips or tag values")
                if tag in _DIRECTORIES:
                    starts += {self._number(kind, value)} - set(starts)

    def _directories(self) -> Iterator[int]:
        start, seen = self._first, {0}
        while len(seen) <= _MOST_DIRECTORIES:
            yield start
            seen.add(start)
            link = start + self._length.size + self._count(start) * self._entry.size
            if link + self._offset.size > len(self._data):
                return
            if (start := self._offset.unpack_from(self._data, link)[0]) in seen:
                return
        raise excessive("TIFF file has too many pages")

    def _is_page(self, start: int) -> bool:
        """Tags are in order, and none comes before the subfile's type."""
        tag, kind, _, value = next(self._entries(start), (0, 0, 0, b""))
        return tag != _SUBFILE_TYPE or not self._number(kind, value) & _NOT_A_PAGE

    def _count(self, start: int) -> int:
        return self._length.unpack_from(self._data, start)[0] if start + self._length.size <= len(self._data) else 0

    def _entries(self, start: int) -> Iterator[tuple[int, int, int, bytes]]:
        """Each has a tag, a type, a count, and a value or its offset."""
        first = start + self._length.size
        for index in range(min(self._count(start), (len(self._data) - first) // self._entry.size)):
            yield self._entry.unpack_from(self._data, first + index * self._entry.size)

    def _number(self, kind: int, value: bytes) -> int:
        code = {3: "H", 16: "Q" if self._is_big else "I"}.get(kind, "I")
        return int(struct.unpack_from(self._order + code, value)[0])


def first_page(data: Content) -> Content:
    tiff = Tiff(data)
    page = next(tiff.pages())
    tiff.check(page)
    return tiff.starting_at(page)
