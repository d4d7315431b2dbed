"""The tensors that each kind of model takes and gives."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass

from capsnet.app.api.v2.messages import Parameters
from capsnet.model.checkpoint.architecture import POSE_DIM
from capsnet.model.checkpoint.classifier import ClassifierCard
from capsnet.model.checkpoint.reader import ReaderCard
from capsnet.model.tasks.base import Query
from capsnet.model.tasks.classify import ClassifyQuery
from capsnet.model.tasks.model import Model
from capsnet.model.tasks.read.box import parse_box
from capsnet.model.tasks.read.field import ReadQuery


@dataclass(frozen=True)
class Signature:
    outputs: dict[str, tuple[int, ...] | None]  # the shape of one image's floats, or None for its text
    pixels: list[int] | None  # the shape of one FP32 image, if the model takes such
    query: Callable[[Collection[str], Parameters], Query]  # from the wanted outputs and the request's parameters


def signature_of(model: Model) -> Signature:
    if isinstance(model.checkpoint.card, ReaderCard):
        return Signature(
            {"text": None, "status": None, "reason": None, "confidence": ()},
            None,
            lambda _, given: ReadQuery(given.ink, parse_box(given.box), given.digits, given.decimals),
        )
    a = model.checkpoint.card_of(ClassifierCard).architecture
    return Signature(
        {
            "label": None,
            "status": None,
            "probabilities": (a.classes,),
            "poses": (a.classes, POSE_DIM),
            "couplings": (a.iterations, math.prod(a.input_grid), a.classes),
        },
        [a.channels, a.size, a.size],
        lambda wanted, _: ClassifyQuery("routing" if "couplings" in wanted else "capsules"),
    )
