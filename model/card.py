"""`card.json`: all that travels with the weights."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from capsnet.model.architecture import Architecture
from capsnet.model.arrays import Floats
from capsnet.model.options import Method

FORMAT = 1

Share = Annotated[float, Field(ge=0, le=1)]


@dataclass(frozen=True)
class Calibration:
    """Fitted on validation data."""

    sharpness: Annotated[float, Field(ge=0, le=1000)]  # confidence is the top of softmax(sharpness * lengths)
    present: Share  # a longest capsule below this means `no_class`
    rival: Share  # a second longest above this means `several_classes`

    def confidence(self, lengths: Floats) -> Floats:
        """For `lengths` [..., J]."""
        odds = np.exp(self.sharpness * (lengths - lengths.max(axis=-1, keepdims=True)))
        confidence: Floats = 1 / odds.sum(axis=-1)
        return confidence


@dataclass(frozen=True)
class Provenance:
    command: str
    data: str
    training_images: int
    validation_images: int
    test_images: int
    generated_images: int
    fonts: tuple[str, ...]
    initial_weights: str | None  # the SHA-256 of the `--init` checkpoint's
    epochs: int
    hardware: str
    minutes: float


@dataclass(frozen=True)
class Card:
    format: int
    architecture: Architecture
    labels: tuple[str, ...]
    preprocess: Method
    calibration: Calibration
    training: Provenance
    validation_error: Share
    test_error: Share | None
    files: dict[str, str]  # each other file's SHA-256

    def __post_init__(self) -> None:
        if not len(self.labels) == len(set(self.labels)) == self.architecture.classes:
            raise ValueError(f"labels must be {self.architecture.classes} different names")
