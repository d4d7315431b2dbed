"""A user's fields as strips, and what the generator draws from."""

import logging
import os
from dataclasses import dataclass
from itertools import compress

import numpy as np
from tqdm import tqdm

from capsnet.model.arrays import Raster
from capsnet.model.data.dataset import hold_out
from capsnet.model.data.listing import list_samples
from capsnet.model.data.samples import Sample, Split
from capsnet.model.data.seen import splits_csv
from capsnet.model.data.truth import counted
from capsnet.model.errors import CapsnetError
from capsnet.model.images.decode import decode, open_image
from capsnet.model.kinds.reader.line import FIELD_SIDE, find_line
from capsnet.model.kinds.reader.training.generated import LabelledStrip
from capsnet.model.training.generated.fonts import Fonts
from capsnet.model.training.generated.sources import Sources

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RealFields:
    train: list[LabelledStrip]
    validation: list[Sample]
    test: list[Sample]
    held_out: int  # for validation, with those that do not count
    table: bytes  # a CSV of every field with its split, which is itself a source of data


def load_fields(samples: list[Sample], height: int) -> RealFields:
    """Without a validation split, the same share of the training fields is held out in every run."""
    splits: dict[Split, list[tuple[Sample, LabelledStrip]]] = {"train": [], "validation": [], "test": []}
    for sample in tqdm(samples, desc="reading", disable=None):
        try:
            splits[sample.split].append((sample, _field(sample, height)))
        except CapsnetError as error:
            log.warning("skipped %s: %s", sample.path or "an image", error)
    if skipped := len(samples) - sum(map(len, splits.values())):
        log.warning("left out %d of the %d fields, which could not be read", skipped, len(samples))
    train = splits["train"]
    if len(train) < (1 if splits["validation"] else 2):
        raise CapsnetError(f"a reader needs a field to train on and one to validate on, and has {len(train)} to train")
    if not splits["validation"]:
        parts = hold_out(np.arange(len(train)), np.zeros(len(train), int), share=0.12, most=2000)
        splits["train"], splits["validation"] = ([train[index] for index in part] for part in parts)
    rows = [(s, (os.path.realpath(s.path), s.label, split)) for split in splits for s, _ in splits[split] if s.path]
    strips = [field for _, field in splits["train"]]
    trained_on = {field.strip.tobytes() for field in strips if field.text}

    def measuring(split: Split) -> list[Sample]:
        held = [sample for sample, _ in splits[split]]
        return list(
            compress(held, counted(split, held, [one.strip.tobytes() in trained_on for _, one in splits[split]]))
        )

    table = splits_csv(("path", "text", "split"), rows)
    return RealFields(strips, measuring("validation"), measuring("test"), len(splits["validation"]), table)


def _field(sample: Sample, height: int) -> LabelledStrip:
    line = find_line(decode(open_image(sample.source, kept_side=FIELD_SIDE)).pixels, height)
    if line is None and sample.label and sample.split == "train":
        raise CapsnetError(f"its text is {sample.label}, but it shows no ink")
    return LabelledStrip(line.cuts[0].strip if line else np.zeros((height, height), np.uint8), sample.label)


def load_sources(fonts: Fonts, archives: list[list[Sample]]) -> Sources:
    """With MNIST's training digits too, if they are in the cache or can be downloaded."""
    try:
        archives = [list_samples("mnist"), *archives]
    except CapsnetError as error:
        log.warning("generating fields without MNIST's digits: %s", error)
    return Sources(fonts, *map(_light_on_black, archives))


def _light_on_black(samples: list[Sample]) -> dict[str, list[Raster]]:
    """The training pictures of each character. Most of a picture is its paper."""
    pictures: dict[str, list[Raster]] = {}
    for sample in samples:
        if sample.split == "train":
            picture = np.asarray(sample.source)
            pictures.setdefault(sample.label, []).append(~picture if picture.mean() > 127 else picture)
    return pictures
