"""After the last step: calibrate, measure, export, check, and write the checkpoint."""

import hashlib
import logging
from pathlib import Path

import torch

from capsnet.model.card import FORMAT, Card, Provenance
from capsnet.model.checkpoint import Checkpoint
from capsnet.model.engines.onnx import OnnxEngine
from capsnet.model.images.preprocess import to_input
from capsnet.model.nn import CapsuleNetwork
from capsnet.model.options import Method
from capsnet.model.training.calibration import calibrate
from capsnet.model.training.data.loading import Dataset
from capsnet.model.training.evaluation import confusion_matrix
from capsnet.model.training.export import check_parity, export
from capsnet.model.training.hardware import Hardware
from capsnet.model.training.loop import class_lengths
from capsnet.model.training.report import write_report
from capsnet.model.training.state import Progress

log = logging.getLogger(__name__)


def finish(
    network: CapsuleNetwork,
    data: Dataset,
    method: Method,
    progress: Progress,
    fonts: tuple[str, ...],
    start: Checkpoint | None,
    hardware: Hardware,
    out: Path,
) -> None:
    lengths, targets = class_lengths(network, data, data.validation), data.targets[data.validation]
    test_error = None
    if len(data.test):
        test_error = float((class_lengths(network, data, data.test).argmax(axis=1) != data.targets[data.test]).mean())

    log.info("exporting")
    network.cpu().eval()
    for parameter in network.parameters():
        parameter.data = parameter.data.clone(memory_format=torch.contiguous_format)
    files = export(network)
    card = Card(
        format=FORMAT,
        architecture=network.architecture,
        labels=data.labels,
        preprocess=method,
        calibration=calibrate(lengths, targets),
        training=Provenance(
            command=progress.recipe.command(str(out)),
            data=progress.recipe.data,
            training_images=len(data.train),
            validation_images=len(data.validation),
            test_images=len(data.test),
            generated_images=len(data.generated),
            fonts=fonts,
            initial_weights=start.sha256 if start else None,
            epochs=len(progress.history),
            hardware=str(hardware),
            minutes=round(progress.seconds / 60, 1),
        ),
        validation_error=float((lengths.argmax(axis=1) != targets).mean()),
        test_error=test_error,
        files={name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
    )
    checkpoint = Checkpoint(out.name, card, files)
    check_parity(network, OnnxEngine(checkpoint), to_input(data.images[data.validation[:16]]))
    confusion = confusion_matrix(targets, lengths.argmax(axis=1), len(data.labels))
    write_report(out, progress.history, confusion, data.labels)
    checkpoint.write(out)
    tested = "" if test_error is None else f", test error {test_error:.2%}"
    log.info("wrote %s: validation error %.2f%%%s", out, 100 * card.validation_error, tested)
