"""Whose word a label is: a person's, or that of the model which filled in the table."""

import logging
from collections.abc import Sequence

from capsnet.model.data.samples import Sample, Split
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


def counted(split: Split, samples: Sequence[Sample], copies: Sequence[bool]) -> list[bool]:
    """Which of a run's held-out images measure it: those that have a person's label, and copy no training image.

    A run cannot do without validation images, so all of those count if none would.
    """
    counts = [sample.checked and not copy for sample, copy in zip(samples, copies, strict=True)]
    if all(counts):
        return counts
    faults = {
        "are copies of training images": sum(copies),
        "have a model's answer as their label, not marked as checked": counts.count(False) - sum(copies),
    }
    found = f"of the {len(samples)} {split} images, " + " and ".join(f"{n} {fault}" for fault, n in faults.items() if n)
    if split == "validation" and not any(counts):
        log.warning("%s. That leaves none to measure on, so the validation error may be far too low", found)
        return [True] * len(samples)
    log.warning("%s. They are left out of the %s error", found, split)
    return counts
