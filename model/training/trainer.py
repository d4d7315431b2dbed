"""What the training loop needs to know about a kind of model and its data."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

from torch import Tensor, nn
from torch.optim import Optimizer

from capsnet.model.arrays import Floats, Integers
from capsnet.model.checkpoint.card import Card
from capsnet.model.data.samples import Sample
from capsnet.model.nn.graphs import Network
from capsnet.model.training.inputs import RunInputs
from capsnet.model.training.schedule import Schedule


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

    @staticmethod
    def recognises(data: str) -> bool:
        """Whether this source can only be meant for its kind."""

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
