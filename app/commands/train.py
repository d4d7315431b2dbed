"""`capsnet train`."""

import logging
import os
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from capsnet.app.commands.options import Sources, with_recipe
from capsnet.model.errors import require_train_extra
from capsnet.model.options import Device, Precision


@with_recipe()
def train(
    data: Sources,
    out: Annotated[Path, Option(help="The checkpoint folder to write.")],
    device: Device = "auto",
    precision: Annotated[Precision, Option(help="Of the convolutions. auto: bfloat16 where it is fast.")] = "auto",
    compile: Annotated[bool, Option("--compile", help="Use torch.compile: for long runs on a GPU.")] = False,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out, if there is one.")] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace the run in --out; with --resume, unless it is this run.")
    ] = False,
    **options: Any,
) -> None:
    """Train a network and write its checkpoint."""
    require_train_extra("training", "torch", "onnx", "onnxscript", "matplotlib", "pooch")
    from tqdm.contrib.logging import logging_redirect_tqdm

    from capsnet.model import training

    leader = os.environ.get("RANK", "0") == "0"  # as torchrun sets it
    logging.getLogger("capsnet").setLevel(logging.INFO if leader else logging.ERROR)
    with logging_redirect_tqdm():
        training.train(
            data,
            out,
            device=device,
            precision=precision,
            compile=compile,
            resume=resume,
            overwrite=overwrite,
            **options,
        )
