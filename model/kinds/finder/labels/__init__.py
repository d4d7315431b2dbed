"""A finder's labels, as labelling tools export them. Each format's reader gives entries, and `placing` checks them."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from capsnet.model.data.folders import TABLES
from capsnet.model.data.text import listed
from capsnet.model.errors import CapsnetError
from capsnet.model.kinds.finder.labels import coco, labelme, table, voc, yolo
from capsnet.model.kinds.finder.labels.picture import Labelled, Picture
from capsnet.model.kinds.finder.labels.placing import placed
from capsnet.model.kinds.finder.labels.source import Entry, Source, split_in, words_of
from capsnet.model.system.outputs import write_output

__all__ = ["Labelled", "Picture", "holds_things", "read_labels", "write_coco"]

log = logging.getLogger(__name__)

_Reader = Callable[[Source, list[Path]], Iterable[Entry]]
_PLACE_HEADING = rb"""(?im)(^|[,;\t|])["' ]*(x.?min|left|x1|tail.?x|c?x|x.?cent\w+|cent\w+.?x)["' ]*([,;\t|\r]|$)"""
# In the order of preference, each reader with its files' suffixes and the patterns by which they are known.
_FORMATS: dict[_Reader, tuple[tuple[str, ...], list[bytes]]] = {
    yolo.read_described: ((".yaml", ".yml"), [rb"""(?m)^\W*(names|nc)["']?\s*:"""]),
    voc.read: ((".xml",), [rb"<annotation[\s>]", rb"bndbox>|<size>"]),
    labelme.read: ((".json",), [rb'"shapes"\s*:', rb'"imagePath"|"points"']),
    coco.read: ((".json",), [rb'"images"\s*:', rb'"bbox"|"segmentation"|"keypoints"']),
    yolo.read_bare: ((".txt",), [yolo.FIRST_LINE]),
    table.read: ((".csv", ".tsv"), [_PLACE_HEADING, rb"(?i)path|file|ima?g|fname|\bid\b"]),
}
_BY_SUFFIX: dict[str, _Reader] = {
    ".yaml": yolo.read_described,
    ".json": coco.read,
    ".csv": table.read,
    ".txt": table.read,
}
_GLANCE = 200  # files of one suffix, spread over the source, that `holds_things` opens
_SPLITS = ("train", None, "validation", "test")  # a picture that is in two of them stays in the earlier


def read_labels(
    data: str | Path | Sequence[str | Path], direction: str | None = None, encoding: str | None = None
) -> Labelled:
    """Among several sources, one named as a split is that split, and a later one corrects an earlier one."""
    sources = [Source(Path(path), encoding) for path in ([data] if isinstance(data, str | Path) else data)]
    entries: dict[str, Entry] = {}
    for source in sources:
        split = split_in(*words_of(source.path)) if len(sources) > 1 else None
        for key, entry in _once_each(_entries(source)).items():
            if entry.things is not None or key not in entries:
                entries[key] = replace(entry, split=entry.split or split)
    return placed(list(entries.values()), [name for source in sources for name in source.classes], direction)


def holds_things(data: str | Path) -> bool:
    """Whether this can only be a finder's data. Class folders are not, even with a label file beside each picture."""
    try:
        found = _formats(source := Source(Path(data)), _GLANCE)
        if any(table.has_several_a_picture(source, file) for file in found.pop(table.read, [])):
            return True
    except (CapsnetError, OSError):
        return False
    if not found or any(file.name in TABLES for file in source.labels(".csv")):
        return False
    folders = {file.parent.name for file in next(iter(found.values())) if file.parent in source.picture_folders}
    return sum(not split_in(name) for name in folders) < 2


def write_coco(file: Path, pictures: Iterable[Picture], classes: Sequence[str]) -> None:
    """Give a model's answers `checked=False`, so that they are not read back as the truth."""
    write_output(file, coco.coco_json(pictures, classes, file.parent))


def _formats(source: Source, most: int | None = None) -> dict[_Reader, list[Path]]:
    found: dict[_Reader, list[Path]] = {}
    for reader, (suffixes, signs) in _FORMATS.items():
        files = [] if reader is yolo.read_bare and yolo.read_described in found else source.labels(*suffixes)
        for file in files[:: len(files) // most + 1 if most else 1]:
            content = file.read_bytes().replace(b"\0", b"")  # so that UTF-16 matches too
            if all(re.search(sign, content) for sign in signs):
                found.setdefault(reader, []).append(file)
    return found


def _entries(source: Source) -> list[Entry]:
    found = _formats(source)
    if not found and (named := _BY_SUFFIX.get(source.path.suffix.lower())) and source.path.is_file():
        found = {named: [source.path]}  # which says what the file lacks
    if not found:
        raise CapsnetError(
            f"{source.path} holds no labels of things: give the folder of the pictures and their labels, as YOLO, "
            "COCO, Pascal VOC, LabelMe or a CSV with a row for each thing. Unpack an archive first"
        )
    (reader, files), *others = found.items()
    for _, unread in others:
        log.warning("%s holds labels in several formats: %s is read, and not %s", source.path, files[0], listed(unread))
    entries = list(reader(source, files))
    # Where the labels name no split, the pictures' folders do, unless they all name the same one.
    splits = [source.split_of(entry.path) for entry in entries]
    for entry, split in zip(entries, splits if len(set(splits)) > 1 else [], strict=False):
        entry.split = entry.split or split
    return entries


def _once_each(entries: Iterable[Entry]) -> dict[str, Entry]:
    once: dict[str, Entry] = {}
    repeated = []
    for entry in entries:
        if (first := once.setdefault(os.path.realpath(entry.path), entry)) is entry:
            continue
        if first.where != entry.where and repr(first.things) != repr(entry.things):
            raise CapsnetError(f"{first.where} and {entry.where} label {entry.path} differently: keep one of them")
        repeated += [entry.path] * (first.split != entry.split)
        first.split = min(first.split, entry.split, key=_SPLITS.index)
    if repeated:
        log.warning(
            "%d pictures are in two splits, and stay in the earlier of train, validation and test: %s",
            *(len(repeated), listed(repeated)),
        )
    return once
