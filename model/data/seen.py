"""A run's list of its images, by which they are known again under any name."""

import csv
import hashlib
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from capsnet.model.arrays import Pixels
from capsnet.model.checkpoint.folder import SPLITS
from capsnet.model.data.dataset import DIGEST_BYTES
from capsnet.model.data.samples import Sample
from capsnet.model.data.text import to_csv, unguarded
from capsnet.model.errors import CapsnetError
from capsnet.model.images.decode import decode, open_image
from capsnet.model.system.atomic import current
from capsnet.model.system.cores import usable_cores

PIXELS_DIGEST = "pixels_digest"  # the column


def splits_csv(header: Sequence[str], rows: Sequence[tuple[Sample, Sequence[str]]]) -> bytes:
    """Each sample's cells, followed by its digest. Labels that nobody checked stay marked as such."""
    marked = not all(sample.checked for sample, _ in rows)
    table = [[*header, *["status"] * marked, PIXELS_DIGEST]]
    for (sample, cells), digest in zip(rows, _digests(sample.source for sample, _ in rows), strict=True):
        table.append([*cells, *["checked" if sample.checked else "ok"] * marked, digest])
    return to_csv(table)


def trained_on(samples: Sequence[Sample], checkpoint: Path) -> list[bool]:
    """As far as the list that training left in the checkpoint's folder tells."""
    if not (table := current(checkpoint, SPLITS)).is_file():
        return [False] * len(samples)
    with table.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row.get("split") == "train"]
    # Release 3 listed only the paths.
    paths = {unguarded(row.get("path") or "") for row in rows if not row.get(PIXELS_DIGEST)}
    known = {*(row.get(PIXELS_DIGEST) for row in rows), *_digests(map(Path, paths))} - {""}
    digests = _digests(sample.source for sample in samples)
    return [
        digest in known or os.path.realpath(sample.path) in paths
        for sample, digest in zip(samples, digests, strict=True)
    ]


def _digests(sources: Iterable[Path | Pixels]) -> list[str]:
    """Arrays need no decoding, so threads would only contend for the interpreter."""
    listed = list(sources)
    pool = ThreadPoolExecutor(usable_cores())
    try:
        return list((pool.map if listed and isinstance(listed[0], Path) else map)(_digest, listed))
    finally:
        pool.shutdown(cancel_futures=True)


def _digest(source: Path | Pixels) -> str:
    """Of the decoded picture, so that its format and metadata do not matter. Empty if it cannot be read."""
    try:
        pixels = source if isinstance(source, np.ndarray) and source.ndim == 2 else decode(open_image(source)).pixels
    except CapsnetError:
        return ""
    return hashlib.blake2b(repr(pixels.shape).encode() + pixels.tobytes(), digest_size=DIGEST_BYTES).hexdigest()
