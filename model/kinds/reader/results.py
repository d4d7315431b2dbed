"""What is read from an image, or from the pages of a form."""

from dataclasses import dataclass
from typing import Literal

from capsnet.model.results import Bounds, Failure, Floats1, Floats3, Grid, Status, documented

Reason = Literal[
    "unclear", "faint", "does_not_fit", "several_numbers", "ambiguous_separator", "outside_box", "no_reference"
]


@documented
@dataclass(frozen=True, eq=False, kw_only=True)
class Character:
    """One character of a number, and the capsule that read it."""

    character: str
    probability: float
    """The capsule's length."""
    box: Bounds
    """Left, top, right and bottom in the upright upload."""
    pose: Floats1
    """[16]"""
    couplings: Floats3 | None = None
    """[T][I][J]: how the inputs around this character were routed, only if asked for."""


@documented
@dataclass(frozen=True, eq=False, kw_only=True)
class Reading:
    """The number in an image."""

    model: str
    model_version: str
    """The start of the weights' SHA-256."""
    status: Status
    reason: Reason | None
    """Why the status is `uncertain`."""
    text: str
    """The best guess: digits, a leading `-`, and `.` for a point or a comma. Empty for a blank."""
    confidence: float | None
    """The chance that all of `text` is right, calibrated on validation data. Null for a blank."""
    characters: list[Character]
    input_grid: Grid | None = None
    """Rows, columns and types of the inputs that route to one character. Only with the couplings."""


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
