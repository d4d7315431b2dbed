"""A CSV of image paths and labels."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from capsnet.model.data.samples import ONLY_CLASS, UNLABELLED, Sample, Split, clean_label, split_named
from capsnet.model.data.seen import PIXELS_DIGEST
from capsnet.model.data.spreadsheet import Column, MissingColumns, Row, heading_word, read_numbers, read_rows
from capsnet.model.data.text import listed, unguarded
from capsnet.model.data.truth import STATUS, has_models_labels, is_checked
from capsnet.model.errors import CapsnetError

log = logging.getLogger(__name__)

# A column of true and false, by its heading: the split of a true row, and that of a false one.
_FLAGS: dict[str, tuple[Split, Split]] = {
    **dict.fromkeys(("isvalid", "isval", "isvalidation"), ("validation", "train")),
    "istest": ("test", "train"),
    **dict.fromkeys(("istrain", "istraining"), ("train", "test")),
}
_TRUTHS = {**dict.fromkeys(("true", "yes", "1", "1.0"), True), **dict.fromkeys(("false", "no", "0", "0.0"), False)}

PATH = Column(
    "path",
    ("file", "filename", "filepath", "image", "imagepath", "imagefile", "imagename"),
    last_resorts=("id", "imageid", "fname", "img", "filepaths"),
)
SPLIT = Column("split", ("set", "subset", "partition"), required=False, last_resorts=tuple(_FLAGS))
LABEL = Column(
    "label",
    ("class", "category", "classname", "labelname"),
    may_be_empty=True,
    last_resorts=("labels", "choice", "target", "breed", "species"),
)
# In a run's own list of its splits.
_OF_A_RUN = [Column(heading_word(name), required=False, may_be_empty=True) for name in ("copy_of", PIXELS_DIGEST)]

_LEFT_OUT_SUFFIXES = (".jpg", ".jpeg", ".png", ".JPG", ".JPEG", ".PNG", ".tif", ".tiff", ".webp", ".bmp")


def table_samples(file: Path, encoding: str | None = None, measures: Sequence[str] = ()) -> list[Sample]:
    numeric = {name: Column(heading_word(name), required=False, may_be_empty=True) for name in measures}
    labelled = _labelled_rows(file, encoding, list(numeric.values()))
    rows = [row for row, _ in labelled]
    values = {name: read_numbers(rows, column.name) for name, column in numeric.items() if column.name in rows[0].cells}
    samples: dict[str, Sample] = {}
    by_a_model = has_models_labels(rows)
    for k, (row, labels) in enumerate(labelled):
        if labels is not None:
            sample = sample_of(row, [clean_label(unguarded(label)) for label in labels], file)
            checked = not by_a_model or is_checked(row.cells.get("status", ""), row.cells.get("label", ""))
            sample = replace(sample, values={name: numbers[k] for name, numbers in values.items()}, checked=checked)
            if samples.setdefault(sample.path, sample) != sample:
                raise CapsnetError(
                    f"{row.where} lists {row.cells['path']!r} again, with another label, value or split. "
                    "For several labels an image, give each class a column of 0 and 1"
                )
    check_spelling({sample.label for sample in samples.values()}, file)
    if unlabelled := [row for row, labels in labelled if labels is None]:
        paths = listed(row.cells["path"] for row in unlabelled)
        log.warning("%s: passed over the rows with no label, %d in all: %s", file, len(unlabelled), paths)
    if samples and not any(map(os.path.exists, samples)):
        raise CapsnetError(
            f"none of the images that {file} lists is there, such as {labelled[0][0].cells['path']!r}: "
            "give paths from the CSV's folder, or run the command in the folder that they start from"
        )
    return [*samples.values(), *(replace(sample_of(row, [], file), left_out=UNLABELLED) for row in unlabelled)]


def sample_of(row: Row, labels: list[str], file: Path) -> Sample:
    """The image and the split that a row of `file` names."""
    split = split_of(row)
    return Sample.of(locate(unguarded(row.cells["path"]), file, split), labels, split)


def split_of(row: Row) -> Split:
    if "split" not in row.cells:
        return "train"
    heading, value = row.headings["split"], row.cells["split"]
    if flag := _FLAGS.get(heading_word(heading)):
        return flag[0] if _truth(row, heading, value) else flag[1]
    if (split := split_named(value)) is None:
        raise CapsnetError(
            f"{row.where}: {heading!r} is {value!r}, not train, validation or test: correct it, or rename the column"
        )
    return split


def _labelled_rows(file: Path, encoding: str | None, numeric: list[Column]) -> Sequence[tuple[Row, list[str] | None]]:
    """None where the file says that the image was blank or unreadable."""
    taken = {column.name for column in numeric}
    synonyms, last_resorts = (tuple(set(words) - taken) for words in (LABEL.synonyms, LABEL.last_resorts))
    label = replace(LABEL, synonyms=synonyms, last_resorts=last_resorts)
    try:
        rows = read_rows(file, [PATH, label, SPLIT, STATUS, *_OF_A_RUN, *numeric], encoding)
    except MissingColumns as missing:
        try:
            rows = read_rows(file, [PATH, SPLIT, STATUS, *_OF_A_RUN, *numeric], encoding)
        except MissingColumns:
            raise missing from None
        if "status" in rows[0].cells and "present" in rows[0].unread:
            return [(row, None if row.cells["status"] in ("blank", "error") else _present(row)) for row in rows]
        return _one_hot_rows(rows, file, None if numeric else missing)
    for row in rows:
        if not (row.cells["label"] or row.cells.get("status", "").lower() in ("blank", "error", "checked")):
            raise CapsnetError(f"{row.where} has no label")
    note_unread(rows, list(rows[0].unread), file)
    return [(row, [row.cells["label"]] if row.cells["label"] else None) for row in rows]


def _present(row: Row) -> list[str]:
    """As `capsnet predict --csv` lists several labels. Each has a column, which shows whether it holds a comma."""
    whole = [re.escape(unguarded(heading)) for heading in sorted(row.unread, key=len, reverse=True) if "," in heading]
    return list(
        dict.fromkeys(map(str.strip, re.findall("|".join([*whole, r"[^,\s][^,]*"]), unguarded(row.unread["present"]))))
    )


def _one_hot_rows(rows: list[Row], file: Path, otherwise: MissingColumns | None) -> list[tuple[Row, list[str]]]:
    """For a table with a column of 0 and 1 for each class. A row may have several labels, or none.

    Without such columns, and with no error to raise `otherwise`, there is a single class.
    """
    truths = {heading: sum(row.unread[heading].lower() in _TRUTHS for row in rows) for heading in rows[0].unread}
    classes = [heading for heading, count in truths.items() if 2 * count > len(rows)]
    if len(classes) < 2:
        if otherwise:
            raise otherwise
        note_unread(rows, list(truths), file)
        return [(row, [ONLY_CLASS]) for row in rows]
    note_unread(rows, [heading for heading in truths if heading not in classes], file)
    return [(row, [heading for heading in classes if _truth(row, heading, row.unread[heading])]) for row in rows]


def _truth(row: Row, heading: str, cell: str) -> bool:
    if cell.lower() not in _TRUTHS:
        raise CapsnetError(f"{row.where}: {heading!r} is {cell!r}, not true or false, 1 or 0")
    return _TRUTHS[cell.lower()]


def note_unread(rows: list[Row], headings: list[str], file: Path) -> None:
    for heading in headings:
        splits = {split_named(row.unread[heading]) for row in rows}
        if "split" not in rows[0].cells and len(splits) > 1 and None not in splits:
            raise CapsnetError(
                f"{file}: the column {heading!r} seems to hold the splits: name it 'split', or remove it"
            )
    if headings:
        log.warning("%s: these columns are not read: %s", file, listed(headings))


def check_spelling(labels: set[str], file: Path) -> None:
    """A spreadsheet may write 1 as 1.0 in some rows. Letter case is left alone: "a" and "A" may be classes."""
    for label in sorted(labels):
        if (match := re.fullmatch(r"(\d+)[.,]0+", label)) and match[1] in labels:
            raise CapsnetError(f"{file} has both the labels {match[1]!r} and {label!r}: spell them one way")


def locate(text: str, table: Path, split: Split) -> Path:
    """The first place that holds the file, or else the place where it should be."""
    given = text.replace("\\", "/")
    for place in _places(given, table, split):
        for suffix in ("", *_LEFT_OUT_SUFFIXES):
            if os.path.isfile(file := f"{place}{suffix}"):  # noqa: PTH113 (`Path` raises if a name is too long)
                return Path(file)
    return table.parent / given


def _places(given: str, table: Path, split: Split) -> Iterator[Path]:
    folder, path = table.parent, PureWindowsPath(given)
    yield folder / given
    if path.anchor:  # from another machine, so its longest ending is matched
        yield from (folder.joinpath(*path.parts[start:]) for start in range(1, len(path.parts)))
        return
    for name in (table.stem, split):  # Kaggle's tables lie beside the folders of their images
        yield from (folder / name / given, folder / f"{name}_images" / given)
    yield folder / "images" / given
    yield Path(given)  # `capsnet predict --csv` prints paths from the working directory
