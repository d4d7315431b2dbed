"""The pages of a TIFF, found and checked before Pillow sees them. Each is then opened as a file of its own."""

import mmap
import struct
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Self

from capsnet.model.errors import CapsnetError
from capsnet.model.images.headers import excessive

WHERE_PAGES_GO = "`capsnet read` and `capsnet predict` take every page, and so do /v1/form and `read_form`"
_MOST_NUMBERS = 200_000  # in one page's tags: ten times what real files need
_MOST_DIRECTORIES = 50_000
_BYTES, _OFFSETS, _DIRECTORIES = {1, 2, 7}, {273, 324}, {34665, 34853, 40965}
_SUBFILE_TYPE, _NOT_A_PAGE = 254, 0b101  # the bits of that tag mark a reduced copy or a mask
_OLD_SUBFILE_TYPE, _REDUCED = 255, 2
_WIDTH, _HEIGHT, _TILE_WIDTH = 256, 257, 322
_THUMBNAIL = 256  # pixels a side, at most
_MOST_TAGS = 64  # that come before the tiles' width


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
        if data[:4] == b"MM\0+":
            raise CapsnetError("big-endian BigTIFF files are not read: save it as a plain TIFF", "unsupported_format")
        self._data = data
        self._order, self._is_big = "<" if data[0] == ord("I") else ">", data[2] == ord("+")
        self._offset, self._length = (struct.Struct(self._order + code) for code in ("QQ" if self._is_big else "IH"))
        self._entry = struct.Struct(self._order + ("HHQ8s" if self._is_big else "HHI4s"))
        self._first: int = self._offset.unpack_from(data, self._offset.size)[0]

    def pages(self) -> Iterator[int]:
        """Reduced copies are passed over, unless there is nothing else. A page that is cut off is still counted."""
        last: dict[int, int] | None = None
        for start in self._directories():
            tags = {tag: self._number(kind, value) for tag, kind, _, value in islice(self._entries(start), _MOST_TAGS)}
            is_marked = tags.get(_SUBFILE_TYPE, 0) & _NOT_A_PAGE or tags.get(_OLD_SUBFILE_TYPE) == _REDUCED
            if not is_marked and not (last and _is_unmarked_copy(tags, last)):
                last = tags
                yield start
        if last is None:
            yield from self._directories()

    def alone(self, page: int) -> Content:
        """The file, with that page as its only one."""
        data, size, link = self._data, self._offset.size, self._link(page)
        if page == self._first and not any(data[link : link + size]):
            return data
        changed = data if isinstance(data, MappedFile) else bytearray(data)
        changed[link : link + size] = bytes(len(data[link : link + size]))
        changed[size : 2 * size] = self._offset.pack(page)
        return changed if isinstance(changed, MappedFile) else bytes(changed)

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
            link = self._link(start)
            if link + self._offset.size > len(self._data):
                return
            if (start := self._offset.unpack_from(self._data, link)[0]) in seen:
                return
        raise excessive("TIFF file has too many pages")

    def _link(self, start: int) -> int:
        """Where a directory holds the offset of the next."""
        return start + self._length.size + self._count(start) * self._entry.size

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


def _is_unmarked_copy(tags: dict[int, int], page: dict[int, int]) -> bool:
    """A thumbnail, or a pyramid's level, which is tiled. Any other may be a page that was scanned more coarsely."""
    width, height, full_width, full_height = (one.get(tag, 0) for one in (tags, page) for tag in (_WIDTH, _HEIGHT))
    has_its_shape = abs(width * full_height - height * full_width) <= full_width + full_height
    return (
        0 < 2 * width <= full_width + 1 and has_its_shape and (_TILE_WIDTH in tags or max(width, height) <= _THUMBNAIL)
    )


def only_page(data: Content) -> Content:
    tiff = Tiff(data)
    page, *others = islice(tiff.pages(), 2)
    if others:
        raise CapsnetError(
            f"this TIFF has several pages: save each as an image. {WHERE_PAGES_GO}", "unsupported_format"
        )
    tiff.check(page)
    return tiff.alone(page)
