"""A table's numeric column, as people and spreadsheets write numbers."""

import math
import re
from collections.abc import Sequence

from capsnet.model.data.spreadsheet import Row
from capsnet.model.errors import CapsnetError

_OTHER_MARK = {".": ",", ",": "."}
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # with a mark that may as well be the decimal one


def read_numbers(rows: Sequence[Row], column: str) -> list[float | None]:
    """None for an empty cell. `1,234` is read only where the column's other cells show a decimal comma."""
    cells = [_tidied(row.cells[column]) for row in rows]
    readings = [_readings(cell) for cell in cells]
    marks = {mark for reading in readings if len(reading) == 1 for mark in reading} or {"."}
    numbers: list[float | None] = []
    for row, cell, reading in zip(rows, cells, readings, strict=True):
        where = f"{row.where}: {row.headings[column]!r} is {row.cells[column]!r}"
        if cell and not reading:
            raise CapsnetError(f"{where}, which is not a number: correct it, or empty the cell if it is not known")
        if _THOUSANDS.fullmatch(cell):
            if marks != {cell[-4]}:
                raise CapsnetError(
                    f"{where}, where {cell[-4]!r} may mark decimals or thousands: write the column's numbers "
                    "with a decimal point, and with no mark for thousands"
                )
            reading = {cell[-4]: reading[cell[-4]]}
        numbers.append(next(iter(reading.values()), None))
    return numbers


def _tidied(cell: str) -> str:
    """Without a degree sign, and without apostrophes or spaces before groups of three digits."""
    cell = cell.removeprefix("'").removesuffix("°").strip().replace("\N{MINUS SIGN}", "-")
    return re.sub(r"(?<=\d)[\s'\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?!\d))", "", cell)


def _readings(cell: str) -> dict[str, float]:
    """The cell's number, for each decimal mark with which it is one."""
    readings = {}
    for mark, group in _OTHER_MARK.items():
        pattern = rf"[-+]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{mark}]\d*)?([eE][-+]?\d+)?"
        if re.fullmatch(pattern, cell) and math.isfinite(number := float(cell.replace(group, "").replace(mark, "."))):
            readings[mark] = number
    return readings
