"""MNIST, Fashion-MNIST, and other folders of IDX files."""

import gzip
import math
import os
import re
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from capsnet.model.arrays import Pixels
from capsnet.model.data.samples import Sample, Split
from capsnet.model.errors import CapsnetError

_FILES = [f"{part}-{content}-ubyte.gz" for part in ("train", "t10k") for content in ("images-idx3", "labels-idx1")]


@dataclass(frozen=True)
class Download:
    url: str
    md5: tuple[str, str, str, str]  # in the order of `_FILES`
    labels: tuple[str, ...]


NAMED = {
    "mnist": Download(
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        (
            "f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "d53e105ee54ea40749a09fcbcd1e9432",
            "9fb629c4189551a2d022fa330f9573f3",
            "ec29112dd5afa0611ce80d1b7f02629c",
        ),
        tuple("0123456789"),
    ),
    "fashion-mnist": Download(
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        (
            "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "25c81989df183df01b3e8a0aad5dffbe",
            "bef4ecab320f06d8554ea6380940ec79",
            "bb300cfdad3c16e7a12a480ee83cd310",
        ),
        (
            "T-shirt/top",
            "Trouser",
            "Pullover",
            "Dress",
            "Coat",
            "Sandal",
            "Shirt",
            "Sneaker",
            "Bag",
            "Ankle boot",
        ),
    ),
}


def fetch(name: str, download: Download) -> Path:
    """The data set's folder in the cache. A download is checked before it is moved in; files there are kept."""
    folder = Path(os.environ.get("CAPSNET_CACHE") or Path.home() / ".cache" / "capsnet") / name
    for file, md5 in zip(_FILES, download.md5, strict=True):
        if not (folder / file).exists():
            import pooch

            try:
                pooch.retrieve(download.url + file, f"md5:{md5}", file, folder)
            except (OSError, ValueError) as error:
                cause = "its checksum is wrong" if isinstance(error, ValueError) else type(error).__name__
                raise CapsnetError(
                    f"cannot download {download.url}{file} ({cause}): put the four files in {folder} yourself"
                ) from None
    return folder


def idx_samples(folder: Path, labels: tuple[str, ...] = ()) -> list[Sample]:
    """Empty if the folder holds no IDX files. Without `labels`, classes are named by their numbers."""
    files: dict[tuple[Split, str], Path] = {}
    for path in sorted(folder.iterdir()):
        match = re.fullmatch(r"(?:[^.].*)?(train|t10k|test)-(images|labels)[-.]idx\d-ubyte(\.gz)?", path.name)
        if match and path.is_file():
            files["train" if match[1] == "train" else "test", match[2]] = path
    samples = []
    for split in sorted({split for split, _ in files}, reverse=True):
        for content in ("images", "labels"):
            if (split, content) not in files:
                raise CapsnetError(f"{folder} lacks the IDX file of the {split} {content}")
        images, numbers = _read(files[split, "images"], axes=3), _read(files[split, "labels"], axes=1)
        if len(images) != len(numbers):
            raise CapsnetError(f"{folder} has {len(images)} {split} images but {len(numbers)} labels")
        names = [*labels, *map(str, range(len(labels), 256))]
        samples += [Sample(images[k], names[n], split, index=k) for k, n in enumerate(numbers)]
    return samples


def _read(path: Path, axes: int) -> Pixels:
    try:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        magic, *shape = struct.unpack_from(f">{1 + axes}I", data)
    except (OSError, EOFError, zlib.error, struct.error) as error:
        raise CapsnetError(f"cannot read {path}: {error}") from None
    if magic != 0x800 + axes or len(data) != 4 + 4 * axes + math.prod(shape):
        raise CapsnetError(f"{path} is truncated, or is not an IDX file of bytes with {axes} axes")
    return np.frombuffer(data, np.uint8, offset=4 + 4 * axes).reshape(shape)
