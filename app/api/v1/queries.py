"""The query parameters of the image routes."""

from abc import abstractmethod
from functools import lru_cache
from typing import Any, Literal
from urllib.parse import parse_qsl

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from capsnet.app.api.uploads import Options
from capsnet.app.api.v1.exploration import ExploreQuery
from capsnet.app.problems import invalid
from capsnet.model.errors import CapsnetError
from capsnet.model.options import MAX_ITERATIONS, Ink, Preprocess
from capsnet.model.tasks.base import Query
from capsnet.model.tasks.classify import ClassifyQuery
from capsnet.model.tasks.read.box import parse_box
from capsnet.model.tasks.read.field import ReadQuery
from capsnet.model.tasks.read.pattern import MAX_DIGITS
from capsnet.model.tasks.reconstruct import ReconstructQuery


class Parameters(BaseModel):
    model_config = ConfigDict(frozen=True)

    model: str | None = Field(None, description="A served model's name. By default, the first that suits the route.")

    @abstractmethod
    def query(self) -> Query: ...


class ReconstructParameters(Parameters):
    def query(self) -> Query:
        return ReconstructQuery()


class InkParameters(Parameters):
    ink: Ink = Field("auto", description="Whether the writing is darker or lighter than its paper.")


class FormParameters(InkParameters):
    def query(self) -> Query:
        """What each field's own query starts from."""
        return ReadQuery(self.ink)


class ReadParameters(InkParameters):
    box: str | None = Field(None, description="Read only `left,top,right,bottom`, in pixels of the upright upload.")
    digits: str | None = Field(None, description="How many digits the number has, as in `5` or `2-4`.")
    decimals: int | None = Field(
        None, ge=0, le=MAX_DIGITS, description="How many of them follow the separator. `0` drops thousands separators."
    )
    couplings: bool = Field(False, description="Add each character's couplings.")

    def query(self) -> Query:
        return ReadQuery(self.ink, parse_box(self.box), self.digits, self.decimals, self.couplings)


class ImageParameters(InkParameters):
    preprocess: Preprocess = Field(
        "auto", description="`auto`: what the training images went through. `resize`: channels and size only."
    )


class ClassifyParameters(ImageParameters):
    def query(self) -> Query:
        return ClassifyQuery("classify", self.preprocess, self.ink)


class CapsulesParameters(ImageParameters):
    def query(self) -> Query:
        return ClassifyQuery("capsules", self.preprocess, self.ink)


class ExplainParameters(ImageParameters):
    def query(self) -> Query:
        return ClassifyQuery("explain", self.preprocess, self.ink)


class RoutingParameters(ImageParameters):
    iterations: int | None = Field(None, ge=1, le=MAX_ITERATIONS, description="By default, as trained.")
    input_poses: bool = Field(False, description="Add the input capsules.")

    def query(self) -> Query:
        return ClassifyQuery("routing", self.preprocess, self.ink, self.iterations, self.input_poses)


class ExploreParameters(Parameters):
    preprocess: Preprocess = Field("auto", description="As for the other routes.")
    all_inputs: bool = Field(False, description="Describe every input capsule.")

    def query(self) -> Query:
        return ExploreQuery(self.preprocess, self.all_inputs)


_DETAILS: dict[str, type[Parameters]] = {
    "classify": ClassifyParameters,
    "capsules": CapsulesParameters,
    "routing": RoutingParameters,
    "read": ReadParameters,
}


class BatchParameters(ReadParameters, RoutingParameters):
    detail: Literal["classify", "capsules", "routing", "read"] = Field("classify", description="Each item's fields.")

    def query(self) -> Query:
        """That of the route which `detail` names."""
        given = self.model_dump(exclude={"detail"}, exclude_defaults=True)
        for name in given.keys() - _DETAILS[self.detail].model_fields.keys():
            detail = next(detail for detail, route in _DETAILS.items() if name in route.model_fields)
            raise CapsnetError(f"{name} is an option of detail={detail}, not of detail={self.detail}")
        return _DETAILS[self.detail](**given).query()


@lru_cache(maxsize=256)  # clients repeat a few query strings, and validating one costs as much as decoding
def parse_query(text: bytes, known: type[Parameters], options: Options = ()) -> tuple[str | None, Query]:
    """The model's name, and what to ask of it. `options` are parameters that came in the body."""
    given: dict[str, str] = {}
    for name, value in [*parse_qsl(text.decode(errors="replace"), keep_blank_values=True), *options]:
        if name not in known.model_fields:
            raise CapsnetError(f"unknown query parameter {name!r}: the known ones are {', '.join(known.model_fields)}")
        if given.setdefault(name, value) != value:
            raise CapsnetError(f"{name} is given twice, with different values")
    try:
        parameters = known.model_validate(given)
    except ValidationError as error:
        raise invalid(error) from None
    return parameters.model, parameters.query()


def documented(known: type[Parameters]) -> list[dict[str, Any]]:
    """As OpenAPI parameters. A query string cannot say null, so that alternative is dropped."""
    return [
        {
            "name": name,
            "in": "query",
            "description": schema.pop("description"),
            "schema": schema.get("anyOf", [schema])[0],
        }
        for name, schema in known.model_json_schema()["properties"].items()
    ]
