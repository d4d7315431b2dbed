"""After the last step: measure, export, check, and write the checkpoint with its metrics and their picture."""

import csv
import hashlib
import io
import logging
import warnings
from dataclasses import astuple, fields, replace
from importlib import import_module
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from capsnet.model.arrays import Floats, Integers
from capsnet.model.checkpoint.card import Card
from capsnet.model.checkpoint.folder import CURVES, METRICS, Checkpoint
from capsnet.model.errors import CapsnetError
from capsnet.model.export import check_parity, export
from capsnet.model.nn.device import without_tf32
from capsnet.model.nn.graphs import Network
from capsnet.model.training.hardware import Hardware
from capsnet.model.training.state import Epoch, Progress
from capsnet.model.training.trainer import Assessment, Trainer

log = logging.getLogger(__name__)


def check_exporter() -> None:
    """torch loads its exporter only when it is first used, which would be after all the training."""
    try:
        import_module("onnxscript.function_libs.torch_lib.ops")
        import_module("torch.onnx._internal.exporter._core")
    except ImportError as error:
        raise CapsnetError(f"torch's ONNX exporter does not load ({error}): install the `train` extra again") from None


def finish(trainer: Trainer, hardware: Hardware, progress: Progress, out: Path) -> None:
    publish(assess(trainer, hardware), progress, out)


def assess(trainer: Trainer, hardware: Hardware) -> Assessment:
    """The last of the work on the run's device. The result's network is on the CPU, ready for export."""
    with without_tf32(hardware.device):
        assessment = trainer.assess()
    network = (trainer.network if assessment.network is None else assessment.network).cpu().eval()
    for parameter in network.parameters():
        parameter.data = parameter.data.clone(memory_format=torch.contiguous_format)
    return replace(assessment, network=network)


def publish(assessment: Assessment, progress: Progress, out: Path) -> None:
    log.info("exporting")
    assert assessment.network is not None
    training = replace(assessment.card.training, epochs=len(progress.history), minutes=round(progress.seconds / 60, 1))
    card = replace(assessment.card, training=training)
    checkpoint = exported(assessment.network, card, assessment.examples, out.name)
    checkpoint.write(out, assessment.reports | report_files(progress.history, assessment.confusion, card.labels))
    log.info("wrote %s: %s", out, card.errors())


def exported(network: Network, card: Card, examples: Floats, name: str) -> Checkpoint:
    """With graphs that are known to agree with the network on `examples`."""
    files = export(network, card.architecture)
    digests = {file: hashlib.sha256(data).hexdigest() for file, data in files.items()}
    checkpoint = Checkpoint(name, replace(card, files=digests), files)
    check_parity(network, checkpoint, examples)
    return checkpoint


def report_files(history: list[Epoch], confusion: Integers, labels: tuple[str, ...]) -> dict[str, bytes]:
    table = io.StringIO()
    csv.writer(table).writerows([[field.name for field in fields(Epoch)], *map(astuple, history)])

    figure = Figure(figsize=(15, 4.8), layout="constrained")
    loss, error, matrix = figure.subplots(1, 3)
    epochs = [epoch.epoch for epoch in history]
    loss.plot(epochs, [epoch.loss for epoch in history], marker=".")
    loss.set(title="Training loss", xlabel="epoch", ylim=(0, None))
    error.plot(epochs, [100 * epoch.validation_error for epoch in history], marker=".")
    error.set(title="Validation error", xlabel="epoch", ylabel="%", ylim=(0, None))
    matrix.imshow(np.sqrt(confusion), cmap="Blues", vmax=1.4 * np.sqrt(confusion.max()))
    matrix.set(title="Validation images", xlabel="answer", ylabel="true class")
    if len(labels) <= 30:
        names = [label[:20] for label in labels]
        matrix.set_xticks(range(len(names)), names, rotation=90, parse_math=False)
        matrix.set_yticks(range(len(names)), names, parse_math=False)
        for row, column in np.argwhere(confusion):
            matrix.text(column, row, confusion[row, column], ha="center", va="center", fontsize=7)
    picture = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a label in a script that the font lacks
        figure.savefig(picture, format="png")
    return {METRICS: table.getvalue().encode(), CURVES: picture.getvalue()}
