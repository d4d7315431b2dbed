"""`capsnet train`: from a recipe to a checkpoint."""

import logging
from pathlib import Path
from typing import Any

import torch

from capsnet.model.checkpoint.folder import CURVES, METRICS, SPLITS, Checkpoint, check_destination
from capsnet.model.data.listing import check_encoding
from capsnet.model.data.samples import Sample
from capsnet.model.errors import CapsnetError, Stopped, saying_how_far
from capsnet.model.kinds import KINDS, PRESETS
from capsnet.model.recipe import Recipe
from capsnet.model.system.atomic import check_writable, settle
from capsnet.model.training.destination import Plan, how_far, plan_run, record_claim
from capsnet.model.training.finish import check_exporter, finish
from capsnet.model.training.hardware import Hardware
from capsnet.model.training.loop import OnEpoch, fit
from capsnet.model.training.state import Progress, state_file
from capsnet.model.training.trainer import RunInputs, Trainer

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
        check_destination(out, (SPLITS, METRICS, CURVES), recipe.files)
        check_writable(state_file(out).parent)
        if overwrite and not plan.saved and out.exists():
            record_claim(recipe, out)
        check_exporter()
    with saying_how_far(lambda: how_far(recipe, out)):
        try:
            _run(recipe, out, hardware, plan, given, on_epoch)
        except RuntimeError as error:
            if not str(error).startswith("DataLoader worker"):  # torch has no class for this error
                raise
            raise Stopped("a worker process died, perhaps for lack of memory") from None


def _run(
    recipe: Recipe, out: Path, hardware: Hardware, plan: Plan, given: Given | None, on_epoch: OnEpoch | None
) -> None:
    start = Checkpoint.open(recipe.init) if recipe.init else None
    torch.manual_seed(recipe.seed)
    samples, labels = given or (None, ())
    settled = plan.saved.settled if plan.saved else {}
    trainer = _load_trainer(RunInputs(recipe, start, hardware, out, labels, settled), samples)
    progress = plan.saved or Progress(recipe, trainer.digest, replaces=plan.replaces, settled=settled)
    if progress.data_digest != trainer.digest:
        raise CapsnetError(
            f"the images in {', '.join(recipe.sources)} changed since {out} began: restore them, or use --overwrite"
        )
    fit(trainer, hardware, progress, out, on_epoch)
    if hardware.rank == 0:
        finish(trainer, hardware, progress, out)


def _load_trainer(inputs: RunInputs[Any], samples: list[Sample] | None) -> Trainer:
    recipe, start = inputs.recipe, inputs.start
    preset = start.card.preset if start else recipe.preset or next(iter(PRESETS))
    if recipe.preset not in (None, preset):
        raise CapsnetError(f"--preset must be {preset}, as in the --init checkpoint")
    recipe.check_for(preset)
    check_encoding(recipe.sources, recipe.encoding)
    for kind in KINDS.values():
        if preset not in kind.presets and not samples and any(map(kind.recognises, recipe.sources)):
            step = f"leave --init out, or name a {kind.name}" if start else f"add --preset {kind.presets[0]}"
            raise CapsnetError(f"these are labels for a {kind.name}, which {kind.card.purpose}: {step}")
    return PRESETS[preset].trainer.load(inputs, samples)
