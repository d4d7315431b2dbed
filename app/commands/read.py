"""`capsnet read`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from capsnet.app.commands.options import BoxOption, CheckpointOption, Encoding, InkOption, Reference
from capsnet.model.errors import CapsnetError
from capsnet.model.options import Device


def read(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Images and PDFs, or folders of them.")],
    checkpoint: CheckpointOption = "numbers",
    ink: InkOption = "auto",
    box: BoxOption = None,
    digits: Annotated[str | None, Option(metavar="N|N-M", help="How many digits a number has.")] = None,
    decimals: Annotated[
        int | None, Option(help="How many of them follow the separator. 0 drops thousands separators.")
    ] = None,
    fields: Annotated[
        Path | None, Option(help="A CSV of a form's boxes: name, left, top, right, bottom, digits, decimals.")
    ] = None,
    reference: Reference = None,
    encoding: Encoding = None,
    json: Annotated[bool, Option("--json", help="Print one JSON object a page.")] = False,
    csv: Annotated[bool, Option("--csv", help="Print a table with a row for each page.")] = False,
    device: Device = "auto",
) -> None:
    """Read whole numbers, or the fields of forms. The exit status is 1 if any page could not be read."""
    if json and csv:
        raise CapsnetError("choose one of --json and --csv")
    if box and fields:
        raise CapsnetError("choose one of --box and --fields")
    if reference and not fields:
        raise CapsnetError("--reference is the page on which a form's boxes were traced: give those with --fields")
    if encoding and not fields:
        raise CapsnetError("--encoding is that of the CSV which --fields names, and the output is UTF-8: leave it out")
    from capsnet.app.commands.forms import read_forms
    from capsnet.app.commands.output import readings
    from capsnet.app.commands.pages import Pages
    from capsnet.model.errors import saying_how_far
    from capsnet.model.images.box import parse_box
    from capsnet.model.kinds.reader.forms.boxes import form_fields
    from capsnet.model.kinds.reader.forms.task import GIVE_A_REFERENCE, Form
    from capsnet.model.kinds.reader.task import ReadQuery
    from capsnet.model.tasks.base import load_model

    query = ReadQuery(ink, parse_box(box), digits, decimals)
    queries = form_fields(fields, query, encoding) if fields else None
    for name in [name for name in ("digits", "decimals") if getattr(query, name) is not None]:
        if fields and None not in (getattr(own, name) for own in form_fields(fields, ReadQuery(), encoding).values()):
            raise CapsnetError(f"--{name} would have no effect, since {fields} gives every field its own")
    pages = Pages(paths)
    rows: Any  # each page's place, with a reading or a form's readings
    if queries:
        form = Form.of(queries, ink, reference)
        rows = pages.paired(read_forms(pages.pages, form, checkpoint, device))
    else:
        rows = pages.run(query.task(load_model(checkpoint, device=device)))
    with saying_how_far(pages.how_far):
        if json:
            readings.print_json(rows)
        elif not csv:
            readings.print_lines(rows)
        elif queries:
            readings.print_form_table(rows, list(queries))
        else:
            readings.print_table(rows, query.box)
    if queries and not reference:
        hint = f"every field is uncertain, as nothing confirms its place. To get `ok`, {GIVE_A_REFERENCE}"
        print(f"capsnet: {hint}", file=sys.stderr)
    if not pages.report():
        raise typer.Exit(1)
