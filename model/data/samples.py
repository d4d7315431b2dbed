"""A labelled image, not yet decoded."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Literal

from capsnet.model.arrays import Pixels

Split = Literal["train", "validation", "test"]

ONLY_CLASS = "object"  # the label of images that are only to be measured
UNLABELLED, UNREADABLE = "with no label", "unreadable"  # reasons to be left out

_SPLIT_WORDS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_SPLIT_NAME = re.compile(rf"(?:seg)?({'|'.join(_SPLIT_WORDS)})(?:set|data|dataset|images|imgs|split)?")


@dataclass(frozen=True, slots=True)
class Sample:
    has_places: ClassVar[bool] = False  # its label says where things are, which a run's splits.csv does not hold

    source: Path | Pixels
    label: str  # empty for an image of no class
    split: Split
    more_labels: tuple[str, ...] = ()
    parts: tuple[Pixels, ...] = ()  # a separate picture for each label, if the data has them
    # Of the measures that its source has a column for. None is an empty cell.
    values: Mapping[str, float | None] = field(default_factory=dict, hash=False)
    index: int | None = None  # its place in a file of many images, from 0
    checked: bool = field(default=True, compare=False)  # False if the label is a model's answer that nobody confirmed
    left_out: str = ""  # why it cannot be used, in words that follow a count. It is listed only to be counted

    @classmethod
    def of(cls, source: Path | Pixels, labels: Sequence[str], split: Split) -> "Sample":
        return cls(source, labels[0] if labels else "", split, tuple(labels[1:]))

    @property
    def labels(self) -> tuple[str, ...]:
        return (self.label, *self.more_labels) if self.label else ()

    @property
    def path(self) -> str:
        """Empty for an image that has no file of its own."""
        return str(self.source) if isinstance(self.source, Path) else ""


def split_named(name: str) -> Split | None:
    """For a folder, a file or a cell, such as "val", "Training Set" or "test_images"."""
    match = _SPLIT_NAME.fullmatch(re.sub(r"[\s_-]", "", name.lower()))
    return _SPLIT_WORDS[match[1]] if match else None


def usable(samples: Iterable[Sample]) -> list[Sample]:
    return [sample for sample in samples if not sample.left_out]


def in_split(samples: list[Sample], split: Split) -> list[Sample]:
    """Samples that their own source holds out stay held out."""
    return [replace(sample, split=split) if sample.split == "train" else sample for sample in samples]


def as_one(labels: Iterable[str]) -> str:
    """Several labels as one text, which is the same in whatever order they come."""
    return ", ".join(in_natural_order(labels))


def clean_label(name: str) -> str:
    """macOS spells accents in file names as separate characters, and other systems do not."""
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode().strip())


def in_natural_order(labels: Iterable[str]) -> tuple[str, ...]:
    """With "2" before "10"."""
    return tuple(sorted(set(labels), key=lambda name: (re.sub(r"\d+", lambda n: n[0].zfill(20), name), name)))
