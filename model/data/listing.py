"""What the DATA arguments name."""

import logging
from collections.abc import Sequence
from pathlib import Path

from capsnet.model.data.characters import character_samples, holds_characters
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
