"""`capsnet train`."""

import logging
import os
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from capsnet.app.commands.options import Encoding, FormFields, Iterations, Reference, Sources
from capsnet.model.errors import require_train_extra
from capsnet.model.options import AnyPreset, Augmentation, Device, Method, Precision, SoftmaxAxis


def train(
    data: Sources,
    out: Annotated[Path, Option(help="The checkpoint folder to write.")],
    preset: Annotated[
        AnyPreset | None, Option(help="pretrained: for photos. reader: for whole numbers. [default: compact]")
    ] = None,
    backbone: Annotated[
        str | None, Option(help="A Hugging Face NAME, NAME@REVISION or folder. [default: facebook/dinov2-small]")
    ] = None,
    softmax_over: Annotated[SoftmaxAxis | None, Option(help="[default: parents; for one class: inputs]")] = None,
    iterations: Iterations = None,
    capsule_types: Annotated[
        int | None,
        Option(min=1, max=256, help="In each cell. Fewer are faster. [default: 32; conv, or with measures: 8]"),
    ] = None,
    preprocess: Annotated[
        Method | None, Option(help="[default: digit for mnist, pad for pretrained, crop for --turn, else resize]")
    ] = None,
    size: Annotated[
        int | None, Option(help="The input's side. [default: the images', from 28 to 48; pretrained: 168 or 224]")
    ] = None,
    channels: Annotated[Literal["1", "3"] | None, Option(help="[default: 3 if the images have colour]")] = None,
    decoder: Annotated[bool | None, Option(help="Learn reconstructions too. [default: decoder]")] = None,
    attributes: Annotated[
        bool | None, Option(help="Name slant, thickness and width in the poses. [default: as in --init, else not]")
    ] = None,
    measure: Annotated[
        list[str] | None,
        Option(metavar="COLUMN[:PERIOD]", help="Teach the poses this numeric column, which may wrap. Repeatable."),
    ] = None,
    turn: Annotated[
        bool, Option("--turn", help="Things lie at any angle: turn the images, and the measure that wraps with them.")
    ] = False,
    anticlockwise: Annotated[bool, Option("--anticlockwise", help="With --turn: the measure rises that way.")] = False,
    init: Annotated[str | None, Option(help="Fine-tune this checkpoint; its classes may differ.")] = None,
    keep_classes: Annotated[bool, Option("--keep-classes", help="Keep the classes of --init that DATA lacks.")] = False,
    fields: FormFields = None,
    reference: Reference = None,
    encoding: Encoding = None,
    augment: Annotated[Augmentation | None, Option(help="[default: chosen from the data]")] = None,
    generate: Annotated[
        int | None, Option(min=0, help="Add this many generated digits and non-digits. 0: no negatives either.")
    ] = None,
    fonts: Annotated[str | None, Option(help="A folder of fonts for --generate.")] = None,
    negatives: Annotated[str | None, Option(help="A folder of photos of something else, to learn to refuse.")] = None,
    epochs: Annotated[int | None, Option(min=1, help="[default: 10 to 100, more for fewer images]")] = None,
    batch_size: Annotated[int | None, Option(min=2, help="Over all processes. [default: 32 to 128]")] = None,
    learning_rate: Annotated[float | None, Option(min=0, help="At its peak. [default: 0.003; paper: 0.001]")] = None,
    dropout: Annotated[float | None, Option(min=0, max=0.95, help="Of the class layer's inputs.")] = None,
    seed: Annotated[int, Option(min=0, max=2**63 - 1)] = 0,
    device: Device = "auto",
    precision: Annotated[Precision, Option(help="Of the convolutions. auto: bfloat16 where it is fast.")] = "auto",
    compile: Annotated[bool, Option("--compile", help="Use torch.compile: for long runs on a GPU.")] = False,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out, if there is one.")] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace the run in --out; with --resume, unless it is this run.")
    ] = False,
) -> None:
    """Train a network and write its checkpoint."""
    options: dict[str, Any] = dict(locals(), channels=int(channels) if channels else None)
    require_train_extra("training", "torch", "onnx", "onnxscript", "matplotlib", "pooch")
    from tqdm.contrib.logging import logging_redirect_tqdm

    from capsnet.model import training

    leader = os.environ.get("RANK", "0") == "0"  # as torchrun sets it
    logging.getLogger("capsnet").setLevel(logging.INFO if leader else logging.ERROR)
    with logging_redirect_tqdm():
        training.train(**options)
