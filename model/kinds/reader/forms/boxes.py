"""A CSV that names the boxes of a form."""

import re
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from capsnet.model.data.spreadsheet import Column, Row, heading_word, parse_rows
from capsnet.model.data.text import unguarded
from capsnet.model.errors import CapsnetError
from capsnet.model.images.box import parse_box
from capsnet.model.images.decode import read_file
from capsnet.model.kinds.reader.pattern import Pattern
from capsnet.model.kinds.reader.task import ReadQuery

_EDGES = ("left", "top", "right", "bottom")
_SIDES = ("reference_width", "reference_height")
_ALIKE = 0.7  # how near a heading must come to a known one, to be taken for a slip: `digit`, `decimal places`
_MAYBE_THOUSANDS = re.compile(r"[1-9][.,][0-9]{3}|1[0-9],[0-9]{3}")
_COLUMNS = [
    Column("name", ("field", "fieldname")),
    *map(Column, _EDGES),
    Column("digits", required=False, may_be_empty=True),
    Column("decimals", required=False, may_be_empty=True),
    *(Column(side, (heading_word(side),), required=False, may_be_empty=True) for side in _SIDES),
]


def form_fields(file: Path | bytes, defaults: ReadQuery, encoding: str | None = None) -> dict[str, ReadQuery]:
    """Each field's query, under its name. `defaults` fills the cells that are empty."""
    content, source = (file, "the fields' CSV") if isinstance(file, bytes) else (read_file(file), str(file))
    rows = parse_rows(content, source, _COLUMNS, encoding)
    for heading in rows[0].unread:
        for meant in get_close_matches(heading_word(heading), {"digits", "decimals"} - rows[0].cells.keys(), 1, _ALIKE):
            raise CapsnetError(f"{source}: the column {heading!r} would be ignored: name it {meant!r}, or remove it")
    defaults = replace(defaults, reference_size=_reference_size(rows, source))
    fields: dict[str, ReadQuery] = {}
    for row in rows:
        name = unguarded(row.cells["name"])
        if name in fields:
            raise CapsnetError(f"{row.where}: a field is named {name!r} already")
        try:
            box = parse_box([_pixels(edge, row.cells[edge]) for edge in _EDGES])
            digits = _count(row.cells.get("digits")) or defaults.digits
            decimals = Pattern.parse(digits, _count(row.cells.get("decimals")) or defaults.decimals).decimals
        except CapsnetError as error:
            raise CapsnetError(f"{row.where}, the field {name!r}: {error}") from None
        fields[name] = replace(defaults, box=box, digits=digits, decimals=decimals)
    return fields


def _reference_size(rows: list[Row], source: str) -> tuple[int, int] | None:
    """It is optional, and a row that was added by hand may leave it out."""
    sizes = {"x".join(_count(row.cells.get(side)) or "" for side in _SIDES) for row in rows} - {"x"}
    if not sizes:
        return None
    if not (size := re.fullmatch(r"([1-9][0-9]{0,8})x([1-9][0-9]{0,8})", given := ", ".join(sorted(sizes)))):
        raise CapsnetError(f"{source}: {' and '.join(_SIDES)} must give one size in whole pixels, not {given!r}")
    return int(size[1]), int(size[2])


def _pixels(edge: str, cell: str) -> str:
    if _MAYBE_THOUSANDS.fullmatch(cell):
        raise CapsnetError(f"the {edge} {cell!r} could have a thousands separator: write whole pixels, without one")
    return cell.replace(",", ".")


def _count(cell: str | None) -> str | None:
    """An apostrophe keeps a spreadsheet from taking 2-4 for a date, and pandas writes 5 as 5.0 beside empty cells."""
    return cell and cell.removeprefix("'").removesuffix(".0")
