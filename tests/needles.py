"""Pictures of a needle, whose reading rises clockwise from 0 at the top to 10, and a tiny model that measures them."""

import csv

import cv2
import numpy as np
from PIL import Image

from tests.pictures import FIXTURES

FOLDER = FIXTURES / "format-3/measures"
MEASURER = FOLDER / "checkpoint"


def needle(reading, width=8.0):
    """16 pixels a side, dark on white. `width` is in quarters of a pixel."""
    angle, canvas = 2 * np.pi * reading / 10, np.full((64, 64), 255, np.uint8)
    tip = round(31.5 + 24 * np.sin(angle)), round(31.5 - 24 * np.cos(angle))
    cv2.line(canvas, (32, 32), tip, 0, round(width))
    return cv2.resize(canvas, (16, 16), interpolation=cv2.INTER_AREA)


def needles(count, seed=0):
    """Images, and their values by name."""
    random = np.random.default_rng(seed)
    readings, widths = random.uniform(0, 10, count).round(2), random.integers(2, 7, count) * 2.0
    return np.stack([*map(needle, readings, widths)]), {"reading": readings, "width": widths}


def write_needles(folder, count, seed=0):
    images, values = needles(count, seed)
    for k, image in enumerate(images):
        Image.fromarray(image).save(folder / f"{k}.png")
    with (folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [["path", *values], *zip((f"{k}.png" for k in range(count)), *values.values(), strict=True)]
        )
    return folder / "labels.csv"
