"""How long and how fast a run trains."""

import math
from dataclasses import dataclass
from typing import Any

from capsnet.model.errors import CapsnetError
from capsnet.model.training.inputs import RunInputs


@dataclass(frozen=True, kw_only=True)
class Schedule:
    epochs: int
    steps: int  # in an epoch
    batch_size: int  # over all processes
    learning_rate: float  # at its peak
    warm_up: float  # the share of the run in which the learning rate rises

    @property
    def total(self) -> int:
        return self.epochs * self.steps

    def done(self, step: int) -> float:
        """The share of the run, at the middle of this step."""
        return (step + 0.5) / self.total

    def learning_rate_at(self, step: int) -> float:
        """It rises to its peak and falls back to zero, in straight lines."""
        done = self.done(step)
        return self.learning_rate * min(done / self.warm_up, (1 - done) / (1 - self.warm_up))


def choose_schedule(
    inputs: RunInputs[Any], epoch_images: int, *, epochs: int, batch_size: int, learning_rate: float, warm_up: float
) -> Schedule:
    """The keywords are the defaults, for what the recipe leaves open."""
    recipe, processes = inputs.recipe, inputs.hardware.processes
    batch_size = recipe.batch_size or batch_size
    if batch_size % processes:
        raise CapsnetError(f"--batch-size {batch_size} does not divide among {processes} processes")
    return Schedule(
        epochs=recipe.epochs or epochs,
        steps=math.ceil(epoch_images / batch_size),
        batch_size=batch_size,
        learning_rate=learning_rate if recipe.learning_rate is None else recipe.learning_rate,
        warm_up=warm_up,
    )
