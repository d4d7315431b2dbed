"""The output of `capsnet read`."""

import re
from collections import Counter
from collections.abc import Iterable

from capsnet.app.api.replies import to_json
from capsnet.app.commands.output.table import start_table
from capsnet.app.commands.pages import Place
from capsnet.model.arrays import Bounds
from capsnet.model.data.text import printable, spreadsheet_text
from capsnet.model.errors import CapsnetError
from capsnet.model.kinds.reader.results import PageReading, Reading
from capsnet.model.results import Failure, fields

# A spreadsheet would drop a leading zero, round after 15 digits, and may take 1.2.26 for a date.
_CHANGES_VALUE = re.compile(r"0[0-9].*|[0-9.]{16,}|.*\..*\..*")
# It would also write 12.50 back as 12.5, and .5 as 0.5, which matters where the text is to be trained on.
_CHANGES_SPELLING = re.compile(rf"{_CHANGES_VALUE.pattern}|.*\.[0-9]*0|\..*")


def print_lines(rows: Iterable[tuple[Place, Reading | PageReading | Failure]]) -> None:
    for place, result in rows:
        if isinstance(result, PageReading):
            print(printable(f"{place}:"))
            for name, reading in result.fields.items():
                print(printable(f"  {name}: {_in_words(reading)}"))
        else:
            print(printable(f"{place}: {_in_words(result)}"))


def print_json(rows: Iterable[tuple[Place, object]]) -> None:
    for place, result in rows:
        print(to_json({"path": printable(str(place.path)), "page": place.page, **fields(result)}).decode())


def print_table(rows: Iterable[tuple[Place, Reading | Failure]], box: Bounds | None) -> None:
    print_row = start_table(["path", "page", "text", "status", "reason", "confidence", "error"], box)
    for place, result in rows:
        if isinstance(result, Failure):
            cells = ["", result.status, None, None, spreadsheet_text(result.detail)]
        else:
            cells = [_number(result.text, _CHANGES_SPELLING), result.status, result.reason, _confidence(result), ""]
        print_row([spreadsheet_text(str(place.path)), place.page, *cells])


def print_form_table(rows: Iterable[tuple[Place, PageReading | Failure]], names: list[str]) -> None:
    header = ["path", "page", *(heading for name in names for heading in (name, f"{name}_status")), "error"]
    header += [f"{name}_confidence" for name in names]
    [(commonest, count)] = Counter(header).most_common(1)
    if count > 1:
        raise CapsnetError(f"the table would have two columns named {commonest!r}: rename that field")
    print_row = start_table(map(spreadsheet_text, header))
    for place, result in rows:
        if isinstance(result, Failure):
            cells = [*["", result.status] * len(names), spreadsheet_text(result.detail), *[""] * len(names)]
        else:
            readings = result.fields.values()
            cells = [cell for one in readings for cell in (_number(one.text, _CHANGES_VALUE), one.status)]
            cells += ["", *map(_confidence, readings)]
        print_row([spreadsheet_text(str(place.path)), place.page, *cells])


def _confidence(reading: Reading) -> str:
    return "" if reading.confidence is None else f"{reading.confidence:.6f}"


def _number(text: str, at_risk: re.Pattern[str]) -> str:
    """A leading apostrophe keeps the cell as text."""
    return f"'{text}" if at_risk.fullmatch(text) else spreadsheet_text(text)


def _in_words(result: Reading | Failure) -> str:
    if isinstance(result, Failure):
        return f"error: {result.detail}"
    if result.status == "blank":
        return "blank"
    doubt = f", uncertain: {result.reason}" if result.reason else ""
    return f"{result.text or 'no number'} (confidence {result.confidence:.3f}{doubt})"
