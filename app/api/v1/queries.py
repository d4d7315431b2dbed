"""The image routes, and the parameters of each."""

from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Any, Literal
from urllib.parse import parse_qsl

from pydantic import Field, ValidationError, create_model

from capsnet.app.api.options import Options, advice_on, options_among
from capsnet.app.api.v1.exploration import ExploreQuery
from capsnet.app.problems import invalid
from capsnet.model.errors import CapsnetError
from capsnet.model.options import Preprocess
from capsnet.model.tasks.api import Parameters, image_routes
from capsnet.model.tasks.base import Query


class ExploreParameters(Parameters):
    asks = (ExploreQuery,)

    preprocess: Preprocess = Field("auto", description="As for the other routes.")
    all_inputs: bool = Field(False, description="Describe every input capsule.")


IMAGE_ROUTES = image_routes()
FORM_PARTS = ("fields", "reference")  # the files that /v1/form takes beside the document

_FIELDS = {name: field for route in IMAGE_ROUTES.values() for name, field in route.parameters.model_fields.items()}


def _routes_with(option: str) -> list[str]:
    return [name for name, route in IMAGE_ROUTES.items() if option in route.parameters.model_fields]


ROUTES_OF_OPTIONS = {
    **{option: ", ".join(f"/v1/{name}" for name in _routes_with(option)) for option in _FIELDS},
    **dict.fromkeys(FORM_PARTS, "/v1/form, as a part of its multipart body"),
    "detail": "/v1/batch",
}


class _Batch(Parameters):
    detail: str

    def query(self) -> Query:
        """That of the route which `detail` names."""
        parameters = IMAGE_ROUTES[self.detail].parameters
        given = self.model_dump(exclude={"detail"}, exclude_defaults=True)
        for name in given.keys() - parameters.model_fields.keys():
            raise CapsnetError(f"{name} is an option of detail={_routes_with(name)[0]}, not of detail={self.detail}")
        return parameters(**given).query()


_BATCH_FIELDS: dict[str, Any] = {
    "detail": (Literal[*IMAGE_ROUTES], Field("classify", description="The route whose fields each item has.")),
    **{name: (field.annotation, field) for name, field in _FIELDS.items()},
}
BatchParameters = create_model("BatchParameters", __base__=_Batch, **_BATCH_FIELDS)


def options_in(fields: Iterable[tuple[str, object]], taken: Collection[str]) -> Options:
    """Those among a body's fields. One that was meant for another route, or is mistyped, is refused."""
    return options_among(fields, taken, ROUTES_OF_OPTIONS)


@lru_cache(maxsize=256)  # clients repeat a few query strings, and validating one costs as much as decoding
def parse_query(text: bytes, known: type[Parameters], options: Options = ()) -> tuple[str | None, Query]:
    """The model's name, and what to ask of it. `options` are parameters that came in the body."""
    given: dict[str, str] = {}
    for name, value in [*parse_qsl(text.decode(errors="replace"), keep_blank_values=True), *options]:
        if name not in known.model_fields:
            advice = advice_on(name, known.model_fields, ROUTES_OF_OPTIONS)
            advice = advice or f"the known ones are {', '.join(known.model_fields)}"
            raise CapsnetError(f"unknown query parameter {name!r}: {advice}")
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
