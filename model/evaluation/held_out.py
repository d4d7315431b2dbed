"""The images on which a model can be measured: it was not trained on them, and a person gave their labels."""

import logging
from dataclasses import replace
from pathlib import Path

from capsnet.model.data.samples import Sample, Split, usable
from capsnet.model.data.seen import trained_on
from capsnet.model.data.truth import HOW_TO_CHECK
from capsnet.model.errors import CapsnetError

log = logging.getLogger(__name__)


def held_out(samples: list[Sample], checkpoint: str, *splits: Split, or_trained_on: bool = False) -> list[Sample]:
    """The first of `splits` that has any images, or else all of them. Those that do not count are marked as left out.

    With `or_trained_on`, data that has nothing but training images is taken as it is, unless its labels are places.
    """
    present = {sample.split for sample in usable(samples)}
    split = next(filter(present.__contains__, splits), None)
    chosen = [sample for sample in samples if split in (None, sample.split)]
    labelled, left_out = usable(chosen), [sample for sample in chosen if sample.left_out]
    if not labelled:
        raise CapsnetError("none of the images has a label")

    if unchecked := [replace(sample, left_out="not checked") for sample in labelled if not sample.checked]:
        fault = f"{len(unchecked)} of these {len(labelled)} labels are a model's own answers, which cannot measure it"
        if len(unchecked) == len(labelled):
            raise CapsnetError(f"{fault}. {HOW_TO_CHECK}")
        log.warning("%s, so they are left out. %s", fault, HOW_TO_CHECK)
    checked = [sample for sample in labelled if sample.checked]

    seen = trained_on(checked, Path(checkpoint))
    fault = f"the model was trained on {sum(seen)} of these {len(seen)} images"
    if all(seen):
        if checked[0].has_places:
            raise CapsnetError(f"{fault}: give others")
        if not or_trained_on:
            raise CapsnetError(f"{fault}: give others, or its splits.csv, which lists its validation images")
        log.warning("warning: %s, so this is its training error, and it will do worse on others", fault)
    elif any(seen):
        log.warning("%s, so they are left out", fault)
        checked = [replace(one, left_out="trained on") if was else one for one, was in zip(checked, seen, strict=True)]
    return checked + unchecked + left_out
