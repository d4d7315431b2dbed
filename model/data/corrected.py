"""The corrected table of a form, as labelled fields for training or measuring a reader."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from tqdm import tqdm

from capsnet.model.data.fields import field_samples, field_text
from capsnet.model.data.form import form_fields
from capsnet.model.data.samples import Sample
from capsnet.model.data.spreadsheet import Column, MissingColumns, Row, read_rows
from capsnet.model.data.table import PATH, sample_of
from capsnet.model.data.text import listed, printable, unguarded
from capsnet.model.errors import CapsnetError
from capsnet.model.images.pages import pages_of
from capsnet.model.tasks.read.field import ReadQuery
from capsnet.model.tasks.read.form import Form, decode_page

log = logging.getLogger(__name__)

# Without the usual synonyms of `split`, which could be the names of fields.
_COLUMNS = [PATH, Column("page", required=False, may_be_empty=True), Column("split", required=False)]
_TRUSTED, _DOUBTFUL = ("checked", "ok", "blank", ""), ("uncertain", "error")


@dataclass(frozen=True, slots=True, kw_only=True)
class FormSample(Sample):
    """A field that was cut from its page."""

    place: str  # the file, the page and the field
    query: ReadQuery  # what the form says of its digits and decimals

    @property
    def path(self) -> str:
        return self.place


def reader_samples(
    data: str, encoding: str | None, fields: str | Path | None = None, reference: str | Path | None = None
) -> list[Sample]:
    """With `fields`, `data` may be a form's table, as `capsnet read --csv` and the page /forms write it."""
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


def _cut_fields(rows: list[Row], table: Path, form: Form) -> list[Sample]:
    samples: list[Sample] = []
    pages_in, seen = cache(pages_of), set[str]()
    labelled = [(row, *_labels(row, form.fields)) for row in rows]  # first, so that a mistake is found at once
    for row, labels, _ in tqdm(labelled, desc="aligning", unit="page", disable=None):
        whole, number = sample_of(row, [], table), _page_number(row)
        if (page_name := f"{whole.path}#page={number}") in seen:
            raise CapsnetError(f"{row.where} lists page {number} of {row.cells['path']!r} again")
        seen.add(page_name)
        if not labels and not form.awaits_first_page:
            continue
        try:
            if number > len(pages := pages_in(Path(whole.path))):
                raise CapsnetError(f"the file ends at page {len(pages)}")
            placed = form.place(decode_page(pages[number - 1], form.ink))
        except CapsnetError as error:
            log.warning("skipped %s", printable(f"{page_name}: {error}"))
            continue
        for field in placed:
            if (name := field.name) in labels:
                place, query = f"{page_name}&field={name}", replace(form.fields[name], box=None)
                samples.append(FormSample(field.cut()[0], labels[name], whole.split, place=place, query=query))
    if doubtful := sum(count for *_, count in labelled):
        log.warning("left out %d doubtful cells of %s: to use one, set its status to 'checked'", doubtful, table)
    if not samples:
        raise CapsnetError(f"{table} gives no field: keep it beside its scans, and check some of its cells")
    return samples


def _labels(row: Row, queries: Mapping[str, ReadQuery]) -> tuple[dict[str, str], int]:
    """The texts that can be trusted under their fields' names, and how many others the reader was unsure of."""
    cells = {unguarded(heading): cell for heading, cell in row.unread.items()}
    labels, doubtful = {}, 0
    for name in filter(cells.__contains__, queries):
        where, status = f"{row.where}, the field {name!r}", cells.get(f"{name}_status", "").lower()
        if status not in _TRUSTED + _DOUBTFUL:
            raise CapsnetError(f"{where}: the status {status!r} is unknown: write 'checked' for a cell that is right")
        if status in _TRUSTED:
            try:
                labels[name] = _with_decimals(field_text(cells[name], where), queries[name].decimals)
            except CapsnetError as error:  # a note such as "illegible"
                log.warning("skipped %s", printable(str(error)))
        doubtful += status == "uncertain"
    return labels, doubtful


def _with_decimals(text: str, decimals: int | None) -> str:
    """A spreadsheet saves 12.50 as 12.5, and 12.00 as 12."""
    whole, _, fraction = text.partition(".")
    return f"{whole}.{fraction.ljust(decimals, '0')}" if decimals and (whole + fraction).lstrip("-").isdigit() else text


def _page_number(row: Row) -> int:
    cell = (row.cells.get("page") or "1").removesuffix(".0")
    if not (cell.isdecimal() and int(cell)):
        raise CapsnetError(f"{row.where}: the page {cell!r} is not a number from 1")
    return int(cell)
