"""What the DATA arguments name."""

import logging
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from capsnet.model.data.folders import folder_samples, holds_table
from capsnet.model.data.idx import NAMED, fetch, idx_samples
from capsnet.model.data.samples import Sample, in_split, split_named, usable
from capsnet.model.data.table import table_samples
from capsnet.model.errors import CapsnetError

log = logging.getLogger(__name__)


def list_samples(data: str, encoding: str | None = None, measures: Sequence[str] = ()) -> list[Sample]:
    """`measures` name numeric columns to read. With any, images need no labels."""
    return usable(list_with_left_out(data, encoding, measures))


def list_with_left_out(data: str, encoding: str | None, measures: Sequence[str]) -> list[Sample]:
    if data in NAMED:
        return idx_samples(fetch(data, NAMED[data]), NAMED[data].labels)
    path = Path(data)
    if path.is_dir():
        return idx_samples(path) or folder_samples(path, encoding, measures)
    if not path.is_file():
        raise CapsnetError(f"no data at {data!r}: give a folder, a CSV file, or one of {', '.join(NAMED)}")
    if holds_characters(data):
        return character_samples(data)
    if path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        raise CapsnetError(f"{data} is not a CSV file: unpack an archive, or save a spreadsheet as CSV")
    return table_samples(path, encoding, measures)


def check_encoding(sources: Sequence[str], encoding: str | None) -> None:
    def may_be_csv(data: str) -> bool:
        return data not in NAMED and (holds_table(Path(data)) if Path(data).is_dir() else not holds_characters(data))

    if encoding and not any(map(may_be_csv, sources)):
        raise CapsnetError(f"--encoding is that of a CSV, and none is read for {', '.join(sources)}: leave it out")


def list_sources(sources: Sequence[str], encoding: str | None = None, measures: Sequence[str] = ()) -> list[Sample]:
    """Among several sources, one named as a split is that split, and a later one corrects an earlier one."""
    if len(sources) == 1:
        return list_samples(sources[0], encoding, measures)
    merged: dict[Path | tuple[str, int], Sample] = {}
    for data in sources:
        samples = in_split(list_samples(data, encoding, measures), split_named(Path(data).stem) or "train")
        given = {s.source.resolve() if isinstance(s.source, Path) else (data, k): s for k, s in enumerate(samples)}
        if repeated := len(given.keys() & merged.keys()):
            log.warning("%s lists %d images of an earlier source again: its labels and splits hold", data, repeated)
        merged |= given
    return list(merged.values())


def holds_characters(data: str) -> bool:
    return data.lower().endswith(".npz")


def character_samples(file: str) -> list[Sample]:
    """It holds `images` [N, H, W] as bytes, each one's `text`, and perhaps each one's `split`."""
    try:
        with np.load(file) as archive:
            images, texts = archive["images"], archive["text"]
            splits = [split_named(str(name)) for name in archive.get("split", ["train"] * len(texts))]
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise CapsnetError(f"cannot read the arrays 'images' and 'text' from {file}: {error}") from None
    if images.ndim != 3 or images.dtype != np.uint8 or not len(images) == len(texts) == len(splits) or None in splits:
        raise CapsnetError(
            f"{file} must hold uint8 images [N, H, W], a text for each, and no split but train, validation or test"
        )
    return [Sample(images[k], str(texts[k]), split, index=k) for k, split in enumerate(splits) if split]
