"""What is read from the pages of a form."""

from dataclasses import dataclass
from typing import Literal

from capsnet.model.kinds.reader.results import Reading
from capsnet.model.results import Failure, documented


@documented
@dataclass(frozen=True, eq=False, kw_only=True)
class FieldReading(Reading):
    """The number in one field of a page."""

    corners: list[list[float]]
    """[4][2]: x and y of the field's top left, top right, bottom right and bottom left, in the page's own pixels."""


@documented
@dataclass(frozen=True, eq=False, kw_only=True)
class PageReading:
    """A page that matched the form."""

    page: int
    """From 1."""
    status: Literal["ok", "uncertain"]
    """`uncertain` if any field is."""
    fields: dict[str, FieldReading]


@dataclass(frozen=True, kw_only=True)
class FailedPage(Failure):
    """A page that could not be decoded, or does not match the form."""

    page: int


PageResult = PageReading | FailedPage


@documented
@dataclass(frozen=True, eq=False, kw_only=True)
class FormReading:
    """Every page of a document."""

    model: str
    model_version: str
    """The start of the weights' SHA-256."""
    pages: list[PageResult]
