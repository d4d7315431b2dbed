"""Pictures of things, which hold no writing."""

import cv2
import numpy as np
from numpy.random import Generator

from capsnet.model.arrays import Floats, Raster
from capsnet.model.training.generated.glyphs import spline

_SIDE = 72


def shape(random: Generator) -> Raster:
    """A filled, textured object on a plain ground, often symmetric."""
    mask = np.zeros((_SIDE, _SIDE), np.uint8)
    for _ in range(random.integers(1, 4)):
        _fill_blob(mask, random.normal(_SIDE / 2, _SIDE / 10, 2), random.uniform(0.15, 0.6, 2) * _SIDE, (1,), random)
    if random.random() < 0.5:
        mask |= mask[:, ::-1]
    for _ in range(random.choice([0, 0, 1, 2, 4])):  # holes and slits
        radii = np.exp(random.uniform(-3.8, -1, 2)) * _SIDE
        _fill_blob(mask, random.normal(_SIDE / 2, _SIDE / 5, 2), radii, (0,), random)
    if mask.any() and random.random() < 0.7:  # long or tall, and filling the picture one way
        x, y, width, height = cv2.boundingRect(mask)
        narrow = int(random.uniform(0.3, 1) * _SIDE)
        size = (narrow, _SIDE) if random.random() < 0.6 else (_SIDE, narrow)
        padding = [((_SIDE - side) // 2, (_SIDE - side + 1) // 2) for side in size[::-1]]
        mask = np.pad(cv2.resize(mask[y : y + height, x : x + width], size), padding)
    surface = random.uniform(40, 230) * (1 + random.uniform(0, 0.45) * _noise(random))
    if random.random() < 0.3:
        surface += random.uniform(10, 60) * _stripes(random)
    if random.random() < 0.3:  # lit at the rim
        surface += random.uniform(20, 120) * (1 - cv2.erode(mask, np.ones((5, 5), np.uint8)))
    return _at_low_resolution(mask * surface, random)


def scene(random: Generator) -> Raster:
    """Overlapping coloured patches under uneven light, which have the statistics of a photograph."""
    canvas = np.empty((_SIDE, _SIDE, 3), np.uint8)
    saturation = random.uniform(0, 45)

    def colour() -> tuple[float, ...]:
        return tuple((random.uniform(10, 245) + random.normal(0, saturation, 3)).clip(0, 255))

    canvas[:] = colour()
    if random.random() < 0.5:
        canvas[random.integers(_SIDE) :] = colour()
    scatter = random.uniform(0.08, 0.4) * _SIDE
    for size in sorted(random.uniform(0.17, 0.65, random.integers(2, 30)) ** 2, reverse=True):
        _fill_blob(
            canvas,
            random.normal(_SIDE / 2, scatter, 2),
            random.uniform(0.3, 1.3, 2) * size * _SIDE,
            colour(),
            random,
        )
    return _at_low_resolution(canvas + random.uniform(2, 30) * _noise(random)[..., None], random)


def texture(random: Generator) -> Raster:
    pattern = _noise(random) + random.choice([0, 0, 2]) * _stripes(random)
    return _at_low_resolution(random.uniform(60, 200) + random.uniform(15, 60) * pattern, random)


def _fill_blob(canvas: Raster, centre: Raster, radii: Raster, colour: tuple[float, ...], random: Generator) -> None:
    corners = random.integers(3, 10)
    angles = (np.arange(corners) + random.uniform(0, 0.8, corners)) * 2 * np.pi / corners + random.uniform(0, 7)
    outline = centre + radii * np.stack([np.cos(angles), np.sin(angles)], 1) * random.uniform(0.6, 1, (corners, 1))
    if random.random() < 0.5:
        outline = spline(np.concatenate([outline, outline[:1]]))
    cv2.fillPoly(canvas, [outline.astype(np.int32)], colour)


def _noise(random: Generator) -> Floats:
    """Summed octaves, of deviation 1."""
    roughness = random.uniform(0.5, 1.3)
    total = np.zeros((_SIDE, _SIDE), np.float32)
    for octave in range(4):
        coarse = random.standard_normal((4 << octave,) * 2, np.float32)
        total += cv2.resize(coarse, (_SIDE, _SIDE), interpolation=cv2.INTER_CUBIC) * roughness**octave
    return total / float(total.std())


def _stripes(random: Generator) -> Floats:
    y, x = np.ogrid[:_SIDE, :_SIDE]
    return np.asarray(np.sin(random.normal(0, 0.5) * x + random.normal(0, 0.5) * y), np.float32)


def _at_low_resolution(picture: Raster, random: Generator) -> Raster:
    side = int(random.integers(24, 56))
    return cv2.resize(picture.clip(0, 255).astype(np.uint8), (side, side), interpolation=cv2.INTER_AREA)
