"""A CSV of images of numbers and their texts, for training or measuring a reader."""

import logging
import re
from dataclasses import replace
from pathlib import Path

from capsnet.model.data.samples import UNREADABLE, Sample
from capsnet.model.data.spreadsheet import Column, read_rows
from capsnet.model.data.table import PATH, SPLIT, sample_of
from capsnet.model.data.text import listed
from capsnet.model.data.truth import STATUS, has_models_labels, is_checked
from capsnet.model.errors import CapsnetError
from capsnet.model.options import OTHER

log = logging.getLogger(__name__)

_TEXT = Column("text", ("label", "number", "value", "transcription"), may_be_empty=True)
_PAGE = Column("page", required=False, may_be_empty=True)
_NUMBER = re.compile(r"(-?\.?[0-9]+(\.[0-9]+)*)?")
_NO_NUMBER = re.compile(r"[0-9.]+([-/:?][0-9.]+)+")  # a date, a time, a fraction or a range


def field_samples(data: str, encoding: str | None = None) -> list[Sample]:
    """Each label is a text as a reader spells it. An empty one means that the field is blank."""
    file = Path(data)
    if not file.is_file():
        raise CapsnetError(f"no CSV file at {data!r}: a reader's data is a CSV with the columns 'path' and 'text'")
    samples: dict[str, Sample] = {}
    rows, unread = read_rows(file, [PATH, _TEXT, SPLIT, STATUS, _PAGE], encoding), []
    by_a_model = has_models_labels(rows)
    for row in rows:
        if row.cells.get("status") == "error" and not row.cells["text"]:  # an unread file, not a blank field
            unread.append(replace(sample_of(row, [], file), left_out=UNREADABLE))
            continue
        if row.cells.get("status") and row.cells.get("page", "") not in ("", "1"):
            raise CapsnetError(f"{row.where}: only a file's first page can be trained on: save this page as an image")
        sample = sample_of(row, [field_text(row.cells["text"], row.where)], file)
        sample = replace(sample, checked=not by_a_model or is_checked(row.cells.get("status", ""), sample.label))
        if samples.setdefault(str(sample.source), sample) != sample:
            raise CapsnetError(f"{row.where} lists {row.cells['path']!r} again, with another text or split")
    if others := [sample.path for sample in samples.values() if _NO_NUMBER.fullmatch(sample.label)]:
        log.warning(
            "%s: %d texts are dates, times or fractions, which count as no number. If a spreadsheet made them so, "
            "format the column as text: %s",
            *(file, len(others), listed(others)),
        )
    if unread:
        log.warning("%s: passed over %d rows whose image could not be read", file, len(unread))
    return [*samples.values(), *unread]


def field_text(given: str, where: str) -> str:
    """Without the apostrophe that keeps a cell as text, and without spaces between groups of digits."""
    text = "".join(given.removeprefix("'").split()).replace(",", ".").replace("\N{MINUS SIGN}", "-")
    if re.fullmatch(r"[0-9.]+E\+[0-9]+", text):
        raise CapsnetError(f"{where}: a spreadsheet has rounded the text to {given}: format the column as text")
    if _NO_NUMBER.fullmatch(text):
        return re.sub("[/:]", OTHER, text)
    if not _NUMBER.fullmatch(text):
        raise CapsnetError(f"{where}: the text {given!r} is not a number: use digits, '.' or ',', and a leading '-'")
    return text
