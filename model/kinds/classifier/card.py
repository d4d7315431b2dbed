"""A classifier's card."""

import string
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from capsnet.model.checkpoint.attributes import Attribute
from capsnet.model.checkpoint.card import Card
from capsnet.model.kinds.classifier.architecture import Architecture
from capsnet.model.kinds.classifier.calibration import Calibration
from capsnet.model.kinds.classifier.pretrained_architecture import PretrainedArchitecture
from capsnet.model.options import Method

ClassifierArchitecture = Annotated[Architecture | PretrainedArchitecture, Field(discriminator="preset")]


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
