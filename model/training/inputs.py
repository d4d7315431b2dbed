"""What a run starts from."""

from dataclasses import dataclass
from pathlib import Path

from capsnet.model.checkpoint.classifier import ClassifierCard
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.training.hardware import Hardware
from capsnet.model.training.recipe import Recipe


@dataclass(frozen=True)
class RunInputs:
    recipe: Recipe
    start: Checkpoint | None  # the one that `--init` names
    hardware: Hardware
    out: Path
    labels: tuple[str, ...] = ()  # the classes in their order, if the data numbers them

    @property
    def start_card(self) -> ClassifierCard | None:
        return self.start.card_of(ClassifierCard) if self.start else None

    @property
    def kept_labels(self) -> tuple[str, ...]:
        return self.start.card.labels if self.start and self.recipe.keep_classes else ()

    @property
    def first_labels(self) -> tuple[str, ...]:
        return self.kept_labels + self.labels
