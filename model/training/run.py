"""`capsnet train`: from a recipe to a checkpoint."""

import hashlib
import logging
from dataclasses import asdict, replace
from pathlib import Path

import torch

from capsnet.model.checkpoint import CARD, Checkpoint
from capsnet.model.errors import CapsnetError
from capsnet.model.nn import CapsuleNetwork
from capsnet.model.training import defaults
from capsnet.model.training.data.listing import list_samples
from capsnet.model.training.data.loading import Dataset, load
from capsnet.model.training.finish import finish
from capsnet.model.training.generated.fonts import Fonts
from capsnet.model.training.generated.mixture import generate_into
from capsnet.model.training.hardware import Hardware
from capsnet.model.training.loop import fit
from capsnet.model.training.recipe import Recipe
from capsnet.model.training.state import Progress, read_progress, state_file

log = logging.getLogger(__name__)


def train(recipe: Recipe, out: Path, hardware: Hardware, resume: bool = False, overwrite: bool = False) -> None:
    if resume and overwrite:
        raise CapsnetError("choose one of --resume and --overwrite")
    saved = read_progress(out) if resume else None
    # An old checkpoint stays until its replacement is complete, so it does not always mean a finished run.
    existing = hashlib.sha256((out / CARD).read_bytes()).hexdigest() if (out / CARD).exists() else None
    if existing and resume and not (saved and saved.replaces == existing):
        log.info("%s is finished already", out)
        return
    if existing and not (resume or overwrite):
        raise CapsnetError(f"{out} holds a finished checkpoint: choose another --out, or add --overwrite")
    if state_file(out).exists() and not (resume or overwrite):
        raise CapsnetError(f"{out} holds an unfinished run: add --resume, or --overwrite to start afresh")
    if saved:
        _check_same_recipe(saved.recipe, recipe, out)

    start = Checkpoint.open(recipe.init) if recipe.init else None
    start_card = start.card if start else None
    method = defaults.choose_preprocess(recipe, start_card)
    if (recipe.generate and method != "digit") or (recipe.fonts and not recipe.generate):
        raise CapsnetError("--fonts needs --generate, and --generate needs --preprocess digit")
    fonts = Fonts(recipe.fonts)
    samples = list_samples(recipe.data)
    architecture = defaults.choose_architecture(recipe, samples, start_card)
    out.mkdir(parents=True, exist_ok=True)
    data = load(samples, method, architecture.size, architecture.channels, room=recipe.generate or 0)
    if recipe.generate:
        generate_into(data, fonts, recipe.seed)
    progress = saved or Progress(recipe, _digest(data), replaces=existing)
    if progress.data_digest != _digest(data):
        raise CapsnetError(f"the images in {recipe.data} changed since {out} began: restore them, or use --overwrite")
    schedule = defaults.choose_schedule(recipe, data, architecture, method)
    if schedule.batch_size % hardware.processes:
        raise CapsnetError(f"--batch-size {schedule.batch_size} does not divide among {hardware.processes} processes")

    torch.manual_seed(recipe.seed)
    network = CapsuleNetwork(replace(architecture, classes=len(data.labels)))
    if start:
        _copy_weights(start, network, data.labels)
    log.info(
        "%d training, %d validation and %d test images of %d classes, as %dx%dx%d; augmentation %r; on %s",
        *(len(data.train), len(data.validation), len(data.test), len(data.labels)),
        *(architecture.size, architecture.size, architecture.channels, schedule.augment, hardware),
    )
    fit(network, data, schedule, hardware, progress, out)
    if hardware.rank == 0:
        finish(network, data, method, progress, fonts.names, start, hardware, out)


def _check_same_recipe(saved: Recipe, given: Recipe, out: Path) -> None:
    for name, value in asdict(saved).items():
        if value != getattr(given, name):
            raise CapsnetError(
                f"{out} was begun with another {name.replace('_', ' ')}: resume it with "
                f"`{saved.command(str(out))} --resume`"
            )


def _digest(data: Dataset) -> str:
    """Of the labels and the split, not the pixels: a run must resume under a newer image library too."""
    return hashlib.sha256(
        repr((data.labels, data.targets[data.train].tolist(), len(data.validation))).encode()
    ).hexdigest()


def _copy_weights(start: Checkpoint, network: CapsuleNetwork, labels: tuple[str, ...]) -> None:
    """All that still fits. `W` is taken class by class, by label, and only for the same softmax axis."""
    old = {name: torch.tensor(value) for name, value in start.tensors().items()}
    new = network.state_dict()
    same_axis = start.card.architecture.softmax_over == network.architecture.softmax_over
    for name in old.keys() & new.keys():
        if name.endswith(".W") and not same_axis:
            continue
        if name == "classes.W":
            for label in set(labels) & set(start.card.labels):
                new[name][:, labels.index(label)] = old[name][:, start.card.labels.index(label)]
        elif old[name].shape == new[name].shape:
            new[name].copy_(old[name])
