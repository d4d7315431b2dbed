"""The tensors that each kind of model takes and gives."""

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from capsnet.app.api.v1 import queries
from capsnet.model.errors import CapsnetError
from capsnet.model.kinds.classifier.card import ClassifierCard
from capsnet.model.kinds.reader.card import ReaderCard
from capsnet.model.options import POSE_DIM
from capsnet.model.tasks.base import Query
from capsnet.model.tasks.model import Model


@dataclass(frozen=True)
class Signature:
    outputs: dict[str, tuple[int, ...] | None]  # the shape of one image's floats, or None for its text
    pixels: list[int] | None  # the shape of one FP32 image, if the model takes such
    options: tuple[str, ...]  # those of /v1 that it takes
    route: Callable[[Collection[str]], type[queries.Parameters]]  # the /v1 route that gives the wanted outputs

    def query(self, wanted: Collection[str], given: Iterable[tuple[str, object]], datatype: str) -> Query:
        """An option of /v1 is honoured or refused. Other parameters may be meant for a proxy, and are ignored."""
        options = queries.options_in(given, self.options)
        for name, value in options:
            if datatype == "FP32" and value != "auto":
                raise CapsnetError(f"FP32 pixels are fed as they are: omit {name}, or send files as BYTES")
        return queries.parse_query(b"", self.route(wanted), options)[1]


def signature_of(model: Model) -> Signature:
    if isinstance(model.checkpoint.card, ReaderCard):
        return Signature(
            {"text": None, "status": None, "reason": None, "confidence": ()},
            None,
            ("ink", "box", "digits", "decimals"),
            lambda _: queries.ReadParameters,
        )
    card = model.checkpoint.card_of(ClassifierCard)
    a = card.architecture
    return Signature(
        {
            "label": None,
            "status": None,
            "probabilities": (a.classes,),
            "poses": (a.classes, POSE_DIM),
            "couplings": (a.iterations, math.prod(a.input_grid), a.classes),
            "confidence": (),
            "attributes": (len(card.attributes),),
            "margins": (len(card.measures),),
        },
        [a.channels, a.size, a.size],
        ("ink", "preprocess", "box"),
        lambda wanted: queries.RoutingParameters if "couplings" in wanted else queries.CapsulesParameters,
    )
