"""A finder's labels, as labelling tools export them. Each format's reader gives entries, and `placing` checks them."""

import logging
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from capsnet.model.data.text import listed
from capsnet.model.errors import CapsnetError
from capsnet.model.kinds.finder.labels import coco, labelme, table, voc, yolo
from capsnet.model.kinds.finder.labels.coco import coco_json
from capsnet.model.kinds.finder.labels.picture import Labelled, Picture
from capsnet.model.kinds.finder.labels.placing import placed
from capsnet.model.kinds.finder.labels.source import Entry, Source, is_picture, split_in, words_of

__all__ = ["Labelled", "Picture", "coco_json", "holds_things", "read_labels", "write_coco"]

log = logging.getLogger(__name__)

_Reader = Callable[[Source, list[Path]], Iterable[Entry]]
# In the order of preference, each reader with its files' suffixes and the patterns by which they are known.
_FORMATS: dict[_Reader, tuple[tuple[str, ...], list[bytes]]] = {
    yolo.read_described: ((".yaml", ".yml"), [rb"""\bnames["']?\s*:""", rb"\b(train|val|test|nc)\b"]),
    voc.read: ((".xml",), [rb"<annotation[\s>]", rb"bndbox>|<size>"]),
    labelme.read: ((".json",), [rb'"shapes"\s*:', rb'"imagePath"|"points"']),
    coco.read: ((".json",), [rb'"images"\s*:', rb'"categories"\s*:', rb'"bbox"|"segmentation"|"keypoints"']),
    yolo.read_bare: ((".txt",), [rb"\A\W*\d+(\.0*)?([ \t]+-?[\d.,]+(e-?\d+)?){4}"]),
}
_BY_SUFFIX: dict[str, _Reader] = {
    **dict.fromkeys((".yaml", ".yml"), yolo.read_described),
    **dict.fromkeys((".csv", ".tsv", ".txt"), table.read),
    ".json": coco.read,
}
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
        source = Source(Path(data))
        found = _formats(source)
        if not found or any(file.name in ("metadata.csv", "_classes.csv") for file in source.labels(".csv")):
            return any(table.has_several_a_picture(source, file) for file in found.get(table.read, []))
        reader, files = next(iter(found.items()))
        if reader is table.read:
            return any(table.has_several_a_picture(source, file) for file in files)
    except (CapsnetError, OSError):
        return False
    if reader in (yolo.read_described, coco.read):
        return True
    with_pictures = {file.parent for file in source.files if is_picture(file)}
    return (
        len({file.parent.name for file in files if file.parent in with_pictures and not split_in(file.parent.name)}) < 2
    )


def write_coco(file: Path, pictures: Iterable[Picture], classes: Sequence[str]) -> None:
    """Give a model's answers `checked=False`, so that they are not read back as the truth."""
    file.write_bytes(coco_json(pictures, classes, file.parent))


def _formats(source: Source) -> dict[_Reader, list[Path]]:
    found = {reader: source.sniffed(suffixes, *signs) for reader, (suffixes, signs) in _FORMATS.items()}
    if found[yolo.read_described]:
        del found[yolo.read_bare]
    return {reader: files for reader, files in found.items() if files} or (
        {table.read: files} if (files := table.tables(source)) else {}
    )


def _entries(source: Source) -> Iterable[Entry]:
    suffix = source.path.suffix.lower() if source.path.is_file() else ""
    found = {} if suffix in (".csv", ".tsv", ".txt") else _formats(source)
    if not found and suffix in _BY_SUFFIX:  # its reader says what it lacks
        found = {_BY_SUFFIX[suffix]: [source.path]}
    if not found:
        raise CapsnetError(
            f"{source.path} holds no labels of things: give pictures with labels as YOLO, COCO, Pascal VOC, LabelMe "
            "or a CSV with a row for each thing. Unpack an archive first"
        )
    (reader, files), *others = found.items()
    for _, unread in others:
        log.warning("the labels are read from %s and its like, and not from %s", files[0], listed(unread))
    return reader(source, files)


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
