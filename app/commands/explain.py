"""`capsnet explain`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from capsnet.app.commands.options import BoxOption, CheckpointOption, InkOption, PreprocessOption
from capsnet.model.options import Device


def explain(
    image: Path,
    out: Annotated[Path, Option(help="The PNG file to write.")],
    checkpoint: CheckpointOption = "digits",
    preprocess: PreprocessOption = "auto",
    ink: InkOption = "auto",
    box: BoxOption = None,
    device: Device = "auto",
) -> None:
    """Draw one figure of how the network read an image."""
    from capsnet.app.commands.output.figure import check_figure, write_figure
    from capsnet.model.checkpoint.folder import run_files
    from capsnet.model.images.box import parse_box
    from capsnet.model.kinds.classifier.task import ClassifyQuery
    from capsnet.model.tasks.base import load_model

    check_figure(out, [image, *run_files(checkpoint)])
    query = ClassifyQuery("explain", preprocess, ink, box=parse_box(box))
    write_figure(query.task(load_model(checkpoint, device=device)), image, out)
