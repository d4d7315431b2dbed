"""A backbone's features on disk, so that they are computed once and take no memory."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from capsnet.model.arrays import Floats, Pixels
from capsnet.model.data.dataset import DIGEST_BYTES, Catalogue, digest_of
from capsnet.model.data.loading import prepare_all
from capsnet.model.data.samples import Sample
from capsnet.model.errors import CapsnetError, Stopped
from capsnet.model.kinds.classifier.backbone import FrozenBackbone
from capsnet.model.options import Method
from capsnet.model.training.hardware import Hardware

log = logging.getLogger(__name__)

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


def mirrored_key(digest: bytes) -> bytes:
    return hashlib.blake2b(digest, digest_size=DIGEST_BYTES).digest()


@dataclass(frozen=True)
class Extraction:
    backbone: FrozenBackbone
    method: Method
    size: int
    hardware: Hardware

    def open_file(self, folder: Path, shape: tuple[int, int]) -> FeatureFile:
        """Each process has its own. A file of features that were computed in another way is removed."""
        way = hashlib.sha256(repr((self.backbone.description, self.size, self.hardware.bfloat16)).encode())
        path = folder / f"features-{self.hardware.rank}-{way.hexdigest()[:12]}.bin"
        for stale in set(folder.glob(f"features-{self.hardware.rank}-*.bin")) - {path}:
            stale.unlink()
        return FeatureFile(path, shape)

    @torch.no_grad()
    def fill(self, file: FeatureFile, data: Catalogue, mirrored: set[int]) -> None:
        """`mirrored` are the rows of `data` that also need the features of their mirror image."""
        wanted = dict(zip(data.digests, data.samples, strict=True))
        wanted |= {mirrored_key(data.digests[row]): data.samples[row] for row in sorted(mirrored)}
        missing = {key: sample for key, sample in wanted.items() if key not in file}
        megabytes = len(missing) * file.bytes_each / 1e6
        log.info("computing the features of %d images, which take %.0f MB of disk", len(missing), megabytes)
        self.backbone.to(self.hardware.device)
        views = self._views(missing)
        while batch := dict(islice(views, 64 if self.hardware.device.type == "cuda" else 4)):
            with self.hardware.autocast():
                features = self.backbone(self.hardware.tensor(np.stack(list(batch.values()))) / 255)
            file.add(list(batch), features.half().cpu().numpy())
        if changed := [sample.path for key, sample in missing.items() if key not in file]:
            raise CapsnetError(f"{changed[0]} changed while the run was reading it: run the command again")

    def _views(self, missing: dict[bytes, Sample]) -> Iterator[tuple[bytes, Pixels | Floats]]:
        samples = list({id(sample): sample for sample in missing.values()}.values())
        for _, image in prepare_all(samples, self.method, self.size, 3, "features"):
            views = {(digest := digest_of(image)): image.pixels, mirrored_key(digest): image.pixels[..., ::-1]}
            yield from ((key, pixels) for key, pixels in views.items() if key in missing)
