"""`capsnet calibrate`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from capsnet.app.commands.options import CheckpointOption, Data, Encoding, FormFields, Reference
from capsnet.model.errors import CapsnetError
from capsnet.model.options import Device


def calibrate(
    data: Data,
    out: Annotated[Path, Option(help="The folder for the calibrated copy.")],
    checkpoint: CheckpointOption = "digits",
    max_error: Annotated[float, Option(min=0, max=0.5, help="The share of `ok` answers that may be wrong.")] = 0.01,
    fields: FormFields = None,
    reference: Reference = None,
    encoding: Encoding = None,
    device: Device = "auto",
) -> None:
    """Copy a checkpoint, with thresholds that hold its `ok` answers to an error.

    It uses the validation split of DATA, or else its test split, or else all of it.
    """
    from capsnet.app.commands.output.tightened import print_tightened
    from capsnet.model.checkpoint.folder import CARD, SPLITS, check_destination
    from capsnet.model.evaluation.held_out import held_out
    from capsnet.model.evaluation.kinds import samples_for
    from capsnet.model.evaluation.tightening import tighten
    from capsnet.model.system.atomic import current
    from capsnet.model.system.stopping import saying_how_far
    from capsnet.model.tasks.model import load_model

    if current(out, CARD).exists():
        raise CapsnetError(f"{out} holds a checkpoint: choose another --out")
    splits = {file.name: file.read_bytes() for file in Path(checkpoint).glob(SPLITS)}
    check_destination(out, splits, (data, fields, reference))
    model = load_model(checkpoint, device=device)
    samples = held_out(samples_for(model, data, encoding, fields, reference), checkpoint, "validation", "test")
    tightened = tighten(model, samples, max_error)
    replace(model.checkpoint, card=tightened.card).write(out, splits)
    with saying_how_far(lambda: f"the checkpoint in {out} is complete"):
        print_tightened(tightened, max_error, out)
        sys.stdout.flush()
