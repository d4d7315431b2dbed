"""`capsnet train`: from a recipe to a checkpoint."""

import logging
from pathlib import Path

import torch

from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.checkpoint.reader import ReaderCard
from capsnet.model.data.samples import Sample
from capsnet.model.errors import CapsnetError
from capsnet.model.system.atomic import check_writable, settle
from capsnet.model.training.classifier.trainer import ClassifierTrainer
from capsnet.model.training.destination import plan_run, record_claim
from capsnet.model.training.finish import check_exporter, finish
from capsnet.model.training.hardware import Hardware
from capsnet.model.training.inputs import RunInputs
from capsnet.model.training.loop import OnEpoch, fit
from capsnet.model.training.reader.trainer import ReaderTrainer
from capsnet.model.training.recipe import Recipe
from capsnet.model.training.state import Progress
from capsnet.model.training.trainer import Trainer

log = logging.getLogger(__name__)

Given = tuple[list[Sample], tuple[str, ...]]  # images in memory, and their classes in order


def train(
    recipe: Recipe,
    out: Path,
    hardware: Hardware,
    resume: bool = False,
    overwrite: bool = False,
    given: Given | None = None,
    on_epoch: OnEpoch | None = None,
) -> None:
    """`given` stands in for the recipe's sources."""
    leader = hardware.rank == 0
    if leader:
        settle(out)
    plan = plan_run(recipe, out, resume, overwrite)
    if plan.finished:
        log.info("%s is finished already", out)
        return
    if leader:
        check_writable(out)
        if overwrite and not plan.saved and out.exists():
            record_claim(recipe, out)
        check_exporter()

    start = Checkpoint.open(recipe.init) if recipe.init else None
    torch.manual_seed(recipe.seed)
    samples, labels = given or (None, ())
    origin = plan.saved.origin if plan.saved else None
    trainer = _load_trainer(RunInputs(recipe, start, hardware, out, labels, origin), samples)
    progress = plan.saved or Progress(recipe, trainer.digest, replaces=plan.replaces)
    if progress.data_digest != trainer.digest:
        raise CapsnetError(f"the images in {recipe.data} changed since {out} began: restore them, or use --overwrite")
    fit(trainer, hardware, progress, out, on_epoch)
    if leader:
        finish(trainer, hardware, progress, out)


def _load_trainer(inputs: RunInputs, samples: list[Sample] | None) -> Trainer:
    if inputs.recipe.preset != "reader" and not (inputs.start and isinstance(inputs.start.card, ReaderCard)):
        if inputs.recipe.fields or inputs.recipe.reference:
            raise CapsnetError("--fields and --reference are for a reader: add --init numbers, or --preset reader")
        return ClassifierTrainer.load(inputs, samples)
    if samples:
        raise CapsnetError("a reader trains on a CSV with the columns 'path' and 'text', not on arrays")
    return ReaderTrainer.load(inputs)
