"""What a kind of model offers to the service and to `Predictor`. This knows nothing of HTTP itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from capsnet.model.images.box import parse_box
from capsnet.model.kinds import KINDS
from capsnet.model.options import Ink, Preprocess
from capsnet.model.tasks.base import Model, Query


class Parameters(BaseModel):
    """A route's options, as they come over HTTP. Their descriptions go into the OpenAPI schema."""

    model_config = ConfigDict(frozen=True, defer_build=True)
    asks: ClassVar[tuple[Any, ...]]  # the class of its `Query`, and any first arguments

    model: str | None = Field(None, description="A served model's name. By default, the first that suits the route.")

    @classmethod
    def query_of(cls, **options: Any) -> Query:
        query: Query = cls.asks[0](*cls.asks[1:], **options)
        return query

    def query(self) -> Query:
        options = self.model_dump(exclude={"model"})
        return self.query_of(**options | ({"box": parse_box(options["box"])} if "box" in options else {}))


class InkParameters(Parameters):
    ink: Ink = Field("auto", description="Whether the writing is darker or lighter than its paper.")


class BoxParameters(Parameters):
    box: str | None = Field(None, description="Look only at `left,top,right,bottom`, in pixels of the upright upload.")


@dataclass(frozen=True)
class ImageRoute:
    name: str  # it is /v1/NAME, /v1/batch?detail=NAME, and what `Predictor.NAME` asks
    summary: str
    parameters: type[Parameters]
    result: type


class Info(BaseModel):
    """A model, as /v1/models describes it."""

    model_config = ConfigDict(protected_namespaces=(), defer_build=True)

    name: str
    model_version: str
    weights_sha256: str
    labels: tuple[str, ...]
    validation_error: float
    test_error: float | None


@dataclass(frozen=True)
class Signature:
    """A model's tensors on /v2. Each output is the result's attribute of that name."""

    # The shape of one image's floats, or None for its text. A first axis of -1 is padded with zeros within a batch.
    outputs: dict[str, tuple[int, ...] | None]
    options: tuple[str, ...]  # those of /v1 that it takes
    route: Callable[[Collection[str]], type[Parameters]]  # the /v1 route that gives the wanted outputs
    pixels: list[int] | None = None  # the shape of one FP32 image, if the model takes such


class Api(ABC):
    routes: tuple[ImageRoute, ...]
    listed_as: str  # its list in the reply of /v1/models
    info: type[Info]
    preview_side = 480  # of the upload, in the explorer page

    def describe(self, model: Model, **more: object) -> Info:
        """Each field comes from `more`, or else from the card's or the architecture's attribute of that name."""
        card = model.checkpoint.card
        more |= {"name": model.name, "model_version": model.version, "weights_sha256": model.checkpoint.sha256}
        for name in self.info.model_fields.keys() - more.keys():
            more[name] = getattr(card if hasattr(card, name) else card.architecture, name)
        return self.info.model_validate(more)

    @abstractmethod
    def signature(self, model: Model) -> Signature: ...

    @abstractmethod
    def explorer_query(self, preprocess: Preprocess) -> Query:
        """What the explorer page asks about an image."""

    @abstractmethod
    def explored(self, task: Any, prepared: Any, all_inputs: bool) -> dict[str, Any]:
        """The page's answer, from the task of `explorer_query` and an input that it prepared."""


@cache
def image_routes() -> dict[str, ImageRoute]:
    """Of all the kinds."""
    return {route.name: route for kind in KINDS.values() for route in kind.api.routes}
