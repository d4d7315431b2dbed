"""Teach dimensions of every class's pose to hold attributes: those of `--measure` and `--turn`, or of `--attributes`.

`start` is the card of the `--init` checkpoint. Axes: B images, M attributes.
"""

import math
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from capsnet.model.arrays import Floats
from capsnet.model.checkpoint.attributes import Attribute
from capsnet.model.data.dataset import Catalogue
from capsnet.model.data.samples import Sample
from capsnet.model.data.spreadsheet import heading_word
from capsnet.model.errors import CapsnetError
from capsnet.model.kinds.classifier.card import ClassifierCard
from capsnet.model.kinds.classifier.training.augmentation import pixel_centres, restyle, turn
from capsnet.model.recipe import Recipe

ANGLE = "angle"  # what `--turn` measures if no column wraps
_MOST_DIMENSIONS = 12  # of the 16: the rest tell the decoder what else there is to draw
_TAKEN = ("path", "label", "split", "status", "confidence", "error")  # columns of `predict --csv`, or of any data
# The length of one measure's part of a pose of length 1, and of all those parts together.
_RADIUS, _TOTAL_RADIUS = 0.6, 0.85
# A plain value that lies this many times the spread of the usual ones from their middle would leave them no room.
_STRAY = 50

_LARGEST = 0.6  # component of a pose of length 1: several must fit, and leave room for the rest
# The weights of the distance from the wanted components, and of its square. The square leaves a pair short where the
# angle is in doubt. The plain distance keeps pulling when the error is small, and heeds a wrong label less.
_FOR_MEASURES, _FOR_STROKES = (1.0, 1.0), (0.0, 2.5)
# The weight of how far a pair points the wrong way. It halves a pair that may be half a turn off one time in seven.
_BACKWARDS = 6.0

_TAIL = 0.01  # the share of the ink on each side that a width leaves out
# Twice a stroke's area over its outline understates its thickness, since the outline includes its ends. With this
# factor it agrees with twice the mean distance from the skeleton to the edge, on MNIST's training images.
_ENDS = 1.04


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


def turned(attributes: tuple[Attribute, ...], images: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """Each image at a random angle, and its `values` [B, M] there. Another measure may be a size, and forbids zoom."""
    if not any(a.turning for a in attributes):
        return images, values
    turns = torch.rand(len(images), device=images.device)
    rates = [(a.period or 0) * {"clockwise": 1, "anticlockwise": -1, None: 0}[a.turning] for a in attributes]
    values = torch.stack([column + rate * turns for column, rate in zip(values.unbind(1), rates, strict=True)], dim=1)
    return turn(images, turns, zoom=0.15 if len(attributes) == 1 else 0), values


class AttributeLoss(nn.Module):
    """The training signal for `attributes`, whose dimensions are the first of a pose, in order.

    Those of `stroke_attributes` have no margins, and their values are measured in each image as it is shown.
    """

    def __init__(self, attributes: tuple[Attribute, ...]) -> None:
        super().__init__()
        self.attributes, self.of_strokes = attributes, not attributes[0].margins

    def forward(self, poses: Tensor, images: Tensor, values: Tensor | None, shown: Tensor) -> Tensor:
        """The loss [..., B] of `poses` [..., B, 16]. Unknown `values` [B, M] are NaN. `shown` images have a class."""
        directions, loss = F.normalize(poses, dim=-1, eps=1e-2), poses.new_zeros(poses.shape[:-1])
        plain, squared = _FOR_STROKES if self.of_strokes else _FOR_MEASURES
        for a, wanted in zip(self.attributes, self._components(images, values), strict=True):
            found, counts = directions[..., a.dimension : a.dimension + wanted.shape[1]], shown & ~wanted[:, 0].isnan()
            if a.period:  # an image of no class has no angle, so its pair should vanish
                wanted, counts = wanted * shown[:, None], counts | ~shown
            distance = torch.linalg.vector_norm(found - wanted.nan_to_num(), dim=-1)
            backwards = (-a.scale * (found * wanted.nan_to_num()).sum(dim=-1)).relu() if a.period else 0
            loss = loss + counts * (plain * distance + squared * distance.square() + _BACKWARDS * backwards)
        return loss

    def varied(self, poses: Tensor, images: Tensor, values: Tensor | None) -> tuple[Tensor, Tensor]:
        """For the decoder: the first half of the images in another style or at another angle, with poses to match.

        Only the named dimensions change. The others could tell the old values, so this teaches the decoder to follow
        the named ones.
        """
        half = len(images) // 2
        changed, values = (
            (restyle(images[:half]), None) if values is None else turned(self.attributes, images[:half], values[:half])
        )
        named = torch.cat(self._components(changed, values), dim=1)
        moved = torch.linalg.vector_norm(poses[:half].detach(), dim=1, keepdim=True) * named.nan_to_num()
        moved = torch.where(named.isnan(), poses[:half, : named.shape[1]], moved)
        moved = torch.cat([moved, poses[:half, named.shape[1] :]], dim=1)
        return torch.cat([moved, poses[half:]]), torch.cat([changed, images[half:]])

    def _components(self, images: Tensor, values: Tensor | None) -> list[Tensor]:
        """For each attribute, the [B, 1] or [B, 2] that a pose of length 1 should hold."""
        with torch.autocast(images.device.type, enabled=False):
            columns = (measure(images) if values is None else values).split(1, dim=1)
        return [
            torch.cat([(math.tau / a.period * column).cos(), (math.tau / a.period * column).sin()], dim=1).float()
            / a.scale
            if a.period
            else ((column - a.offset) / a.scale).float().clamp(-_LARGEST, _LARGEST)
            for a, column in zip(self.attributes, columns, strict=True)
        ]


def stroke_attributes(size: int) -> tuple[Attribute, ...]:
    """For images of this side. A typical digit's components are 0, and one standard deviation is about 0.12."""
    return (
        Attribute("slant", 0, "degrees", scale=130, offset=8),
        Attribute("thickness", 1, "pixels", scale=size / 4.5, offset=size / 10),
        Attribute("width", 2, "pixels", scale=size, offset=size / 2),
    )


def measure(images: Tensor) -> Tensor:
    """Slant, thickness and width [B, 3] of light characters on black [B, C, H, W]."""
    ink = images.mean(dim=1, keepdim=True) + 1e-6
    x, y = pixel_centres(ink)
    weights = ink / ink.sum(dim=(2, 3), keepdim=True)

    def mean(values: Tensor) -> Tensor:
        return (weights * values).sum(dim=(2, 3), keepdim=True)

    centre, height = mean(x), y - mean(y)
    shear = mean(x * height) / (mean(height.square()) + 1e-4)
    grid = torch.stack(torch.broadcast_tensors(centre + x + shear * height, y), dim=-1).squeeze(1)
    columns = F.grid_sample(weights, grid, align_corners=False).sum(dim=(1, 2)) + 1e-9  # [B, W], once upright
    before = columns.cumsum(dim=1) - columns
    left, right = (
        ((share * columns.sum(dim=1, keepdim=True) - before) / columns).clamp(0, 1).sum(dim=1)
        for share in (_TAIL, 1 - _TAIL)
    )
    return torch.stack([-shear.flatten().atan().rad2deg(), _thickness(ink), right - left], dim=1)


def _thickness(ink: Tensor) -> Tensor:
    fine = F.interpolate(ink / ink.amax(dim=(2, 3), keepdim=True), scale_factor=2, mode="bilinear")
    shape = (3 * fine - 1).clamp(0, 1)  # what is over half as light as the lightest, with a soft edge
    rising, falling = shape[..., 1:, :-1] - shape[..., :-1, 1:], shape[..., 1:, 1:] - shape[..., :-1, :-1]
    outline = torch.hypot(rising, falling).sum(dim=(1, 2, 3)) / 2**0.5
    return _ENDS * shape.sum(dim=(1, 2, 3)) / outline.clamp_min(1)  # twice the ratio, in pixels twice as large
