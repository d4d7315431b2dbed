"""A run's state between two steps: one safetensors file, replaced atomically."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from pydantic import TypeAdapter
from torch import Tensor, nn

from capsnet.model.errors import CapsnetError
from capsnet.model.migration import STATE_FORMAT, current_name, current_progress
from capsnet.model.recipe import Recipe
from capsnet.model.system.atomic import write_atomically


@dataclass(frozen=True)
class Epoch:
    epoch: int
    loss: float
    validation_error: float
    seconds: float  # of training, since the run began


@dataclass
class Progress:
    """Random numbers and the learning rate follow from the seed and `step`, so neither is stored."""

    recipe: Recipe
    data_digest: str
    replaces: str | None = None  # the SHA-256 of the card that `--overwrite` will replace
    step: int = 0
    loss_sum: float = 0.0  # over this epoch's steps
    seconds: float = 0.0
    history: list[Epoch] = field(default_factory=list)
    settled: dict[str, Any] = field(default_factory=dict)  # as `RunInputs` has it


def state_file(out: Path) -> Path:
    return out / "state" / "state.safetensors"


def save_state(out: Path, progress: Progress, network: nn.Module, optimizer: torch.optim.Optimizer) -> None:
    tensors = {f"network.{name}": value for name, value in network.state_dict().items()}
    for name, parameter in network.named_parameters():
        tensors |= {f"optimizer.{name}.{key}": value for key, value in optimizer.state[parameter].items()}
    metadata = {"format": str(STATE_FORMAT), "progress": json.dumps(asdict(progress))}
    data = safetensors.torch.save({name: value.contiguous() for name, value in tensors.items()}, metadata)
    write_atomically(state_file(out), data)


def read_progress(out: Path) -> Progress | None:
    """None where no state was saved."""
    file = state_file(out)
    if not file.exists():
        return None
    try:
        with safetensors.safe_open(file, "pt") as state:
            metadata = state.metadata() or {}
        if int(metadata["format"]) > STATE_FORMAT:
            raise CapsnetError(f"{file} has format {metadata['format']}, newer than {STATE_FORMAT}: upgrade capsnet")
        return TypeAdapter(Progress).validate_python(
            current_progress(json.loads(metadata["progress"]), int(metadata["format"]))
        )
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise CapsnetError(f"{file} is damaged: restore it, or start afresh with --overwrite") from None


def load_state(out: Path, network: nn.Module, optimizer: torch.optim.Optimizer) -> None:
    stored = safetensors.torch.load(state_file(out).read_bytes())
    tensors = {current_name(name): value for name, value in stored.items()}

    def below(prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}

    network.load_state_dict(below("network."))
    for name, parameter in network.named_parameters():
        # The fused optimizer needs its moments laid out in memory as the parameter is.
        optimizer.state[parameter] = {
            key: torch.empty_like(parameter).copy_(value) if value.ndim else value.to(parameter.device)
            for key, value in below(f"optimizer.{name}.").items()
        }
