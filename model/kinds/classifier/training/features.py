"""A backbone's features on disk, so that they are computed once and take no memory."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from capsnet.model.data.splits import DIGEST_BYTES
from capsnet.model.system.stopping import Stopped

Halves = NDArray[np.float16]


class FeatureFile:
    """Records of an image's features and its digest. A run that is killed keeps those that it wrote whole."""

    def __init__(self, path: Path, shape: tuple[int, int]) -> None:
        self._path = path
        self._record = np.dtype([("features", "<f2", shape), ("digest", f"V{DIGEST_BYTES}")])
        self.bytes_each = self._record.itemsize
        self._places: dict[bytes, int] = {}
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b", buffering=0) as file:
            whole = path.stat().st_size // self.bytes_each * self.bytes_each
            file.truncate(whole)
            for place in range(0, whole, self.bytes_each):
                file.seek(place + self.bytes_each - DIGEST_BYTES)
                self._places[file.read(DIGEST_BYTES)] = place

    def __contains__(self, digest: bytes) -> bool:
        return digest in self._places

    def add(self, digests: Sequence[bytes], features: Halves) -> None:
        try:
            with self._path.open("ab") as file:
                for digest, values in zip(digests, features, strict=True):
                    self._places[digest] = file.tell()
                    file.write(values.astype("<f2").tobytes() + digest)
        except OSError as error:
            raise Stopped(f"cannot write {self._path}: {error.strerror}") from None

    def read(self, digests: Sequence[bytes]) -> Halves:
        """Read rather than mapped, since mapped pages would count as the process's memory."""
        records = bytearray()
        with self._path.open("rb", buffering=0) as file:
            for digest in digests:
                file.seek(self._places[digest])
                records += file.read(self.bytes_each)
        return np.ascontiguousarray(np.frombuffer(records, self._record)["features"])
