"""Random changes to a batch of images [B, C, H, W] in [0, 1], made on the batch's device."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from capsnet.model.options import Augmentation


def augment(images: Tensor, kind: Augmentation) -> Tensor:
    if kind == "none":
        return images
    if kind == "digit":
        images = _warp(images, degrees=13, scale=0.12, shear=0.2, shift=0.07, elastic=0.03)
        return _wear(_vary_strokes(images))
    if kind == "shift":
        return _shift(images, 0.07)
    if kind == "mirror":
        return _shift(_mirror(images), 0.04)
    if kind == "zoom":
        return _vary_light(_warp(images, degrees=0, scale=0.08, shear=0, shift=0.06, elastic=0))
    if kind == "light":
        return _vary_light(images)
    if kind == "colour":
        return _vary_light(_vary_camera(images))
    if kind == "photo":
        images = _mirror(images)
    return _vary_light(_warp(images, degrees=10, scale=0.15, shear=0.05, shift=0.1, elastic=0))


def turn(images: Tensor, turns: Tensor, zoom: float) -> Tensor:
    """Clockwise by `turns` [B] of a full turn, with a small shift, and a zoom of up to that share.

    Only the inscribed disc turns so. What lies outside it turns by an angle of its own, so that neither the corners
    nor a border can tell the disc's angle.
    """
    size = _uniform(images, -zoom, zoom).exp()
    x, y = (axis * size + _uniform(images, -0.08, 0.08) for axis in pixel_centres(images))
    angle = math.tau * torch.where(torch.hypot(x, y) < 1, turns.view(-1, 1, 1, 1), _uniform(images, 0, 1))
    x, y = angle.cos() * x + angle.sin() * y, angle.cos() * y - angle.sin() * x
    return _sample(images, x, y, "bicubic").clamp(0, 1)


def spoil(images: Tensor, off_centre: bool) -> Tensor:
    """Each is torn apart, or with `off_centre` perhaps moved by 38 to 65% of its side, and so has no class."""
    places = F.interpolate(torch.rand(len(images), 2, 5, 5, device=images.device), images.shape[2:], mode="bilinear")
    torn = _sample(images, 2 * places[:, :1] - 1, 2 * places[:, 1:] - 1, "bilinear")
    return torch.where(_chance(images, 0.7 * off_centre), _moved(images, _uniform(images, 0.38, 0.65)), torn)


def obscure(images: Tensor) -> Tensor:
    """Some lie up to a quarter off centre, some have a spot or a ring of glare, and some a patch over them."""
    x, y = pixel_centres(images)

    def oval(reach: float, smallest: float, largest: float, stretch: float) -> Tensor:
        """Each pixel's distance from its middle, which is 1 on its edge."""
        dx, dy = x - _uniform(images, -reach, reach), y - _uniform(images, -reach, reach)
        angle, oblong = _uniform(images, 0, math.pi), _uniform(images, 1, stretch)
        along, across = angle.cos() * dx + angle.sin() * dy, angle.cos() * dy - angle.sin() * dx
        return torch.hypot(along / oblong, across * oblong) / _uniform(images, smallest, largest)

    # A patch in the colour of the picture's middle may look like a part of the thing, such as a needle's other end.
    own = _sample(images, _uniform(images, -0.3, 0.3), _uniform(images, -0.3, 0.3), "nearest")
    colour = torch.where(_chance(images, 0.6), own, torch.rand_like(own))
    images = images.lerp(colour, _chance(images, 0.12) * (6 - 6 * oval(0.6, 0.12, 0.4, 1.8)).clamp(0, 1))
    spot = ((1.3 - oval(0.65, 0.15, 0.55, 1.4)) * _uniform(images, 0.7, 3)).clamp(0, 1)
    ring = (2 - (oval(0.5, 0.35, 0.8, 1.1) - 1).abs() * _uniform(images, 6, 16)).clamp(0, 1)
    glare = _chance(images, 0.22) * torch.where(_chance(images, 0.2), ring, spot) * _uniform(images, 0.6, 1.4)
    images = images.lerp(torch.ones_like(own), glare.clamp_max(1))
    return _moved(images, _chance(images, 0.15) * _uniform(images, 0.05, 0.28))


def _moved(images: Tensor, share: Tensor) -> Tensor:
    """In any direction, by that share of the side."""
    (x, y), angle = pixel_centres(images), _uniform(images, 0, math.tau)
    return _sample(images, x + 2 * share * angle.cos(), y + 2 * share * angle.sin(), "nearest")


def restyle(images: Tensor) -> Tensor:
    """The same light characters on black, with another slant, width and stroke thickness."""
    x, y = pixel_centres(images)
    x = (x + _uniform(images, -0.4, 0.4) * y) * _uniform(images, -0.35, 0.35).exp()
    blurred = _blur(_sample(images, x, y, "bilinear"))
    blurred = blurred / blurred.amax(dim=(1, 2, 3), keepdim=True).clamp_min(0.1)
    edge = _uniform(images, 0.12, 0.75)
    return (0.5 + (blurred - edge) / (2 * edge).clamp_max(0.5)).clamp(0, 1)


def _uniform(images: Tensor, low: float, high: float) -> Tensor:
    """One number per image, as [B, 1, 1, 1]."""
    return torch.empty(len(images), 1, 1, 1, device=images.device).uniform_(low, high)


def _chance(images: Tensor, probability: float) -> Tensor:
    return _uniform(images, 0, 1) < probability


def pixel_centres(images: Tensor) -> tuple[Tensor, Tensor]:
    """The x [W] and y [H, 1] of the pixels' centres, from -1 to 1."""
    side = images.shape[-1]
    x = (torch.arange(side, device=images.device) * 2 + 1) / side - 1
    return x, x[:, None]


def _mirror(images: Tensor) -> Tensor:
    return torch.where(_chance(images, 0.5), images.flip(3), images)


def _sample(images: Tensor, x: Tensor, y: Tensor, mode: str) -> Tensor:
    grid = torch.stack(torch.broadcast_tensors(x, y), dim=-1).squeeze(1)
    return F.grid_sample(images, grid, mode, padding_mode="border", align_corners=False)


def _shift(images: Tensor, share: float) -> Tensor:
    """By whole pixels, which keeps fine texture."""
    side = images.shape[-1]
    most = max(1, round(side * share)) + 0.5
    x, y = (axis + _uniform(images, -most, most) * 2 / side for axis in pixel_centres(images))
    return _sample(images, x, y, "nearest")


def _warp(images: Tensor, degrees: float, scale: float, shear: float, shift: float, elastic: float) -> Tensor:
    # Each image has its own strength, so that nearly unchanged ones stay common.
    strength = _uniform(images, 0.2, 1.2)

    def within(limit: float) -> Tensor:
        return _uniform(images, -limit, limit) * strength

    x, y = pixel_centres(images)
    angle, zoom, aspect = within(math.radians(degrees)), within(scale), within(scale)
    x, y = (x + within(shear) * y) * (zoom + aspect).exp(), y * zoom.exp()
    x, y = angle.cos() * x - angle.sin() * y, angle.sin() * x + angle.cos() * y
    if elastic:
        coarse = torch.randn(len(images), 2, 6, 6, device=images.device) * elastic * strength
        dx, dy = F.interpolate(coarse, images.shape[2:], mode="bilinear").chunk(2, dim=1)
        x, y = x + dx, y + dy
    return _sample(images, x + within(2 * shift), y + within(2 * shift), "bilinear")


def _blur(images: Tensor) -> Tensor:
    padded = F.pad(images, (1, 1, 1, 1))
    rows = (padded[..., :-2] + 2 * padded[..., 1:-1] + padded[..., 2:]) / 4
    return (rows[..., :-2, :] + 2 * rows[..., 1:-1, :] + rows[..., 2:, :]) / 4


def _vary_strokes(images: Tensor) -> Tensor:
    """Thicker, thinner, sharper or softer: a blur, cut at another level."""
    smooth = images.lerp(_blur(images), _uniform(images, 0, 1))
    peak = smooth.amax(dim=(1, 2, 3), keepdim=True).clamp_min(0.1)
    low = _uniform(images, -0.3, 0.35).relu()
    return ((smooth / peak - low) / (_uniform(images, 0.55, 1.05) - low)).clamp(0, 1)


def _wear(images: Tensor) -> Tensor:
    """Uneven ink, a break across the strokes, and what is left of a rule or a box's edge."""
    x, y = pixel_centres(images)

    def line(angle: Tensor, distance: Tensor, width: Tensor) -> Tensor:
        return (1 - (angle.cos() * x + angle.sin() * y - distance).abs() / width).relu()

    pressure = F.interpolate(torch.rand(len(images), 1, 5, 5, device=images.device), x.numel(), mode="bilinear")
    images = images * (1 - _chance(images, 0.2) * 0.7 * pressure**2)
    gap = line(_uniform(images, 0, math.pi), _uniform(images, -0.5, 0.5), _uniform(images, 0.05, 0.12))
    images = images * (1 - _chance(images, 0.08) * gap)
    upright = _uniform(images, 0, 4).floor() * math.pi / 2 + _uniform(images, -0.06, 0.06)
    rule = line(upright, _uniform(images, 0.2, 0.9), _uniform(images, 0.04, 0.09))
    rule = rule * (x.abs().maximum(y.abs()) < _uniform(images, 0.7, 1))
    return images.maximum(_chance(images, 0.05) * rule * _uniform(images, 0.2, 0.8))


def _vary_light(images: Tensor) -> Tensor:
    grey = images.mean(dim=1, keepdim=True)
    images = grey.lerp(images, _uniform(images, 0.7, 1.3))
    mean = grey.mean(dim=(2, 3), keepdim=True)
    return (mean.lerp(images, _uniform(images, 0.75, 1.25)) * _uniform(images, 0.8, 1.2)).clamp(0, 1)


def _vary_camera(images: Tensor) -> Tensor:
    """Other colours, another white balance and gamma, uneven light, blur and noise."""
    count, channels, side, _ = images.shape
    mixing = (2 * torch.randn(count, channels, channels, device=images.device)).softmax(dim=2)
    images = torch.where(_chance(images, 0.4), torch.einsum("bij,bjhw->bihw", mixing, images), images)
    gains = 1 + 0.1 * torch.randn(count, channels, 1, 1, device=images.device)
    shade = 1 + 0.1 * F.interpolate(torch.randn(count, 1, 3, 3, device=images.device), side, mode="bilinear")
    images = images.clamp_min(1e-4) ** _uniform(images, -0.4, 0.4).exp() * gains * shade
    blurred = F.avg_pool2d(images, 3, stride=1, padding=1, count_include_pad=False)
    images = images.lerp(blurred, _uniform(images, -0.7, 0.7))  # below 0, this sharpens
    return (images + torch.randn_like(images) * _uniform(images, -0.03, 0.03).relu()).clamp(0, 1)
