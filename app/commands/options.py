"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from capsnet.model.options import MAX_ITERATIONS, Ink, Preprocess

_DATA = "mnist, fashion-mnist, a folder of IDX files or of class folders, or a CSV."

Data = Annotated[str, Argument(help=_DATA)]
Sources = Annotated[list[str], Argument(metavar="DATA...", help=f"One or more of: {_DATA}")]
Encoding = Annotated[str | None, Option(help="Of a CSV, such as windows-1252. [default: utf-8]")]
FormFields = Annotated[Path | None, Option(help="A form's boxes, if DATA is its corrected table. For readers.")]
Reference = Annotated[
    Path | None, Option(help="The page on which the boxes of --fields were traced. Each page is aligned to it.")
]
CheckpointOption = Annotated[str, Option(help="A checkpoint folder, or a shipped model's name.")]
PreprocessOption = Annotated[Preprocess, Option(help="auto: as in training. resize: channels and size only.")]
InkOption = Annotated[Ink, Option(help="Whether the digit is darker or lighter than its paper.")]
BoxOption = Annotated[str | None, Option(metavar="LEFT,TOP,RIGHT,BOTTOM", help="Look only at this part, in pixels.")]
Iterations = Annotated[int | None, Option(min=1, max=MAX_ITERATIONS, help="Routing iterations.")]
