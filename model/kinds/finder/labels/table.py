"""A CSV with a row for each thing: its box, its tail and head, or only its place."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from capsnet.model.data.numbers import read_numbers
from capsnet.model.data.samples import ONLY_CLASS
from capsnet.model.data.spreadsheet import Column, MissingColumns, Row, read_rows
from capsnet.model.data.table import _LABEL as LABEL
from capsnet.model.data.table import PATH, SPLIT
from capsnet.model.data.table import _check_spelling as check_spelling
from capsnet.model.data.table import _note_unread as note_unread
from capsnet.model.data.table import _split as split_of
from capsnet.model.data.text import listed, unguarded
from capsnet.model.errors import CapsnetError
from capsnet.model.kinds.finder.labels.source import Entry, Source, Thing, blaming, class_name, corners

STATUS = Column("status", required=False, may_be_empty=True)
_BOX = {"left": ("xmin", "x1"), "top": ("ymin", "y1"), "right": ("xmax", "x2"), "bottom": ("ymax", "y2")}
_ARROW = dict.fromkeys(("tailx", "taily", "headx", "heady"), ())
_POINT = {axis: (f"c{axis}", f"centre{axis}", f"center{axis}", f"{axis}centre", f"{axis}center") for axis in "xy"}
_SIZE = {"width": ("imagewidth", "w"), "height": ("imageheight", "h")}  # the picture's, as TensorFlow's tables have it
_NUMERIC = [Column(name, words, False, True) for name, words in (_BOX | _ARROW | _POINT | _SIZE).items()]
_COLUMNS = [PATH, replace(LABEL, required=False, last_resorts=(*LABEL.last_resorts, "name")), SPLIT, STATUS, *_NUMERIC]


def tables(source: Source) -> list[Path]:
    """Those with a path and a place."""
    return [file for file in source.labels(".csv", ".tsv") if _placed_rows(source, file)]


def has_several_a_picture(source: Source, file: Path) -> bool:
    """A table with one row for each picture may be a classifier's, with places to measure or to pass over."""
    rows = _placed_rows(source, file)
    return len({row.cells["path"] for row in rows}) < len({tuple(row.cells.values()) for row in rows})


def _placed_rows(source: Source, file: Path) -> list[Row]:
    with suppress(MissingColumns):
        rows = read_rows(file, _COLUMNS, source.encoding)
        return rows if any(group.keys() <= rows[0].cells.keys() for group in (_BOX, _ARROW, _POINT)) else []
    return []


def read(source: Source, files: list[Path]) -> Iterator[Entry]:
    for file in files:
        rows, entries = read_rows(file, _COLUMNS, source.encoding), dict[object, Entry]()
        columns = {c.name: read_numbers(rows, c.name) for c in _NUMERIC if c.name in rows[0].cells}
        if not columns.keys() - _SIZE.keys():
            raise CapsnetError(
                f"{file} needs the columns left,top,right,bottom, or tail_x,tail_y,head_x,head_y, or x,y"
            )
        note_unread(rows, list(rows[0].unread), file)
        for k, row in enumerate(rows):
            values = {name: value for name, column in columns.items() if (value := column[k]) is not None}
            name, status = unguarded(row.cells["path"]), row.cells.get("status", "")
            split = split_of(row) if "split" in row.cells else source.split_of(file, among=files)
            if (entry := entries.get(name)) is None:
                size = [values.get(side, 0) for side in _SIZE]
                entry = entries[name] = Entry(row.where, source.picture(name, file, split), split, None, size)
            if split != entry.split:
                raise CapsnetError(f"{row.where} lists {name!r} again in another split: keep a picture's rows in one")
            with blaming(row.where):
                things = _things(row, values)
            if things or status.lower() != "error":  # of a picture that `find` could not read, nothing is known
                entry.things = [*(entry.things or []), *things]
            entry.checked &= status.lower() not in ("ok", "uncertain", "blank")
        check_spelling({row.cells.get("label", "") for row in rows}, file)
        yield from entries.values()


def _things(row: Row, values: dict[str, float]) -> list[Thing]:
    """One, or none for a row with a path alone. Beside a box or an arrow, `x` and `y` are not read."""
    for group in (_BOX, _ARROW, _POINT):
        if 0 < len(lacking := [name for name in group if name not in values]) < len(group):
            raise ValueError(
                f"a place is incomplete without {listed(row.headings.get(name, name) for name in lacking)}"
            )
    box, arrow, point = ([values[name] for name in group if name in values] for group in (_BOX, _ARROW, _POINT))
    if not (box or arrow or point):
        if row.cells.get("label"):
            raise ValueError("it has a label but no place: empty the label if nothing is in the picture")
        return []
    thing = Thing(class_name(unguarded(row.cells.get("label", ONLY_CLASS))), corners(*box) if box else None)
    if arrow:
        thing.keypoints = {"tail": (arrow[0], arrow[1]), "head": (arrow[2], arrow[3])}
    elif not box:
        thing.keypoints = {"centre": (point[0], point[1])}
    return [thing]
