"""Run a backbone over the images whose features are not yet on disk."""

import hashlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from capsnet.model.arrays import Floats, Pixels
from capsnet.model.data.dataset import Catalogue
from capsnet.model.data.loading import prepare_all
from capsnet.model.data.samples import Sample
from capsnet.model.data.splits import DIGEST_BYTES, digest_of
from capsnet.model.errors import CapsnetError
from capsnet.model.kinds.classifier.backbone import FrozenBackbone
from capsnet.model.kinds.classifier.training.features import FeatureFile
from capsnet.model.options import Method
from capsnet.model.training.hardware import Hardware

log = logging.getLogger(__name__)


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
