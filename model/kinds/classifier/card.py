"""A classifier's card, and how its lengths become a confidence and a reason to doubt the answer."""

import string
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from capsnet.model.arrays import Floats
from capsnet.model.checkpoint.attributes import Attribute
from capsnet.model.checkpoint.card import Card, Share
from capsnet.model.kinds.classifier.architecture import Architecture, PretrainedArchitecture
from capsnet.model.kinds.classifier.results import Doubt
from capsnet.model.options import Method

ClassifierArchitecture = Annotated[Architecture | PretrainedArchitecture, Field(discriminator="preset")]


@dataclass(frozen=True)
class Calibration:
    """Fitted on validation data."""

    sharpness: Annotated[float, Field(ge=0, le=1000)]
    present: Share  # a class is present from this length on
    rival: Share  # with one label an image, a second longest capsule above this means `several_classes`
    familiar: Annotated[float, Field(ge=-1, le=1)] | None = None  # a familiarity below this means `unfamiliar`
    several: bool = False  # whether an image may have several labels, so that the answer is all that are present
    margin: Share = 0  # with several, a length closer than this to `present` means `unclear`
    min_confidence: Share = 0  # a confidence below this means `several_classes`, or `unclear` with several

    def confidence(self, lengths: Floats) -> Floats:
        """The chance that the answer is right, for `lengths` [..., J]."""
        if self.several:  # each class is on the right side of the threshold, independently of the others
            return np.asarray((1 / (1 + np.exp(-self.sharpness * np.abs(lengths - self.present)))).prod(axis=-1))
        if lengths.shape[-1] == 1:  # the only doubt is whether the thing is there
            return lengths[..., 0]
        odds = np.exp(self.sharpness * (lengths - lengths.max(axis=-1, keepdims=True)))
        return np.asarray(1 / odds.sum(axis=-1))  # the top of softmax(sharpness * lengths)

    def doubt(self, descending: list[float], confidence: float, familiarity: float | None) -> Doubt | None:
        """For one image's lengths, longest first."""
        if familiarity is not None and self.familiar is not None and familiarity < self.familiar:
            return "unfamiliar"
        if descending[0] < self.present:
            return "no_class"
        unsure = confidence < self.min_confidence
        if self.several:
            return "unclear" if unsure or any(abs(each - self.present) < self.margin for each in descending) else None
        return "several_classes" if unsure or any(second > self.rival for second in descending[1:2]) else None


@dataclass(frozen=True, kw_only=True)
class ClassifierCard(Card):
    graph_names = "classify", "trace", "trace10", "decoder"
    purpose, used_by, example = "classifies images", "/v1/classify or `capsnet predict`", "digits"

    kind: Literal["classifier"] = "classifier"
    architecture: ClassifierArchitecture
    preprocess: Method
    calibration: Calibration
    attributes: tuple[Attribute, ...] = ()

    @property
    def preset(self) -> str:
        return self.architecture.preset

    @property
    def uses_kernel(self) -> bool:
        """A pretrained stem leaves too little of the time to routing."""
        return isinstance(self.architecture, Architecture)

    @property
    def measures(self) -> tuple[Attribute, ...]:
        """The attributes that were taught from the user's data, and have margins."""
        return tuple(attribute for attribute in self.attributes if attribute.margins)

    def errors(self) -> str:
        measured = [
            f"{a.name!r} is off by {a.validation_error} on average in validation"
            + ("" if a.test_error is None else f", and by {a.test_error} in the test")
            for a in self.measures
        ]
        return "; ".join(measured if len(self.labels) == 1 else [super().errors(), *measured])

    @property
    def reads_digits(self) -> bool:
        return self.preprocess == "digit" and self.labels == tuple(string.digits)
