"""Turn an inked sheet into a grey picture, with the faults of pens, paper and cameras."""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from capsnet.model.arrays import Floats, Raster
from capsnet.model.training.generated.sheet import Sheet
from capsnet.model.training.generated.wording import pick

_PAPER = 220  # its grey level
_NOISE_SHAPE = 128, 2048  # each picture takes a part, which is much faster than drawing its own


def screenshot(sheet: Sheet) -> Raster:
    """As `photograph`, with none of its faults."""
    return cv2.convertScaleAbs(1 - np.maximum(_halved(sheet.writing), _halved(sheet.rules)), alpha=_PAPER)


def photograph(sheet: Sheet, random: Generator) -> Raster:
    """Dark ink on light paper, at half the sheet's size."""
    writing, rules = (_halved(plane) for plane in (sheet.writing, sheet.rules))
    shape = writing.shape
    pressure = 1 + pick((0.05, 0.1, 0.16, 0.25), random) * _noise(shape, pick((1, 3, 6), random), random)
    if random.random() < 0.12:  # ink that has bled or faded, beside sharp print
        writing = cv2.GaussianBlur(writing, (0, 0), random.uniform(1, 2.2) * sheet.scale)
        pressure += 0.18 * _noise(shape, 2, random)
    darkness = random.uniform(0.25, 0.9)
    ink = darkness * writing * np.clip(pressure, 0.25, 1.1)
    light = (1 - ink) * (1 - min(0.95, darkness * float(np.exp(random.uniform(-0.3, 0.9)))) * rules)
    if random.random() < 0.3:
        light *= 1 - darkness * random.uniform(0.08, 0.36) * _pattern(shape, random)
    if random.random() < 0.4:  # stains, and writing that shows through from the other side
        light *= 1 - darkness * random.uniform(0, 0.13) * np.maximum(_noise(shape, pick((3, 6), random), random), 0)
    if random.random() < 0.6:
        light = cv2.GaussianBlur(light, (0, 0), pick((0.7, 0.7, 0.9, 1.2, 1.5, 1.7, 2.1), random) * sheet.scale)
    light += darkness * pick((0, 0.01, 0.02, 0.035, 0.06), random) * _noise(shape, pick((0, 1), random), random)
    return _digitised(cv2.convertScaleAbs(np.maximum(light, 0), alpha=_PAPER), darkness, random)


def _digitised(grey: Raster, darkness: float, random: Generator) -> Raster:
    """Some are of low resolution, some compressed hard, and some black and white."""
    chance, size = random.random(), grey.shape[::-1]
    if chance < 0.12:
        factor = random.uniform(0.45, 0.7)
        small = cv2.resize(grey, (max(1, int(size[0] * factor)), int(size[1] * factor)), interpolation=cv2.INTER_AREA)
        return cv2.resize(small, size, interpolation=cv2.INTER_CUBIC)
    if chance < 0.2:
        compressed = cv2.imencode(".jpg", grey, (cv2.IMWRITE_JPEG_QUALITY, int(random.integers(20, 70))))[1]
        return np.asarray(cv2.imdecode(compressed, cv2.IMREAD_GRAYSCALE))
    if chance < 0.25:
        return cv2.threshold(grey, _PAPER * (1 - 0.3 * darkness), _PAPER, cv2.THRESH_BINARY)[1]
    return grey


def _halved(plane: Raster) -> Raster:
    half = cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return half.astype(np.float32) / np.float32(255)


def _pattern(shape: tuple[int, ...], random: Generator) -> Floats:
    """The wavy lines, hatching or dots of a cheque's security print, from 0 to 1."""
    y, x = (np.arange(side, dtype=np.float32) for side in shape)
    waves = []
    for _ in range(pick((1, 1, 2), random)):
        angle, frequency = random.normal(0, pick((0.15, 0.9), random)), random.uniform(0.7, 2)
        sway = random.uniform(0, 7) * np.sin(x * random.uniform(0.02, 0.15) + random.uniform(0, 7))
        phase = (y[:, None] * float(np.cos(angle)) + (x * float(np.sin(angle)) + sway)) * frequency
        waves.append(np.square(0.5 + 0.5 * np.sin(phase)))
    return np.asarray(waves[0] * waves[-1] if random.random() < 0.3 else np.maximum(waves[0], waves[-1]))


def _noise(shape: tuple[int, ...], grain: int, random: Generator) -> Floats:
    """Of deviation 1, and smooth over about `grain` pixels."""
    rows, columns = shape
    y, x = int(random.integers(_NOISE_SHAPE[0] - rows)), int(random.integers(_NOISE_SHAPE[1]))
    return _noise_field(grain)[y : y + rows].take(np.arange(x, x + columns), axis=1, mode="wrap")


@cache
def _noise_field(grain: int) -> Floats:
    white = np.random.default_rng(grain).standard_normal(_NOISE_SHAPE, np.float32)
    smooth = cv2.GaussianBlur(white, (0, 0), 0.8 * grain) if grain else white
    return np.asarray(smooth / smooth.std(), np.float32)
