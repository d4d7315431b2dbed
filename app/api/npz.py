"""A NumPy archive, which is a ZIP of .npy files.

`numpy.savez` would take a third of the time of a request for couplings, and compressing them 25 times as long again.
"""

import io
import struct
import zlib
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib import format as npy

_VERSION, _UTF8_NAME, _STORED = 45, 0x800, 0  # 4.5 is the version with ZIP64, which allows over 65,535 files
_TIME, _DATE = 0, 0x21  # the first moment that ZIP can express, in 1980


def to_npz(arrays: Iterable[tuple[str, Any]]) -> bytes:
    """The records are those of section 4.3 of PKWARE's APPNOTE.TXT."""
    files: list[bytes] = []
    directory: list[bytes] = []
    offset = 0
    for key, value in arrays:
        array, name = np.asarray(value), f"{key}.npy".encode()
        header, data = _npy_header(array.dtype, array.shape), array.tobytes()
        size, crc = len(header) + len(data), zlib.crc32(data, zlib.crc32(header))
        entry = struct.pack("<5H3I2H", _VERSION, _UTF8_NAME, _STORED, _TIME, _DATE, crc, size, size, len(name), 0)
        local = b"PK\3\4" + entry + name + header
        files += [local, data]
        directory.append(b"PK\1\2" + struct.pack("<H", _VERSION) + entry + struct.pack("<10xI", offset) + name)
        offset += len(local) + len(data)
    return b"".join([*files, *directory, _end_records(len(directory), sum(map(len, directory)), offset)])


def _end_records(count: int, size: int, offset: int) -> bytes:
    """For a directory of `count` files and `size` bytes, which starts at `offset`."""
    zip64 = b"PK\6\6" + struct.pack("<Q2H8x4Q", 44, _VERSION, _VERSION, count, count, size, offset)
    locator = b"PK\6\7" + struct.pack("<4xQI", offset + size, 1)
    short_count = min(count, 0xFFFF)
    return zip64 + locator + b"PK\5\6" + struct.pack("<4x2H2I2x", short_count, short_count, size, offset)


@lru_cache(maxsize=1024)
def _npy_header(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    if dtype.hasobject:
        raise TypeError("an array of Python objects would need a pickle")
    file = io.BytesIO()
    npy.write_array_header_1_0(file, {"descr": npy.dtype_to_descr(dtype), "fortran_order": False, "shape": shape})
    return file.getvalue()
