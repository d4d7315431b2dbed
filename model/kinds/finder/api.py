"""A finder's route, its description, its tensors on /v2, and what the explorer page shows of it."""

from typing import Any

from pydantic import Field

from capsnet.model.checkpoint.attributes import Attribute
from capsnet.model.kinds.finder.card import FinderArchitecture, FinderCalibration, FinderCard, Framing
from capsnet.model.kinds.finder.maps import SHORTEST
from capsnet.model.kinds.finder.results import Finding
from capsnet.model.kinds.finder.task import Find, FindQuery
from capsnet.model.options import POSE_DIM, Preprocess
from capsnet.model.results import Grid, fields
from capsnet.model.tasks.api import Api, BoxParameters, ImageRoute, Info, Signature
from capsnet.model.tasks.base import Model, Query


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
        return FindQuery(maps=True, couplings=True)

    def explored(self, task: Find, prepared: Any, all_inputs: bool) -> dict[str, Any]:
        return fields(task.infer([prepared])[0])
