"""The attributes that `--measure` and `--turn` ask for. `start` is the card of the `--init` checkpoint."""

import math
from dataclasses import replace

import numpy as np

from capsnet.model.arrays import Floats
from capsnet.model.checkpoint.attributes import Attribute
from capsnet.model.data.dataset import Catalogue
from capsnet.model.data.samples import Sample
from capsnet.model.data.spreadsheet import heading_word
from capsnet.model.errors import CapsnetError
from capsnet.model.kinds.classifier.card import ClassifierCard
from capsnet.model.recipe import Recipe

ANGLE = "angle"  # what `--turn` measures if no column wraps
_MOST_DIMENSIONS = 12  # of the 16: the rest tell the decoder what else there is to draw
_TAKEN = ("path", "label", "split", "status", "confidence", "error")  # columns of `predict --csv`, or of any data
# The length of one measure's part of a pose of length 1, and of all those parts together.
_RADIUS, _TOTAL_RADIUS = 0.6, 0.85
# A plain value that lies this many times the spread of the usual ones from their middle would leave them no room.
_STRAY = 50


def choose_measures(recipe: Recipe, start: ClassifierCard | None) -> tuple[Attribute, ...]:
    """Their scales are still to be fitted. Unless the recipe names any, they are those of `start`."""
    if recipe.anticlockwise and not recipe.turn:
        raise CapsnetError("--anticlockwise needs --turn")
    measures = [_parsed(text) for text in recipe.measure] or [*(start.measures if start else ())]
    wrapping = [a.name for a in measures if a.period]
    if recipe.turn and len(wrapping) > 1:
        raise CapsnetError(f"--turn turns one measure that wraps, but {wrapping[0]!r} and {wrapping[1]!r} both do")
    if recipe.turn:
        measures += [] if wrapping else [Attribute(ANGLE, 0, "degrees", 1, 0, period=360)]
        measures = [
            replace(a, turning="anticlockwise" if recipe.anticlockwise else "clockwise") if a.period else a
            for a in measures
        ]
    if len({heading_word(a.name) for a in measures}) < len(measures):
        raise CapsnetError(f"a measure is named twice. With --turn, a column of angles is `--measure {ANGLE}:360`")
    starts = np.cumsum([0, *(2 if a.period else 1 for a in measures)]).tolist()
    if starts[-1] > _MOST_DIMENSIONS:
        raise CapsnetError(f"these measures take {starts[-1]} dimensions of a pose, and the most is {_MOST_DIMENSIONS}")
    return tuple(
        replace(a, dimension=dimension, validation_error=None, test_error=None)
        for a, dimension in zip(measures, starts, strict=False)
    )


def _parsed(text: str) -> Attribute:
    name, colon, period = (part.strip() for part in (text.rpartition(":") if ":" in text else (text, "", "")))
    if heading_word(name) in ("", *_TAKEN):
        raise CapsnetError(f"--measure {text!r} needs the name of a numeric column, other than {', '.join(_TAKEN)}")
    try:
        number = float(period.replace(",", ".")) if colon else None
    except ValueError:
        number = math.nan
    if number is not None and not 0 < number < math.inf:
        raise CapsnetError(f"--measure {text!r}: after the colon comes the period, a positive number such as 360")
    return Attribute(name, 0, "degrees" if number == 360 else "", 1, 0, number)


def true_values(measures: tuple[Attribute, ...], data: Catalogue, recipe: Recipe) -> Floats:
    """[N, M], and NaN where a value is not known. Images whose source has no column for `ANGLE` are upright."""
    values = np.full((len(data.targets), len(measures)), np.nan)
    for m, a in enumerate(measures):
        upright = a.name == ANGLE and a.turning and not any(_parsed(text).period for text in recipe.measure)
        values[: len(data.samples), m] = [sample.values.get(a.name, 0 if upright else None) for sample in data.samples]
        for split, rows in (("training", data.train), ("validation", data.validation)):
            if np.isnan(values[rows, m]).all():
                raise CapsnetError(f"no {split} image has a value of {a.name!r}: the data needs a CSV with that column")
        if not a.period:
            _check_no_stray(a.name, values[: len(data.samples), m], data.samples)
    return values


def _check_no_stray(name: str, values: Floats, samples: list[Sample]) -> None:
    distinct = np.unique(values[~np.isnan(values)])
    tail = len(distinct) // 10 + 1
    if len(usual := distinct[tail:-tail]) > 2:
        row = int(np.nanargmax(distances := np.abs(values - np.median(usual))))
        if distances[row] > _STRAY * (usual[-1] - usual[0]):
            raise CapsnetError(
                f"{name!r} is {values[row]:g} for {samples[row].path or f'image {row}'}, and most values are from "
                f"{usual[0]:g} to {usual[-1]:g}: correct it, or empty the cell. If it is right, measure its logarithm"
            )


def with_scales(measures: tuple[Attribute, ...], values: Floats, start: ClassifierCard | None) -> tuple[Attribute, ...]:
    """To fit the training images' `values` [N, M]. Each margin is still the widest: half of all values, or all."""
    radius, scaled = min(_RADIUS, _TOTAL_RADIUS / math.sqrt(max(len(measures), 1))), []
    earlier = {(a.name, a.dimension, a.period): a for a in (start.measures if start else ())}
    for a, column in zip(measures, values.T, strict=True):
        low, high = float(np.nanmin(column)), float(np.nanmax(column))
        if a.period:
            scaled.append(replace(a, scale=1 / radius, margins=(a.period / 2,)))
            continue
        if old := earlier.get((a.name, a.dimension, None)):  # its scale changes only to take in new values
            low, high = min(low, old.offset - old.margins[0] / 2), max(high, old.offset + old.margins[0] / 2)
        if low == high:
            raise CapsnetError(f"{a.name!r} is {low:g} in all the training images, so there is nothing to learn")
        scaled.append(replace(a, scale=(high - low) / 2 / radius, offset=(low + high) / 2, margins=(high - low,)))
    return tuple(scaled)
