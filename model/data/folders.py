"""Class folders, or a table among the images, with or without `train/`, `val/` and `test/` above them."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from capsnet.model.checkpoint.folder import CARD, CURVES
from capsnet.model.data.samples import ONLY_CLASS, UNLABELLED, Sample, clean_label, in_split, split_named, usable
from capsnet.model.data.spreadsheet import MissingColumns
from capsnet.model.data.table import table_samples
from capsnet.model.data.text import listed
from capsnet.model.errors import CapsnetError
from capsnet.model.images.files import image_files, is_hidden

log = logging.getLogger(__name__)

TABLES = ("metadata.csv", "_classes.csv")  # as Hugging Face and Roboflow name them


def folder_samples(folder: Path, encoding: str | None = None, measures: Sequence[str] = ()) -> list[Sample]:
    children = _subfolders(folder)
    named = {child: split for child in children if (split := split_named(child.name))}
    # Alone, "train" is a class, not a split, when it holds images and nothing that labels them.
    if not named or (len(named) == 1 < len(children) and not any(_subfolders(c) or _tables(c) for c in named)):
        samples = _labelled(folder, encoding, measures) if children or _tables(folder) or measures else []
        for child in named:
            log.warning("%s holds no class folders, so it is taken for a class and not for a split", child)
    elif strays := [child.name for child in children if child not in named and _images(child)]:
        raise CapsnetError(
            f"{folder} holds images in {strays[0]!r} beside the split {next(iter(named)).name!r}: "
            "move them into a class folder of a split, or away"
        )
    else:
        samples = [
            sample for child, split in named.items() for sample in in_split(_labelled(child, encoding, measures), split)
        ]
    unread = sorted(file for file in folder.glob("*.csv") if file.name not in TABLES and not is_hidden(file.name))
    if unread and not usable(samples):
        raise CapsnetError(f"{folder} has no folder for each class: if {unread[0]} holds the labels, give that file")
    if not usable(samples):
        raise CapsnetError(f"{folder} holds no class folders with images, no {' or '.join(TABLES)}, and no IDX files")
    if unread:
        log.warning("%s is not read: to take the labels from it, give that file in place of its folder", unread[0])
    return samples


def holds_table(folder: Path) -> bool:
    """In itself, in a split, or in a folder that an archive put between them."""
    return any(any(folder.glob("*/" * depth + name)) for depth in range(3) for name in TABLES)


def _subfolders(folder: Path) -> list[Path]:
    return sorted(child for child in folder.iterdir() if child.is_dir() and not is_hidden(child.name))


def _images(folder: Path) -> list[Path]:
    """A run may have been saved among the data, and the chart that it leaves is no example of a class."""
    return [file for file in image_files(folder) if not (file.name == CURVES and file.with_name(CARD).exists())]


def _tables(folder: Path) -> list[Path]:
    return [folder / name for name in TABLES if (folder / name).is_file()]


def _labelled(folder: Path, encoding: str | None, measures: Sequence[str]) -> list[Sample]:
    """The images of one split, or of a data set that has none."""
    for table in _tables(folder):
        try:
            return table_samples(table, encoding, measures)
        except MissingColumns as error:  # it may hold captions, or belong to a test split without answers
            log.warning("passed over a table: %s", error)
    if _subfolders(folder) == [inner := folder / folder.name] and _subfolders(inner):  # as archives often unpack
        return _labelled(inner, encoding, measures)
    files = [(file, file.relative_to(folder).parts[:-1]) for file in _images(folder)]
    if measures and not any(parents for _, parents in files) and not any(folder.glob("*.csv")):
        return [Sample(file, ONLY_CLASS, "train") for file, _ in files]
    if loose := [
        Sample(file, "", "train", left_out=UNLABELLED) for file, parents in files if file.suffix and not parents
    ]:
        log.warning("passed over %d images in %s, which are in no class folder", len(loose), folder)
    _check_classes({parents[:2] for _, parents in files if len(parents) > 1}, folder)
    return [Sample(file, clean_label(parents[0]), "train") for file, parents in files if parents] + loose


def _check_classes(nested: set[tuple[str, ...]], folder: Path) -> None:
    """Folders that hold the same subfolders are more likely splits or batches than classes."""
    shared = sorted(name for name, holders in Counter(name for _, name in nested).items() if holders > 1)
    if len(shared) > 1:
        parents = sorted({parent for parent, name in nested if name in shared})
        raise CapsnetError(
            f"in {folder}, {listed(parents)} hold the same subfolders, {listed(shared)}. Which are the classes? "
            "If the inner ones, name the outer ones train, val and test, or give each as a source of its own. "
            "If the outer ones, move the images up into them, or list them in a CSV"
        )
