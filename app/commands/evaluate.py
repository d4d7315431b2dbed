"""`capsnet evaluate`."""

import sys
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from capsnet.app.commands.options import CheckpointOption, Data, Iterations, with_recipe
from capsnet.model.options import Device
from capsnet.model.recipe import recipe_of


@with_recipe(only_of_data=True)
def evaluate(
    data: Data,
    checkpoint: CheckpointOption = "digits",
    iterations: Iterations = None,
    json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    mistakes: Annotated[Path | None, Option(help="Write the wrong and doubtful images, as .html or .csv.")] = None,
    device: Device = "auto",
    **options: Any,
) -> None:
    """Measure a checkpoint on the test split of DATA, or on all of it if it has none."""
    from capsnet.app.api.replies import to_json
    from capsnet.model.checkpoint.folder import run_files
    from capsnet.model.errors import saying_how_far
    from capsnet.model.evaluation.evaluator import held_out, labelled_samples
    from capsnet.model.evaluation.mistakes import check_mistakes
    from capsnet.model.system.outputs import write_output
    from capsnet.model.tasks.base import load_model

    recipe = recipe_of([data], options)
    model = load_model(checkpoint, device=device)
    listed = cache(lambda: labelled_samples(model, recipe))
    if mistakes:
        check_mistakes(mistakes, (*recipe.files, *run_files(checkpoint)), listed)
    evaluator = model.checkpoint.kind.evaluator(model, iterations)
    report, answers = evaluator.evaluate(held_out(listed(), checkpoint, "test", or_trained_on=True))
    print(to_json(report).decode() if json else "\n".join(report.lines()))
    sys.stdout.flush()
    if mistakes:
        with saying_how_far(lambda: f"the report is complete, but {mistakes} was not written"):
            if mistakes.suffix.lower() == ".csv":
                write_output(mistakes, evaluator.mistakes_table(answers))
            else:
                write_output(mistakes, evaluator.mistakes_page(answers, f"Mistakes of {model.name} on {data}"))
