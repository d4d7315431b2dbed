"""The attributes of `--attributes`: a character's slant, stroke thickness and width, measured in its image."""

import torch
import torch.nn.functional as F
from torch import Tensor

from capsnet.model.checkpoint.attributes import Attribute
from capsnet.model.kinds.classifier.training.augmentation import pixel_centres

_TAIL = 0.01  # the share of the ink on each side that a width leaves out
# Twice a stroke's area over its outline understates its thickness, since the outline includes its ends. With this
# factor it agrees with twice the mean distance from the skeleton to the edge, on MNIST's training images.
_ENDS = 1.04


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
