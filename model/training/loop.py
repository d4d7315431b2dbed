"""The training loop, for every kind of model."""

import logging
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from tqdm import tqdm

from capsnet.model.errors import CapsnetError
from capsnet.model.nn.process_state import without_tf32
from capsnet.model.training.hardware import Hardware
from capsnet.model.training.state import Epoch, Progress, load_state, save_state
from capsnet.model.training.trainer import Trainer

log = logging.getLogger(__name__)

OnEpoch = Callable[[dict[str, float]], object]

SAVE_SECONDS = 60
CHECK_STEPS = 25  # the loss is read only this often, because reading it waits for a GPU


def fit(trainer: Trainer, hardware: Hardware, progress: Progress, out: Path, on_epoch: OnEpoch | None = None) -> None:
    """Train from `progress.step` to the end, saving the state in `out` after each epoch and each minute."""
    network, optimizer, total = trainer.network, trainer.optimizer, trainer.steps * trainer.epochs
    if progress.step:
        load_state(out, network, optimizer)
    objective = _for_hardware(trainer.objective, hardware)
    leader, losses = hardware.rank == 0, []
    began, saved = time.monotonic() - progress.seconds, time.monotonic()

    network.train()
    steps = range(progress.step, total)
    for step in tqdm(steps, total=total, initial=progress.step, unit="step", disable=None if leader else True):
        torch.manual_seed(_seed(progress.recipe.seed, step, hardware.rank))
        _set_learning_rate(trainer, done=(step + 0.5) / total)
        batch = trainer.batch(step)
        with hardware.autocast():
            loss = objective(*batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
        progress.step += 1

        ends_epoch = progress.step % trainer.steps == 0
        if ends_epoch or progress.step % CHECK_STEPS == 0:
            progress.loss_sum += _finite_sum(losses, hardware, progress.step)
            losses.clear()
            progress.seconds = time.monotonic() - began
            if leader and ends_epoch:
                with without_tf32(hardware.device):
                    _close_epoch(trainer, progress)
                network.train()
            if leader and (ends_epoch or time.monotonic() - saved > SAVE_SECONDS):
                save_state(out, progress, network, optimizer)
                saved = time.monotonic()
            if leader and ends_epoch and on_epoch:
                on_epoch(asdict(progress.history[-1]))


def _set_learning_rate(trainer: Trainer, done: float) -> None:
    """The rate rises to its peak and falls back to zero, in straight lines. `done` is the share of the run."""
    share = min(done / trainer.warm_up, (1 - done) / (1 - trainer.warm_up))
    for group in trainer.optimizer.param_groups:
        group["lr"] = group["lr_scale"] * trainer.learning_rate * share


def _for_hardware(objective: nn.Module, hardware: Hardware) -> nn.Module:
    if hardware.processes > 1:
        objective = DistributedDataParallel(objective)
    if hardware.compile:
        objective.compile(dynamic=False)
    return objective


def _seed(*numbers: int) -> int:
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])


def _finite_sum(losses: list[Tensor], hardware: Hardware, step: int) -> float:
    total = torch.stack(losses).sum() / hardware.processes
    if hardware.processes > 1:
        dist.all_reduce(total)
    if not total.isfinite():
        raise CapsnetError(f"the loss is not finite by step {step}: train again with a lower --learning-rate")
    return total.item()


def _close_epoch(trainer: Trainer, progress: Progress) -> None:
    number, loss = progress.step // trainer.steps, progress.loss_sum / trainer.steps
    epoch = Epoch(number, loss, trainer.validation_error(), progress.seconds)
    progress.history.append(epoch)
    progress.loss_sum = 0
    log.info(
        "epoch %d of %d: loss %.4f, validation error %.2f%%, %.0f s",
        *(epoch.epoch, trainer.epochs, epoch.loss, 100 * epoch.validation_error, epoch.seconds),
    )
