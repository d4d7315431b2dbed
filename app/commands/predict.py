"""`capsnet predict`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from capsnet.app.commands.options import BoxOption, CheckpointOption, InkOption, PreprocessOption
from capsnet.model.errors import CapsnetError
from capsnet.model.options import Device


def predict(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Images and PDFs, or folders of them.")],
    checkpoint: CheckpointOption = "digits",
    preprocess: PreprocessOption = "auto",
    ink: InkOption = "auto",
    box: BoxOption = None,
    json: Annotated[bool, Option("--json", help="Print one JSON object a line.")] = False,
    csv: Annotated[bool, Option("--csv", help="Print a table with a column per class.")] = False,
    npz: Annotated[Path | None, Option(help="Write a NumPy archive, with the poses.")] = None,
    device: Device = "auto",
) -> None:
    """Classify images. The exit status is 1 if any could not be read."""
    if json + csv + (npz is not None) > 1:
        raise CapsnetError("choose one of --json, --csv and --npz")
    from capsnet.app.commands.output.predictions import is_archive, write_predictions
    from capsnet.app.commands.pages import Pages
    from capsnet.model.checkpoint.folder import run_files
    from capsnet.model.errors import saying_how_far
    from capsnet.model.images.box import parse_box
    from capsnet.model.kinds.classifier.card import ClassifierCard
    from capsnet.model.kinds.classifier.task import ClassifyQuery
    from capsnet.model.system.outputs import check_outputs
    from capsnet.model.tasks.base import load_model

    if npz:
        check_outputs([npz], [*paths, *run_files(checkpoint)], is_archive)
    model = load_model(checkpoint, device=device)
    with_poses = npz or model.checkpoint.card_of(ClassifierCard).measures
    task = ClassifyQuery("capsules" if with_poses else "classify", preprocess, ink, box=parse_box(box)).task(model)
    pages = Pages(paths)
    rows = ((str(place), result) for place, result in pages.run(task))
    with saying_how_far(lambda: pages.how_far() + (f", but {npz} was not written" if npz else "")):
        write_predictions(rows, task, npz or ("json" if json else "csv" if csv else "text"))
    if not pages.report():
        raise typer.Exit(1)
