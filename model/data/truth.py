"""Whose word a label is: a person's, or that of the model which filled in the table."""

import logging
from collections.abc import Iterable, Sequence

from capsnet.model.data.samples import Sample
from capsnet.model.data.spreadsheet import Column, Row

log = logging.getLogger(__name__)

STATUS = Column("status", required=False, may_be_empty=True)  # as `predict --csv` and `read --csv` print it
HOW_TO_CHECK = (
    "Compare each answer with its image, correct it, and write 'checked' as its status. "
    "If you have checked them all, delete the status columns"
)
_ANSWERED = ("ok", "uncertain", "blank")


def is_checked(status: str, label: str) -> bool:
    """No model gives a label to a blank, so a person typed that one."""
    return status.lower() not in _ANSWERED or (status.lower() == "blank" and bool(label))


def has_models_labels(rows: Sequence[Row]) -> bool:
    """Whether the column `status` is a model's, and is about the labels."""
    others, statuses = rows[0].unread, {row.cells.get("status", "").lower() for row in rows}
    if "answer" in others and "error" not in others:  # a table of mistakes has the truth beside the model's answer
        return False
    return "confidence" in others or statuses <= {*_ANSWERED, "error", "checked", ""}


def warn_of_unchecked(split: str, samples: Iterable[Sample]) -> None:
    """Training takes a model's answers as labels, so some of them may be held out too."""
    checked = [sample.checked for sample in samples]
    if unchecked := checked.count(False):
        log.warning(
            "%d of the %d %s labels are a model's answers that are not marked as checked, so the %s error may be too "
            "low. `capsnet evaluate` measures on checked labels alone",
            *(unchecked, len(checked), split, split),
        )
