"""The corrected table of a form, as labelled fields for training or measuring a reader."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from statistics import median_low

from tqdm import tqdm

from capsnet.model.data.samples import UNLABELLED, UNREADABLE, Sample, usable
from capsnet.model.data.spreadsheet import Column, MissingColumns, Row, read_rows
from capsnet.model.data.table import PATH, sample_of
from capsnet.model.data.text import listed, printable, unguarded
from capsnet.model.data.truth import HOW_TO_CHECK, is_checked
from capsnet.model.errors import CapsnetError
from capsnet.model.images.pages import pages_of
from capsnet.model.kinds.reader.data import field_samples, field_text
from capsnet.model.kinds.reader.forms.boxes import form_fields
from capsnet.model.kinds.reader.forms.task import Form, decode_page
from capsnet.model.kinds.reader.pattern import Pattern
from capsnet.model.kinds.reader.task import ReadQuery

log = logging.getLogger(__name__)

# Without the usual synonyms of `split`, which could be the names of fields.
_COLUMNS = [PATH, Column("page", required=False, may_be_empty=True), Column("split", required=False)]
_LEFT_OUT = {"checked": "", "ok": "", "blank": "", "": "", "uncertain": "doubtful and not checked", "error": UNREADABLE}


@dataclass(frozen=True, slots=True, kw_only=True)
class FormSample(Sample):
    """A field of a form. Its source is cut from its page, unless it is left out."""

    place: str  # the file, the page and the field
    query: ReadQuery  # what the form says of its digits and decimals

    @property
    def path(self) -> str:
        return self.place


def reader_samples(
    data: str, encoding: str | None, fields: str | Path | None = None, reference: str | Path | None = None
) -> list[Sample]:
    """With `fields`, `data` may be a form's table, as `capsnet read --csv` and the page /forms write it.

    Those that are left out are listed too.
    """
    if not fields:
        if reference:
            raise CapsnetError("--reference is the page on which a form's boxes were traced: give those with --fields")
        return field_samples(data, encoding)
    queries, table = form_fields(Path(fields), ReadQuery(), encoding), Path(data)
    if not table.is_file():
        raise CapsnetError(f"no CSV file at {data!r}: with --fields, the data is the form's corrected table")
    rows = read_rows(table, [column for column in _COLUMNS if column.name not in queries], encoding)
    if missing := [name for name in queries if name not in map(unguarded, rows[0].unread)]:
        if len(missing) < len(queries):
            log.warning("%s has no column for the fields %s", table, listed(missing))
        else:
            try:
                return field_samples(data, encoding)  # single fields, as one of several sources
            except MissingColumns:
                raise CapsnetError(f"{table} has no column named as a field of {fields}: {listed(missing)}") from None
    return _cut_fields(rows, table, Form.of(queries, "auto", reference))


def check_fields_used(samples: Sequence[Sample], fields: str | Path | None) -> None:
    if fields and not any(isinstance(sample, FormSample) for sample in samples):
        raise CapsnetError(
            f"--fields would have no effect, since no column of the data is named as a field of {fields}"
        )


def _cut_fields(rows: list[Row], table: Path, form: Form) -> list[Sample]:
    samples: list[Sample] = []
    pages_in, seen = cache(pages_of), set[str]()
    usual = {unguarded(heading): _usual_decimals([row.unread[heading] for row in rows]) for heading in rows[0].unread}
    labelled = [list(_cells(row, table, form.fields, usual)) for row in rows]  # first, to find a mistake at once
    for row, cells in zip(tqdm(rows, desc="aligning", unit="page", disable=None), labelled, strict=True):
        file, number = sample_of(row, [], table).path, _page_number(row)
        if (page_name := f"{file}#page={number}") in seen:
            raise CapsnetError(f"{row.where} lists page {number} of {row.cells['path']!r} again")
        seen.add(page_name)
        placed = {}
        if usable(cell for _, cell in cells) or form.awaits_first_page:
            try:
                if number > len(pages := pages_in(Path(file))):
                    raise CapsnetError(f"the file ends at page {len(pages)}")
                placed = {field.name: field for field in form.place(decode_page(pages[number - 1], form.ink))}
            except CapsnetError as error:
                log.warning("skipped %s", printable(f"{page_name}: {error}"))
        for name, cell in cells:
            if cell.left_out or name not in placed:
                samples.append(replace(cell, left_out=cell.left_out or "on a page that could not be aligned"))
            else:
                samples.append(replace(cell, source=placed[name].cut()[0]))
    reasons = Counter(sample.left_out for sample in samples if sample.left_out)
    left_out = ", ".join(f"{count} {reason}" for reason, count in reasons.items())
    if not usable(samples):
        raise CapsnetError(f"{table} gives no field ({left_out}): keep it beside its scans. {HOW_TO_CHECK}")
    if reasons:
        log.warning(
            "left out %s, among the cells of %s. A doubtful one counts if its status is 'checked'", left_out, table
        )
    return samples


def _cells(
    row: Row, table: Path, queries: Mapping[str, ReadQuery], usual: Mapping[str, int]
) -> Iterator[tuple[str, FormSample]]:
    """Each field's name, and its sample, which is still to be cut from the page."""
    cells, page = {unguarded(heading): cell for heading, cell in row.unread.items()}, sample_of(row, [], table)
    for name in filter(cells.__contains__, queries):
        where, status = f"{row.where}, the field {name!r}", cells.get(f"{name}_status", "").lower()
        if status not in _LEFT_OUT:
            raise CapsnetError(f"{where}: the status {status!r} is unknown: write 'checked' for a cell that is right")
        query = replace(queries[name], box=None)
        text, left_out = "", _LEFT_OUT[status]
        if not left_out:
            text, left_out = _label(cells[name], query, usual[name], where)
        place, checked = f"{page.path}#page={_page_number(row)}&field={name}", is_checked(status, text)
        yield (
            name,
            FormSample(page.source, text, page.split, checked=checked, left_out=left_out, place=place, query=query),
        )


def _label(cell: str, query: ReadQuery, usual_decimals: int, where: str) -> tuple[str, str]:
    """The text, or why the cell is left out."""
    try:
        text = _with_decimals(field_text(cell, where), query.decimals)
    except CapsnetError as error:  # a note such as "illegible"
        log.warning("skipped %s", printable(str(error)))
        return "", UNLABELLED
    counts, digits = Pattern.parse(query.digits, query.decimals).digits, sum(map(str.isdigit, text))
    if cell.startswith("'"):  # which keeps the cell as text
        return text, ""
    if counts and 0 < digits < counts[0]:
        fault, advice = f"{digits} digits, not {query.digits}", ""
    elif query.decimals is None and 0 < len(_fraction(cell)) < usual_decimals:
        fault, advice = f"fewer decimals than the usual {usual_decimals}", ", or give the field its `decimals`"
    else:
        return text, ""
    log.warning(
        "skipped %s: %s has %s, so a spreadsheet may have dropped a zero. "
        "Type it as it is written, after an apostrophe%s",
        *(printable(where), text, fault, advice),
    )
    return "", "with a lost zero"


def _usual_decimals(column: list[str]) -> int:
    """How many most of its fractions have. It is 0 if one ends in a zero, which shows that none was dropped."""
    fractions = list(filter(None, map(_fraction, column)))
    return 0 if not fractions or any(one.endswith("0") for one in fractions) else median_low(map(len, fractions))


def _fraction(cell: str) -> str:
    """The decimals of a cell that a spreadsheet takes for a number."""
    return match[1] if (match := re.fullmatch("-?[0-9]*[.,]([0-9]+)", cell)) else ""


def _with_decimals(text: str, decimals: int | None) -> str:
    """A spreadsheet saves 12.50 as 12.5, and 12.00 as 12."""
    whole, _, fraction = text.partition(".")
    return f"{whole}.{fraction.ljust(decimals, '0')}" if decimals and (whole + fraction).lstrip("-").isdigit() else text


def _page_number(row: Row) -> int:
    cell = (row.cells.get("page") or "1").removesuffix(".0")
    if not (cell.isdecimal() and int(cell)):
        raise CapsnetError(f"{row.where}: the page {cell!r} is not a number from 1")
    return int(cell)
