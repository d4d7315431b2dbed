"""`capsnet find`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from capsnet.app.commands.options import BoxOption, CheckpointOption
from capsnet.model.errors import CapsnetError
from capsnet.model.options import Device


def find(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Images and PDFs, or folders of them.")],
    checkpoint: CheckpointOption = "digit-finder",
    box: BoxOption = None,
    threshold: Annotated[float | None, Option(help="The least probability. [default: the model's]")] = None,
    thing_size: Annotated[
        float | None, Option(metavar="PIXELS", help="A typical thing's length, in pictures framed unlike training's.")
    ] = None,
    json: Annotated[bool, Option("--json", help="Print one JSON object a picture.")] = False,
    csv: Annotated[bool, Option("--csv", help="Print a row for each thing. Corrected, the table trains.")] = False,
    counts: Annotated[bool, Option("--counts", help="Print a row for each picture, and a column per class.")] = False,
    draw: Annotated[Path | None, Option(metavar="FOLDER", help="Write each picture with its things drawn.")] = None,
    coco: Annotated[Path | None, Option(metavar="FILE", help="Write the things as COCO labels.")] = None,
    device: Device = "auto",
) -> None:
    """Find and count things. The exit status is 1 if any picture could not be read."""
    if json + csv + counts > 1:
        raise CapsnetError("choose one of --json, --csv and --counts")
    from capsnet.app.commands.output import findings, readings
    from capsnet.app.commands.pages import Pages
    from capsnet.model.checkpoint.folder import run_files
    from capsnet.model.errors import saying_how_far
    from capsnet.model.images.box import parse_box
    from capsnet.model.kinds.finder.task import FindQuery
    from capsnet.model.system.outputs import check_outputs
    from capsnet.model.tasks.base import load_model

    task = FindQuery(parse_box(box), threshold, thing_size).task(load_model(checkpoint, device=device))
    pages = Pages(paths)
    drawings = findings.drawing_files(pages.places, paths, draw) if draw else {}
    if coco and (paged := [place.path for place in pages.places if place.page > 1 or place.is_pdf]):
        raise CapsnetError(f"COCO labels cannot name a page of {paged[0]}: export its pages as images")
    inputs = [*(place.path for place in pages.places), *run_files(checkpoint)]
    check_outputs([*drawings.values(), *filter(None, [coco])], inputs)
    rows = pages.run(task)
    if draw:
        rows = findings.drawing(rows, pages.pages, drawings)
    if coco:
        rows = findings.writing_coco(rows, task.card.labels, coco)
    with saying_how_far(lambda: pages.how_far() + (f", but {coco} was not written" if coco else "")):
        if json:
            readings.print_json(rows)
        elif csv:
            findings.print_things(rows, directed=bool(task.card.angle), box=task.query.box)
        elif counts:
            findings.print_counts(rows, task.card.labels)
        else:
            findings.print_lines(rows)
    if not pages.report():
        raise typer.Exit(1)
