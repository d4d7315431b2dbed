"""A CSV with a row for each thing: its box, its tail and head, or only its place."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from capsnet.model.data.samples import ONLY_CLASS
from capsnet.model.data.spreadsheet import Column, Row, read_numbers, read_rows
from capsnet.model.data.table import LABEL, PATH, SPLIT, check_spelling, note_unread, split_of
from capsnet.model.data.text import listed, unguarded
from capsnet.model.data.truth import STATUS, is_checked
from capsnet.model.errors import CapsnetError
from capsnet.model.kinds.finder.labels.source import Entry, Source, Thing, blaming, class_name, corners

_BOX = {"left": ("xmin", "x1"), "top": ("ymin", "y1"), "right": ("xmax", "x2"), "bottom": ("ymax", "y2")}
_ARROW = dict.fromkeys(("tailx", "taily", "headx", "heady"), ())
_POINT = {axis: (f"c{axis}", f"centre{axis}", f"center{axis}", f"{axis}centre", f"{axis}center") for axis in "xy"}
_SIZE = {"width": ("imagewidth", "w"), "height": ("imageheight", "h")}  # the picture's, as TensorFlow's tables have it
_WANTED = "left,top,right,bottom, or tail_x,tail_y,head_x,head_y, or x,y"
_DERIVED = ("probability", "angle", "length")  # which `find --csv` adds
_NUMERIC = [Column(name, words, False, True) for name, words in (_BOX | _ARROW | _POINT | _SIZE).items()]
_COLUMNS = [PATH, replace(LABEL, required=False, last_resorts=(*LABEL.last_resorts, "name")), SPLIT, STATUS, *_NUMERIC]


def has_several_a_picture(source: Source, file: Path) -> bool:
    """A table with one row for each picture may be a classifier's, with places to measure or to pass over."""
    rows = [row.cells for row in read_rows(file, _COLUMNS, source.encoding)]
    return len({row["path"] for row in rows}) < len({tuple(row.values()) for row in rows})


def read(source: Source, files: list[Path]) -> Iterator[Entry]:
    for file in files:
        rows, entries = read_rows(file, _COLUMNS, source.encoding), dict[object, Entry]()
        columns = {c.name: read_numbers(rows, c.name) for c in _NUMERIC if c.name in rows[0].cells}
        if not any(group.keys() <= columns.keys() for group in (_BOX, _ARROW, _POINT)):
            raise CapsnetError(f"{file} has none of the columns {_WANTED}")
        note_unread(rows, [heading for heading in rows[0].unread if heading not in _DERIVED], file)
        for k, row in enumerate(rows):
            values = {name: value for name, column in columns.items() if (value := column[k]) is not None}
            name, status = PureWindowsPath(unguarded(row.cells["path"])).as_posix(), row.cells.get("status", "")
            split = split_of(row) if "split" in row.cells else source.split_of(file, among=files)
            size = [values.get(side, 0) for side in _SIZE]
            if (entry := entries.get(name)) is None:
                entry = entries[name] = Entry(row.where, source.picture(name, file, split), split, None, size)
            if split != entry.split:
                raise CapsnetError(f"{row.where} lists {name!r} again in another split: keep a picture's rows in one")
            if all(size) and all(entry.size) and size != entry.size:
                raise CapsnetError(f"{row.where}: width and height are the picture's. A thing has {_WANTED}")
            with blaming(row.where):
                things = _things(row, values)
            if things or status.lower() != "error":  # of a picture that `find` could not read, nothing is known
                entry.things = [*(entry.things or []), *things]
            entry.checked &= is_checked(status, "")
        check_spelling({row.cells.get("label", "") for row in rows}, file)
        yield from entries.values()


def _things(row: Row, values: dict[str, float]) -> list[Thing]:
    """One, or none for a row with a path alone. Beside a box or an arrow, `x` and `y` are not read."""
    for group in (_BOX, _ARROW, _POINT):
        if 0 < len(lacking := [name for name in group if name not in values]) < len(group):
            raise ValueError(f"its place lacks {listed(row.headings.get(name, name) for name in lacking)}")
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
