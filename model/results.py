"""What every kind's results are made of. They are what `Predictor` returns, and the service's reply schemas."""

import dataclasses
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import ConfigDict, PlainValidator, WithJsonSchema, with_config

from capsnet.model.arrays import Floats, Pixels
from capsnet.model.errors import CapsnetError
from capsnet.model.images.png import from_data_url, to_data_url

Status = Literal["ok", "uncertain", "blank"]


def _nested(axes: int) -> dict[str, Any]:
    return {"type": "array", "items": _nested(axes - 1)} if axes else {"type": "number"}


_floats = PlainValidator(lambda value: np.asarray(value, np.float32))
Floats1 = Annotated[Floats, _floats, WithJsonSchema(_nested(1))]
Floats2 = Annotated[Floats, _floats, WithJsonSchema(_nested(2))]
Floats3 = Annotated[Floats, _floats, WithJsonSchema(_nested(3))]
Floats4 = Annotated[Floats, _floats, WithJsonSchema(_nested(4))]
_integers = WithJsonSchema({"type": "array", "items": {"type": "integer"}})  # many tools misread `prefixItems`
Grid = Annotated[tuple[int, int, int], _integers]
Bounds = Annotated[tuple[int, int, int, int], _integers]
Png = Annotated[Pixels, PlainValidator(from_data_url), WithJsonSchema({"type": "string"})]


def _require_all_that_is_sent(schema: dict[str, Any]) -> None:
    """A reply leaves out only the fields that default to null. The others have defaults for Python's sake."""
    schema["required"] = [name for name, field in schema["properties"].items() if field.get("default", ...) is not None]


documented = with_config(
    ConfigDict(use_attribute_docstrings=True, protected_namespaces=(), json_schema_extra=_require_all_that_is_sent)
)


@documented
@dataclass(frozen=True, kw_only=True)
class Failure:
    """In place of the result for one unreadable image of many."""

    status: Literal["error"] = "error"
    code: str
    detail: str

    @classmethod
    def of(cls, error: CapsnetError) -> Self:
        return cls(code=error.code, detail=str(error))


def fields(result: Any) -> dict[str, Any]:
    """A result as its reply has it. Pictures become data URLs, and results within it dictionaries."""
    optional = _on_request(result.__class__)
    return {name: _sent(value) for name, value in vars(result).items() if value is not None or name not in optional}


@cache
def _on_request(result: Any) -> set[str]:
    return {field.name for field in dataclasses.fields(result) if field.default is None}


def _sent(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return to_data_url(value) if value.dtype == np.uint8 else value
    if isinstance(value, list):
        return [*map(_sent, value)]
    if isinstance(value, dict):
        return {name: _sent(item) for name, item in value.items()}
    return fields(value) if hasattr(value, "__dataclass_fields__") else value
