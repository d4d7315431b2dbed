"""The `capsnet` command. Each subcommand imports what it needs, so that none pays for another's libraries."""

import logging
import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from capsnet.model.errors import CapsnetError, require_train_extra
from capsnet.model.options import (
    MAX_ITERATIONS,
    Augmentation,
    Device,
    EngineName,
    Ink,
    Method,
    Precision,
    Preprocess,
    Preset,
    SoftmaxAxis,
)

cli = typer.Typer(
    help="Train a capsule network, and serve its probabilities, poses and couplings.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Data = Annotated[str, Argument(help="mnist, fashion-mnist, a folder of IDX files or of class folders, or a CSV.")]
CheckpointOption = Annotated[str, Option(help="A checkpoint folder, or a shipped model's name.")]
PreprocessOption = Annotated[Preprocess, Option(help="auto: as in training. resize: channels and size only.")]
InkOption = Annotated[Ink, Option(help="Whether the digit is darker or lighter than its paper.")]
Iterations = Annotated[int | None, Option(min=1, max=MAX_ITERATIONS, help="Routing iterations.")]


@cli.command()
def serve(
    checkpoints: Annotated[
        list[str] | None, Argument(metavar="[[NAME=]CHECKPOINT]...", help="By default, every shipped model.")
    ] = None,
    host: Annotated[str | None, Option(help="[default: 127.0.0.1]")] = None,
    port: Annotated[int | None, Option(help="0 picks a free one. [default: 8000]")] = None,
    workers: Annotated[int | None, Option(help="[default: one per core, or one for the torch engine]")] = None,
    device: Annotated[Device | None, Option(help="[default: auto]")] = None,
    engine: Annotated[EngineName | None, Option(help="[default: torch on CUDA, else onnx]")] = None,
) -> None:
    """Serve models over HTTP. CAPSNET_* environment variables hold these and all other settings."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start a thread per core in each worker
    from capsnet.app import supervisor
    from capsnet.app.settings import read_settings

    supervisor.serve(
        read_settings(
            checkpoints=checkpoints or None,
            http_host=host,
            http_port=port,
            workers=workers,
            device=device,
            engine=engine,
        )
    )


@cli.command()
def predict(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Images, or folders of them.")],
    checkpoint: CheckpointOption = "digits",
    preprocess: PreprocessOption = "auto",
    ink: InkOption = "auto",
    json: Annotated[bool, Option("--json", help="Print one JSON object a line.")] = False,
    csv: Annotated[bool, Option("--csv", help="Print a table with a column per class.")] = False,
    npz: Annotated[Path | None, Option(help="Write a NumPy archive, with the poses.")] = None,
) -> None:
    """Classify images. The exit status is 1 if any could not be read."""
    if json + csv + (npz is not None) > 1:
        raise CapsnetError("choose one of --json, --csv and --npz")
    from capsnet.app.commands.predictions import write_predictions
    from capsnet.model.inference import Query
    from capsnet.model.predictor import load_model

    query = Query("capsules" if npz else "classify", preprocess, ink)
    if not write_predictions(
        load_model(checkpoint), paths, query, npz or ("json" if json else "csv" if csv else "text")
    ):
        raise typer.Exit(1)


@cli.command()
def explain(
    image: Path,
    out: Annotated[Path, Option(help="The PNG file to write.")],
    checkpoint: CheckpointOption = "digits",
    preprocess: PreprocessOption = "auto",
    ink: InkOption = "auto",
) -> None:
    """Draw one figure of how the network read an image."""
    from capsnet.app.commands.figure import write_figure
    from capsnet.model.inference import Query
    from capsnet.model.predictor import load_model

    write_figure(load_model(checkpoint), image, Query("explain", preprocess, ink), out)


@cli.command()
def train(
    data: Data,
    out: Annotated[Path, Option(help="The checkpoint folder to write.")],
    preset: Annotated[Preset | None, Option(help="[default: compact]")] = None,
    softmax_over: Annotated[SoftmaxAxis | None, Option(help="[default: parents]")] = None,
    iterations: Iterations = None,
    preprocess: Annotated[Method | None, Option(help="[default: digit for mnist, else resize]")] = None,
    size: Annotated[int | None, Option(help="The input's side. [default: the images', from 28 to 48]")] = None,
    channels: Annotated[Literal["1", "3"] | None, Option(help="[default: 3 if the images have colour]")] = None,
    decoder: Annotated[bool | None, Option(help="Learn reconstructions too. [default: decoder]")] = None,
    init: Annotated[str | None, Option(help="Fine-tune this checkpoint; its classes may differ.")] = None,
    augment: Annotated[Augmentation | None, Option(help="[default: chosen from the data]")] = None,
    generate: Annotated[int | None, Option(min=0, help="Add this many generated digits and non-digits.")] = None,
    fonts: Annotated[str | None, Option(help="A folder of fonts for --generate.")] = None,
    epochs: Annotated[int | None, Option(min=1, help="[default: 10 to 100, more for fewer images]")] = None,
    batch_size: Annotated[int | None, Option(min=2, help="Over all processes. [default: 32 to 128]")] = None,
    learning_rate: Annotated[float | None, Option(min=0, help="At its peak. [default: 0.003; paper: 0.001]")] = None,
    dropout: Annotated[float | None, Option(min=0, max=0.95, help="Of the class layer's inputs.")] = None,
    seed: Annotated[int, Option(min=0, max=2**63 - 1)] = 0,
    device: Device = "auto",
    precision: Annotated[Precision, Option(help="Of the convolutions. auto: bfloat16 where it is fast.")] = "auto",
    compile: Annotated[bool, Option("--compile", help="Use torch.compile: for long runs on a GPU.")] = False,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out, if there is one.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run in --out.")] = False,
) -> None:
    """Train a network and write its checkpoint."""
    require_train_extra("training", "torch", "onnx", "onnxscript", "matplotlib", "pooch")
    from tqdm.contrib.logging import logging_redirect_tqdm

    from capsnet.model.training import run
    from capsnet.model.training.hardware import claim_hardware
    from capsnet.model.training.recipe import Recipe

    recipe = Recipe(
        data=data,
        preset=preset,
        softmax_over=softmax_over,
        iterations=iterations,
        preprocess=preprocess,
        size=size,
        channels=int(channels) if channels else None,
        decoder=decoder,
        init=init,
        augment=augment,
        generate=generate,
        fonts=fonts,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        dropout=dropout,
        seed=seed,
    )
    with claim_hardware(device, precision, compile) as hardware, logging_redirect_tqdm():
        logging.getLogger("capsnet").setLevel(logging.INFO if hardware.rank == 0 else logging.ERROR)
        run.train(recipe, out, hardware, resume, overwrite)


@cli.command()
def evaluate(
    data: Data,
    checkpoint: CheckpointOption = "digits",
    iterations: Iterations = None,
    json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Measure a checkpoint on the test split of DATA, or on all of it if it has none."""
    from capsnet.app.commands.evaluation import print_evaluation
    from capsnet.model.predictor import load_model
    from capsnet.model.training import evaluation

    print_evaluation(evaluation.evaluate(load_model(checkpoint), data, iterations), json)


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    logging.basicConfig(format="%(message)s")
    try:
        sys.exit(cli(sys.argv[1:] or ["--help"], "capsnet", standalone_mode=False))
    except (CapsnetError, OSError) as error:
        message, status = str(error), 1
    except typer.TyperException as error:  # a mistake in the command line
        message, status = error.format_message(), 2
    print("capsnet:", " ".join(message.split("\n")), file=sys.stderr)
    sys.exit(status)
