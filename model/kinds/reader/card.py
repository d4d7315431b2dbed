"""A reader's card."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from capsnet.model.arrays import Floats
from capsnet.model.checkpoint.card import Card, Share
from capsnet.model.kinds.reader.architecture import ReaderArchitecture

_CERTAIN = 1e-6  # a probability is kept this far from 0 and 1, where its logit is infinite


def logit(probability: float) -> float:
    probability = min(max(probability, _CERTAIN), 1 - _CERTAIN)
    return math.log(probability / (1 - probability))


@dataclass(frozen=True)
class ReaderCalibration:
    """`sharpness` is learned with the weights. The others are fitted on validation data."""

    sharpness: Annotated[float, Field(ge=0, le=1000)]
    slope: Annotated[float, Field(ge=0, le=20)]
    offset: Annotated[float, Field(ge=-100, le=100)]
    min_confidence: Share  # a confidence below this means `unclear`

    def probabilities(self, lengths: Floats) -> Floats:
        """Each character's probability at each position, for `lengths` [P, J]."""
        odds = np.exp(self.sharpness * (lengths - lengths.max(axis=-1, keepdims=True)))
        probabilities: Floats = odds / odds.sum(axis=-1, keepdims=True)
        return probabilities

    def confidence(self, probability: float) -> float:
        """For the probability that the decoder gives a text."""
        return 1 / (1 + math.exp(-self.slope * logit(probability) - self.offset))


@dataclass(frozen=True, kw_only=True)
class ReaderCard(Card):
    graph_names = ("read",)
    purpose, used_by, example = "reads whole numbers", "/v1/read or `capsnet read`", "numbers"

    kind: Literal["reader"] = "reader"
    architecture: ReaderArchitecture
    calibration: ReaderCalibration
    # Whether it reads several cuts and lines of a field. That needs a reader which was taught that scraps of boxes and
    # inverted pictures show nothing, and calibrated on such readings. Any other reads the first cut alone.
    several_cuts: bool = False
