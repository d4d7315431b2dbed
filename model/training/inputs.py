"""What a run starts from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, cast

from capsnet.model.checkpoint.card import Provenance, SomeCard
from capsnet.model.checkpoint.folder import WEIGHTS, Checkpoint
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
