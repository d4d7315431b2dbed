"""The training loop, for every kind of model."""

import logging
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from tqdm import tqdm

from capsnet.model.errors import CapsnetError
from capsnet.model.training.hardware import Hardware
from capsnet.model.training.loader import seed_torch
from capsnet.model.training.state import Epoch, Progress, load_state, save_state
from capsnet.model.training.trainer import Trainer

log = logging.getLogger(__name__)

OnEpoch = Callable[[dict[str, float]], object]

SAVE_SECONDS = 60
CHECK_STEPS = 25  # the loss is read only this often, because reading it waits for a GPU


def fit(trainer: Trainer, hardware: Hardware, progress: Progress, out: Path, on_epoch: OnEpoch | None = None) -> None:
    """Train from `progress.step` to the end, saving the state in `out` after each epoch and each minute."""
    network, optimizer, schedule = trainer.network, trainer.optimizer, trainer.schedule
    if progress.step:
        load_state(out, network, optimizer)
    objective = _for_hardware(trainer.objective, hardware)
    leader, losses = hardware.rank == 0, []
    began, saved = time.monotonic() - progress.seconds, time.monotonic()

    batches, steps = trainer.batches(progress.step), range(progress.step, schedule.total)
    for step in tqdm(steps, total=schedule.total, initial=progress.step, unit="step", disable=None if leader else True):
        trainer.set_mode(step)
        batch = next(batches)
        seed_torch(progress.recipe.seed, step, hardware.rank)
        for group in optimizer.param_groups:
            group["lr"] = group["lr_scale"] * schedule.learning_rate_at(step)
        with hardware.autocast():
            loss = objective(**batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
        progress.step += 1

        ends_epoch = progress.step % schedule.steps == 0
        if ends_epoch or progress.step % CHECK_STEPS == 0:
            progress.loss_sum += _finite_sum(losses, hardware, progress.step)
            losses.clear()
            progress.seconds = time.monotonic() - began
            if leader and ends_epoch:
                _close_epoch(trainer, progress)
            if leader and (ends_epoch or time.monotonic() - saved > SAVE_SECONDS):
                save_state(out, progress, network, optimizer)
                saved = time.monotonic()
            if leader and ends_epoch and on_epoch:
                on_epoch(asdict(progress.history[-1]))


def _for_hardware(objective: nn.Module, hardware: Hardware) -> nn.Module:
    if hardware.processes > 1:
        objective = DistributedDataParallel(objective)
    if hardware.compile:
        objective.compile()  # a size that changes, as a reader's batches do, is compiled once more for any value
    return objective


def _finite_sum(losses: list[Tensor], hardware: Hardware, step: int) -> float:
    total = torch.stack(losses).sum() / hardware.processes
    if hardware.processes > 1:
        dist.all_reduce(total)
    if not total.isfinite():
        raise CapsnetError(f"the loss is not finite by step {step}: train again with a lower --learning-rate")
    return total.item()


def _close_epoch(trainer: Trainer, progress: Progress) -> None:
    number, loss = progress.step // trainer.schedule.steps, progress.loss_sum / trainer.schedule.steps
    epoch = Epoch(number, loss, trainer.validation_error(), progress.seconds)
    progress.history.append(epoch)
    progress.loss_sum = 0
    log.info(
        "epoch %d of %d: loss %.4f, validation error %.2f%%, %.0f s",
        *(epoch.epoch, trainer.schedule.epochs, epoch.loss, 100 * epoch.validation_error, epoch.seconds),
    )
