"""`capsnet calibrate`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from capsnet.app.commands.options import CheckpointOption, Data, with_recipe
from capsnet.model.data.text import printable
from capsnet.model.errors import CapsnetError
from capsnet.model.options import Device
from capsnet.model.recipe import recipe_of


@with_recipe(only_of_data=True)
def calibrate(
    data: Data,
    out: Annotated[Path, Option(help="The folder for the calibrated copy.")],
    checkpoint: CheckpointOption = "digits",
    max_error: Annotated[float, Option(min=0, max=0.5, help="The share of `ok` answers that may be wrong.")] = 0.01,
    device: Device = "auto",
    **options: Any,
) -> None:
    """Copy a checkpoint, with thresholds that hold its `ok` answers to an error.

    It uses the validation split of DATA, or else its test split, or else all of it.
    """
    from capsnet.model.checkpoint.folder import CARD, SPLITS, check_destination
    from capsnet.model.errors import saying_how_far
    from capsnet.model.evaluation.evaluator import held_out, labelled_samples
    from capsnet.model.system.atomic import current
    from capsnet.model.tasks.base import load_model

    recipe = recipe_of([data], options)
    if current(out, CARD).exists():
        raise CapsnetError(f"{out} holds a checkpoint: choose another --out")
    splits = {file.name: file.read_bytes() for file in Path(checkpoint).glob(SPLITS)}
    check_destination(out, splits, recipe.files)
    model = load_model(checkpoint, device=device)
    samples = held_out(labelled_samples(model, recipe), checkpoint, "validation", "test")
    tightened = model.checkpoint.kind.evaluator(model).tighten(samples, max_error)
    replace(model.checkpoint, card=tightened.card).write(out, splits)
    with saying_how_far(lambda: f"the checkpoint in {out} is complete"):
        print(*tightened.lines(max_error), f"wrote {printable(str(out))}", sep="\n")
        sys.stdout.flush()
