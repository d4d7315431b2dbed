"""The training loop."""

import logging
import math
import time
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from tqdm import tqdm

from capsnet.model.arrays import Floats, Integers
from capsnet.model.errors import CapsnetError
from capsnet.model.nn import CapsuleNetwork
from capsnet.model.training.augmentation import augment
from capsnet.model.training.data.loading import Dataset
from capsnet.model.training.hardware import Hardware
from capsnet.model.training.objective import Objective, make_optimizer
from capsnet.model.training.recipe import Schedule
from capsnet.model.training.state import Epoch, Progress, load_state, save_state

log = logging.getLogger(__name__)

SAVE_SECONDS = 60
CHECK_STEPS = 25  # reading the loss makes a GPU wait


def fit(
    network: CapsuleNetwork,
    data: Dataset,
    schedule: Schedule,
    hardware: Hardware,
    progress: Progress,
    out: Path,
) -> None:
    """Train from `progress.step` to the end, saving the state in `out` after each epoch and each minute."""
    to_device(network, hardware.device)
    optimizer = make_optimizer(network)
    if progress.step:
        load_state(out, network, optimizer)
    objective = _objective(network, hardware)
    images, targets = (torch.from_numpy(array).to(hardware.device) for array in (data.images, data.targets))
    steps = len(epoch_batches(data, schedule, 0))
    leader = hardware.rank == 0
    bar = tqdm(total=steps * schedule.epochs, initial=progress.step, unit="step", disable=None if leader else True)
    began, saved = time.monotonic() - progress.seconds, time.monotonic()

    for epoch in range(progress.step // steps, schedule.epochs):
        batches = torch.from_numpy(epoch_batches(data, schedule, epoch)).to(hardware.device)
        losses = []
        network.train()
        for batch in batches[progress.step % steps :, hardware.rank :: hardware.processes]:
            torch.manual_seed(_seed(schedule.seed, progress.step, hardware.rank))
            done = (progress.step + 0.5) / (steps * schedule.epochs)
            for group in optimizer.param_groups:
                group["lr"] = group["pace"] * schedule.learning_rate * min(done / 0.15, (1 - done) / 0.85)
            network.classes.dropout = schedule.dropout * _dropout_share(network, done)
            inputs = augment(images[batch] / 255, schedule.augment)
            with hardware.autocast():
                loss = objective(inputs, targets[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
            progress.step += 1
            bar.update()

            ends_epoch = progress.step % steps == 0
            if ends_epoch or progress.step % CHECK_STEPS == 0:
                progress.loss_sum += _finite_sum(losses, hardware, progress.step)
                losses.clear()
                progress.seconds = time.monotonic() - began
                if leader and ends_epoch:
                    _close_epoch(network, data, progress, steps, schedule.epochs)
                if leader and (ends_epoch or time.monotonic() - saved > SAVE_SECONDS):
                    save_state(out, progress, network, optimizer)
                    saved = time.monotonic()
    bar.close()


def to_device(network: CapsuleNetwork, device: torch.device) -> None:
    network.to(device)
    for module in network.modules():
        if isinstance(module, nn.Conv2d):  # `W` has four axes too, but is no filter
            module.weight.data = module.weight.data.to(memory_format=torch.channels_last)


def epoch_batches(data: Dataset, schedule: Schedule, epoch: int) -> Integers:
    """[steps, batch size] image indices. A class a hundredth the size of the largest is shown ten times."""
    random = np.random.default_rng([schedule.seed, epoch])
    counts = np.bincount(data.targets[data.train])
    real = data.train.repeat(np.sqrt(counts.max() / counts[data.targets[data.train]]).round().astype(int))
    generated = random.permutation(data.generated)[: len(real) * 2 // 5]
    order = random.permutation(np.concatenate([real, generated]))
    return np.resize(order, (math.ceil(len(order) / schedule.batch_size), schedule.batch_size))


@torch.no_grad()
def class_lengths(network: CapsuleNetwork, data: Dataset, indices: Integers) -> Floats:
    """[N, J], in float32."""
    device = network.classes.W.device
    network.eval()
    batches = np.array_split(indices, math.ceil(len(indices) / (256 if device.type == "cuda" else 16)))
    lengths = [network(torch.from_numpy(data.images[batch]).to(device) / 255).lengths for batch in batches]
    return torch.cat(lengths).cpu().numpy()


def _objective(network: CapsuleNetwork, hardware: Hardware) -> nn.Module:
    objective: nn.Module = Objective(network)
    if hardware.processes > 1:
        objective = DistributedDataParallel(objective)
    if hardware.compile:
        objective.compile(dynamic=False)
    return objective


def _dropout_share(network: CapsuleNetwork, done: float) -> float:
    """A sum over more inputs is longer, so dropout fades out before serving adds them all. A mean is not."""
    return min(1, int(20 * (1 - done)) / 4) if network.architecture.softmax_over == "parents" else 1


def _seed(*numbers: int) -> int:
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])


def _finite_sum(losses: list[Tensor], hardware: Hardware, step: int) -> float:
    total = torch.stack(losses).sum() / hardware.processes
    if hardware.processes > 1:
        dist.all_reduce(total)
    if not total.isfinite():
        raise CapsnetError(f"the loss is not finite by step {step}: train again with a lower --learning-rate")
    return total.item()


def _close_epoch(network: CapsuleNetwork, data: Dataset, progress: Progress, steps: int, epochs: int) -> None:
    wrong = class_lengths(network, data, data.validation).argmax(axis=1) != data.targets[data.validation]
    epoch = Epoch(progress.step // steps, progress.loss_sum / steps, float(wrong.mean()), progress.seconds)
    progress.history.append(epoch)
    progress.loss_sum = 0
    log.info(
        "epoch %d of %d: loss %.4f, validation error %.2f%%, %.0f s",
        *(epoch.epoch, epochs, epoch.loss, 100 * epoch.validation_error, epoch.seconds),
    )
