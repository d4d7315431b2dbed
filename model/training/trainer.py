"""What the training loop needs to know about a kind of model and its data."""

from dataclasses import dataclass, field
from typing import Protocol

from torch import Tensor, nn
from torch.optim import Optimizer

from capsnet.model.arrays import Floats, Integers
from capsnet.model.checkpoint.card import Card, Material, Provenance


@dataclass(frozen=True)
class Assessment:
    """A trained network, measured and calibrated."""

    card: Card  # its `files` are still empty
    confusion: Integers  # of the validation data, by true label and answer
    examples: Floats  # a batch of real inputs, on which the exported graphs are checked
    network: nn.Module | None = None  # what to export, if that has frozen layers which the trainer's network lacks
    reports: dict[str, bytes] = field(default_factory=dict)  # files to leave beside the checkpoint


class Trainer(Protocol):
    """A network with its data. The network is on the run's device, and holds its initial weights."""

    @property
    def network(self) -> nn.Module: ...

    @property
    def objective(self) -> nn.Module:
        """Takes what `batch` returns, and gives the loss."""

    @property
    def optimizer(self) -> Optimizer:
        """Each of its groups has a `lr_scale`, which multiplies the learning rate."""

    epochs: int
    steps: int  # in an epoch
    learning_rate: float  # at its peak
    warm_up: float  # the share of the run in which the learning rate rises
    material: Material
    digest: str  # of the data, so that a run is not resumed on other data

    def batch(self, step: int) -> tuple[Tensor, ...]:
        """This process's share of a batch, on the device. `step` counts from the start of the run.

        To resume exactly, it must depend only on `step`, the seed and torch's generator, which the loop seeds.
        """

    def validation_error(self) -> float: ...

    def assess(self, training: Provenance) -> Assessment: ...
