"""`capsnet explain`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from capsnet.app.commands.options import CheckpointOption, InkOption, PreprocessOption
from capsnet.model.options import Device


def explain(
    image: Path,
    out: Annotated[Path, Option(help="The PNG file to write.")],
    checkpoint: CheckpointOption = "digits",
    preprocess: PreprocessOption = "auto",
    ink: InkOption = "auto",
    device: Device = "auto",
) -> None:
    """Draw one figure of how the network read an image."""
    from capsnet.app.commands.output.figure import check_figure, write_figure
    from capsnet.model.checkpoint.folder import run_files
    from capsnet.model.tasks.classify import ClassifyQuery
    from capsnet.model.tasks.model import load_model

    check_figure(out, [image, *run_files(checkpoint)])
    write_figure(ClassifyQuery("explain", preprocess, ink).task(load_model(checkpoint, device=device)), image, out)
