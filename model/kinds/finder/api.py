"""A finder's route, its description, its tensors on /v2, and what the explorer page shows of it."""

import base64
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field

from capsnet.model.checkpoint.attributes import Attribute
from capsnet.model.kinds.finder.card import FinderArchitecture, FinderCalibration, FinderCard, Framing
from capsnet.model.kinds.finder.maps import SHORTEST
from capsnet.model.kinds.finder.results import Finding, Thing
from capsnet.model.kinds.finder.task import Find, FindQuery
from capsnet.model.options import POSE_DIM, Preprocess
from capsnet.model.results import Grid, fields
from capsnet.model.tasks.api import Api, BoxParameters, ImageRoute, Info, Signature
from capsnet.model.tasks.base import Model, Query
from capsnet.model.tasks.capsules import map_of

_LEAST_EXPLORED = 0.1  # where the explorer's slider begins: shorter capsules are many, and are hardly ever things


class FindParameters(BoxParameters):
    asks = (FindQuery,)

    threshold: float | None = Field(None, ge=SHORTEST, le=1, description="The least length of a thing's capsule.")
    thing_size: float | None = Field(
        None, ge=1, description="How many pixels long a typical thing is, in a picture framed unlike training's."
    )
    maps: bool = Field(False, description="Add each class's map of lengths.")
    couplings: bool = Field(False, description="Add each object's couplings.")


class FinderInfo(Info):
    architecture: FinderArchitecture
    framing: Framing
    calibration: FinderCalibration
    angle: Attribute | None
    input_grid: Grid


class FinderApi(Api):
    listed_as, info = "finders", FinderInfo
    routes = (ImageRoute("find", "Every thing in a picture, with its place and direction", FindParameters, Finding),)
    preview_side = 1600

    def signature(self, model: Model) -> Signature:
        """The objects of a batch are padded with zeros to the largest count."""
        card = model.checkpoint.card_of(FinderCard)
        outputs: dict[str, tuple[int, ...] | None] = {"status": None, "count": (), "counts": (len(card.labels),)}
        each = ["label_indices", "probabilities", "uncertain", *["angles", "margins"] * bool(card.angle)]
        outputs |= dict.fromkeys(each, (-1,)) | {"centres": (-1, 2), "boxes": (-1, 4), "poses": (-1, POSE_DIM)}
        return Signature(outputs, ("box", "threshold", "thing_size"), lambda _: FindParameters)

    def explorer_query(self, preprocess: Preprocess) -> Query:
        """The page applies its own threshold to this answer."""
        return FindQuery(threshold=_LEAST_EXPLORED, maps=True, couplings=True)

    def explored(self, task: Find, prepared: Any, all_inputs: bool) -> dict[str, Any]:
        [found] = task.infer([prepared])
        assert found.labels and found.maps is not None and found.cell_size
        return {
            "model": found.model,
            "model_version": found.model_version,
            "least": _LEAST_EXPLORED,
            "objects": [_in_few_bytes(thing, found.labels) for thing in found.objects],
            "maps": [map_of(*each, 0, found.cell_size) for each in zip(found.labels, found.maps, strict=True)],
        }


def _in_few_bytes(thing: Thing, labels: tuple[str, ...]) -> dict[str, Any]:
    """Of its couplings, only those to its own class, to the other class that takes most, and to the background.

    Each is a multiple of the even share, and is sent as one byte: 128, and 16 more for each doubling.
    """
    c, own = thing.couplings, labels.index(thing.label)
    assert c is not None
    rivals = [j for j in np.argsort(-c[-1, :, :-1].max(axis=0))[:2].tolist() if j != own]
    parents = own, *rivals[:1], len(labels)
    lifts = np.rint(128 + 16 * np.log2((c[..., parents] / c[0, 0, 0]).clip(2**-8, 2**7.9))).astype(np.uint8)
    shown = fields(replace(thing, pose=thing.pose.round(3), couplings=None))
    return shown | {"parents": parents, "lifts": base64.b64encode(lifts.tobytes()).decode()}
