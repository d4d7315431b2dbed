"""Named columns of a CSV, and the numbers in them, as spreadsheets save them and people type them."""

import codecs
import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from capsnet.model.data.text import listed
from capsnet.model.errors import CapsnetError

ONLY_BOX = "only_box"  # the column that `--box` adds to a table of answers
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 20_000  # characters from the start

_OTHER_MARK = {".": ",", ",": "."}
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # with a mark that may as well be the decimal one


class MissingColumns(CapsnetError):
    """No row of the file names all the required columns."""


@dataclass(frozen=True)
class Column:
    """A heading matches whatever its case, spaces, hyphens and underscores."""

    name: str
    synonyms: tuple[str, ...] = ()
    required: bool = True
    may_be_empty: bool = False
    last_resorts: tuple[str, ...] = ()  # headings that count only where neither the name nor a synonym is found

    def places(self, header: list[str]) -> list[int]:
        words = [heading_word(cell) for cell in header]
        for wanted in ((self.name,), self.synonyms, self.last_resorts):
            if found := [index for index, word in enumerate(words) if word in wanted]:
                return found
        return []


@dataclass(frozen=True)
class Row:
    where: str  # the file and the line, for messages
    cells: dict[str, str]  # by the names of the columns that the file has
    headings: dict[str, str]  # how the file spells those names
    unread: dict[str, str]  # the other cells, by their headings


def heading_word(heading: str) -> str:
    return re.sub(r"[\s_-]", "", heading.lower())


def read_rows(file: Path, columns: list[Column], encoding: str | None = None) -> list[Row]:
    return parse_rows(file.read_bytes(), str(file), columns, encoding)


def parse_rows(content: bytes, file: str, columns: list[Column], encoding: str | None = None) -> list[Row]:
    """At least one row. Titles, empty rows and repeated headers are passed over. `file` names it in messages."""
    text = _as_text(content, file, encoding or "UTF-8")
    try:
        delimiter, header_line, places = _find_header(text, columns, file)
        lines = _lines(text, delimiter, strict=True)
    except csv.Error as error:
        raise CapsnetError(f"{file} is not valid CSV ({error}): check its quotation marks") from None
    header, rows = dict(lines)[header_line], []
    if ONLY_BOX in header:
        raise CapsnetError(
            f"{file} is about only a box of each image: crop the images to it, and make the table without --box"
        )
    headings = {column.name: header[index] for column, index in places.items()}
    others = {heading: index for index, heading in enumerate(header) if heading and index not in places.values()}
    for line, cells in lines:
        if line <= header_line or cells == header:
            continue
        where = f"{file}, line {line}"
        if len(cells) > len(header):
            raise CapsnetError(f"{where} has more cells than the header: quote any that contain {delimiter!r}")
        padded = cells + [""] * (len(header) - len(cells))
        values = {column.name: _checked(padded[index], column, where) for column, index in places.items()}
        rows.append(Row(where, values, headings, {heading: padded[index] for heading, index in others.items()}))
    if not rows:
        raise CapsnetError(f"{file} has no rows below its header")
    return rows


def _as_text(content: bytes, file: str, encoding: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(content), encoding).read().removeprefix("\N{BYTE ORDER MARK}")
    except LookupError:
        raise CapsnetError(f"--encoding {encoding!r} is unknown: name one such as windows-1252 or utf-16") from None
    except UnicodeError:
        hint = "Excel's plain 'CSV' is windows-1252 in western Europe and the Americas"
        if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            hint = "It looks like UTF-16, as Excel's 'Unicode text' is: give --encoding utf-16"
        raise CapsnetError(
            f"{file} is not {encoding} text: save it as 'CSV UTF-8', or name its encoding with --encoding. {hint}"
        ) from None


def _checked(value: str, column: Column, where: str) -> str:
    if not (value or column.may_be_empty):
        raise CapsnetError(f"{where} has no {column.name}")
    if re.search(r"[\x00-\x1f]", value):
        raise CapsnetError(f"{where}: the {column.name} {value!r} holds a control character or line break: remove it")
    return value


def _lines(text: str, delimiter: str, strict: bool = False) -> list[tuple[int, list[str]]]:
    """The rows that hold anything, with their line numbers and without empty cells at the end."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    rows = []
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append((reader.line_num, cells))
    return rows


def _find_header(text: str, columns: list[Column], file: str) -> tuple[str, int, dict[Column, int]]:
    """The separator is the one that yields a header, and whatever is above that is a title."""
    candidates = [(mark, *row) for mark in _DELIMITERS for row in _lines(text[:_HEADER_WITHIN], mark)]
    for delimiter, line, cells in candidates:
        found = {column: column.places(cells) for column in columns}
        if not all(indices for column, indices in found.items() if column.required):
            continue
        for column, indices in found.items():
            if len(indices) > 1:
                both, name = " and ".join(repr(cells[i]) for i in indices), column.name
                raise CapsnetError(f"{file}, line {line}: {both} could each be the {name}: name one {name!r}")
        return delimiter, line, {column: indices[0] for column, indices in found.items() if indices}
    wanted = " and ".join(repr(column.name) for column in columns if column.required)
    widest = max((cells for *_, cells in candidates), key=len, default=[])
    raise MissingColumns(
        f"{file} has no header row with the columns {wanted}, but {listed(widest) or 'nothing'}: "
        "rename those headings, or add a header row"
    )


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
