"""`capsnet evaluate`."""

import sys
from functools import cache
from pathlib import Path
from typing import Annotated

from typer import Option

from capsnet.app.commands.options import CheckpointOption, Data, Encoding, FormFields, Iterations, Reference
from capsnet.model.options import Device


def evaluate(
    data: Data,
    checkpoint: CheckpointOption = "digits",
    iterations: Iterations = None,
    json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    mistakes: Annotated[Path | None, Option(help="Write the wrong and doubtful images, as .html or .csv.")] = None,
    fields: FormFields = None,
    reference: Reference = None,
    encoding: Encoding = None,
    device: Device = "auto",
) -> None:
    """Measure a checkpoint on the test split of DATA, or on all of it if it has none."""
    from capsnet.app.commands.output.evaluation import print_evaluation
    from capsnet.app.commands.output.mistakes import check_mistakes, write_mistakes
    from capsnet.model.checkpoint.folder import run_files
    from capsnet.model.evaluation import kinds
    from capsnet.model.evaluation.held_out import held_out
    from capsnet.model.system.stopping import saying_how_far
    from capsnet.model.tasks.model import load_model

    model = load_model(checkpoint, device=device)
    listed = cache(lambda: kinds.samples_for(model, data, encoding, fields, reference))
    if mistakes:
        check_mistakes(mistakes, (data, fields, reference, *run_files(checkpoint)), listed)
    report, answers = kinds.evaluate(model, held_out(listed(), checkpoint, "test", or_trained_on=True), iterations)
    print_evaluation(report, json)
    sys.stdout.flush()
    if mistakes:
        with saying_how_far(lambda: f"the report is complete, but {mistakes} was not written"):
            write_mistakes(answers, f"Mistakes of {model.name} on {data}", mistakes)
