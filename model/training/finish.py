"""After the last step: measure, export, check, and write the checkpoint."""

import hashlib
import logging
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import torch

from capsnet.model.arrays import Floats
from capsnet.model.checkpoint.card import Card
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.errors import CapsnetError
from capsnet.model.export.graphs import export
from capsnet.model.export.parity import check_parity
from capsnet.model.nn.device import without_tf32
from capsnet.model.nn.graphs import Network
from capsnet.model.training.hardware import Hardware
from capsnet.model.training.report import report_files
from capsnet.model.training.state import Progress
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
