"""What a kind's trainer starts from, and what the training loop needs of it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Protocol, Self, cast

from torch import Tensor, nn
from torch.optim import Optimizer

from capsnet.model.arrays import Floats, Integers
from capsnet.model.checkpoint.card import Card, Provenance, SomeCard
from capsnet.model.checkpoint.folder import WEIGHTS, Checkpoint
from capsnet.model.data.samples import Sample
from capsnet.model.errors import CapsnetError
from capsnet.model.nn.graphs import Network
from capsnet.model.recipe import Recipe
from capsnet.model.training.hardware import Hardware


@dataclass(frozen=True)
class RunInputs(Generic[SomeCard]):
    recipe: Recipe
    start: Checkpoint | None  # the one that `--init` names
    hardware: Hardware
    out: Path
    labels: tuple[str, ...] = ()  # the classes in their order, if the data numbers them
    # Choices that a resumed run must keep, such as its backbone. It starts with its state's, and the trainer adds more.
    settled: dict[str, Any] = field(default_factory=dict)

    @property
    def start_card(self) -> SomeCard | None:
        """That checkpoint decides the run's kind."""
        return cast(SomeCard, self.start.card) if self.start else None

    @property
    def kept_labels(self) -> tuple[str, ...]:
        return self.start.card.labels if self.start and self.recipe.keep_classes else ()

    @property
    def first_labels(self) -> tuple[str, ...]:
        return self.kept_labels + self.labels

    def card_fields(
        self, train: int, validation: int, test: int, generated: int, fonts: tuple[str, ...]
    ) -> dict[str, Any]:
        """What any kind of card holds while its network trains on this many images. The run's end completes it."""
        training = Provenance(
            training_images=train,
            validation_images=validation,
            test_images=test,
            generated_images=generated,
            fonts=fonts,
            command=self.recipe.command(str(self.out)),
            data=" ".join(self.recipe.sources),
            initial_weights=self.start.sha256 if self.start else None,
            epochs=0,
            hardware=str(self.hardware),
            minutes=0,
        )
        return {"training": training, "validation_error": 1, "test_error": None, "files": {WEIGHTS: ""}}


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


@dataclass(frozen=True)
class Assessment:
    """A trained network, measured and calibrated."""

    card: Card  # its `files`, and the run's length, are still to be filled in
    confusion: Integers  # of the validation data, by true label and answer
    examples: Floats  # a batch of real inputs, on which the exported graphs are checked
    network: Network | None = None  # what to export, if that has frozen layers which the trainer's network lacks
    reports: dict[str, bytes] = field(default_factory=dict)  # files to leave beside the checkpoint


class Trainer(Protocol):
    """A network with its data. The network is on the run's device, and holds its initial weights."""

    @classmethod
    def load(cls, inputs: RunInputs[Any], samples: list[Sample] | None = None) -> Self:
        """Read the recipe's sources, or take `samples` in their place."""

    @property
    def network(self) -> Network: ...

    @property
    def objective(self) -> nn.Module:
        """Takes a batch as its keyword arguments, and gives the loss."""

    @property
    def optimizer(self) -> Optimizer:
        """Each of its groups has an `lr_scale`, which multiplies the learning rate."""

    schedule: Schedule
    digest: str  # of the data, so that a run is not resumed on other data

    def batches(self, first: int) -> Iterator[dict[str, Tensor]]:
        """This process's share of each batch, from step `first` to the end of the run."""

    def set_mode(self, step: int) -> None:
        """Put the network in training mode, with the dropout and the frozen layers that this step has."""

    def validation_error(self) -> float: ...

    def assess(self) -> Assessment: ...
