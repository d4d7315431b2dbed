"""What `capsnet evaluate` and `capsnet calibrate` print."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from capsnet.model.checkpoint.card import Card
from capsnet.model.evaluation.confidence import ENOUGH_IMAGES, Coverage, error_range

_TRUSTED = 2  # a threshold is trusted if the true error is unlikely to pass this many times the wanted one


@dataclass(frozen=True, kw_only=True)
class Report:
    """Each kind adds its own figures. `--json` prints the fields."""

    model: str
    images: int
    statuses: dict[str, int]
    skipped: int = 0
    left_out: dict[str, int] = field(default_factory=dict)  # how many were skipped, for each reason

    def lines(self) -> Iterator[str]:
        raise NotImplementedError


@dataclass(frozen=True)
class Tally:
    """Of the answers that are `ok`."""

    answers: int
    wrong: int


@dataclass(frozen=True)
class Tightened:
    card: Card
    count: int  # of all the answers
    before: Tally
    after: Tally
    left_out: dict[str, int]
    unit: str = "images"  # what gets an answer
    notes: tuple[str, ...] = ()

    def lines(self, max_error: float) -> Iterator[str]:
        yield from count_lines("left out", self.left_out)
        yield from self.notes
        for name, tally in (("before", self.before), ("after", self.after)):
            yield (
                f"{name:7} {tally.answers} of {self.count} {self.unit} are ok ({tally.answers / self.count:.1%}), "
                f"and {tally.wrong} of those are wrong ({tally.wrong / tally.answers:.2%})"
            )
        _, most = error_range(self.after.wrong, self.after.answers)
        yield f"On other images like these, up to {most:.1%} of the ok answers may be wrong."
        if most > _TRUSTED * max_error:
            yield f"These are too few images to trust a threshold for an error of {100 * max_error:g}%: label more."


def count_lines(name: str, counts: dict[str, int]) -> Iterator[str]:
    if counts:
        yield f"{name:19}" + ", ".join(f"{count} {what}" for what, count in counts.items())


def error_lines(error: float, images: int) -> Iterator[str]:
    wrong = round(error * images)
    least, most = error_range(wrong, images)
    doubt = ": these are too few images to trust the figures" if images < ENOUGH_IMAGES else ""
    yield f"error              {error:.2%} ({wrong} wrong)"
    yield f"true error         likely from {least:.2%} to {most:.2%}{doubt}"


def coverage_lines(rows: list[Coverage]) -> Iterator[str]:
    if rows:
        yield "\nconfidence  answered    error"
    for row in rows:
        yield f"   >= {row.confidence:.2f}  {row.answered:8.2%} {percent(row.error):>8}"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"
