"""Teach dimensions of every class's pose to hold the values of attributes. Axes: B images, M attributes."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from capsnet.model.checkpoint.attributes import Attribute
from capsnet.model.kinds.classifier.training.augmentation import restyle, turn
from capsnet.model.kinds.classifier.training.strokes import measure

_LARGEST = 0.6  # component of a pose of length 1: several must fit, and leave room for the rest
# The weights of the distance from the wanted components, and of its square. The square leaves a pair short where the
# angle is in doubt. The plain distance keeps pulling when the error is small, and heeds a wrong label less.
_FOR_MEASURES, _FOR_STROKES = (1.0, 1.0), (0.0, 2.5)
# The weight of how far a pair points the wrong way. It halves a pair that may be half a turn off one time in seven.
_BACKWARDS = 6.0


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
