"""Compose test pages for `digit-finder` from real digits, with none of the code that generates its training pages.

    python -m benchmarks.wild_pages WILD OUT    # WILD holds <kind>/<label>/<picture>
    capsnet evaluate OUT/labels.csv --checkpoint weights/digit-finder

Each digit is used once: its ink is cut out, made 24 to 96 pixels tall, turned by up to 45 degrees, and pasted clear of
the others. Its angle is that turn alone, so the writer's own slant counts as an error. Pages are named after the kind.
"""

import argparse
import csv
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

_WIDTH, _HEIGHT, _DIGITS_TO_A_PAGE, _EMPTY_PAGES = 1024, 768, 20, 30
_PAPERS = ("plain", "ruled", "shaded", "squared", "shaded-ruled")
_COLUMNS = ("path", "label", "split", "left", "top", "right", "bottom", "tail_x", "tail_y", "head_x", "head_y")
_CUT_SIDE = 400  # at which a picture's ink is cut out
_INKED = 0.3  # of the darkest ink: what is fainter lies outside a digit's box


def cut_out(file: Path) -> np.ndarray:
    """The digit's ink from 0 to 1, without its paper, specks, or the sides of a box along the picture's edge."""
    with Image.open(file) as opened:
        image = ImageOps.contain(ImageOps.exif_transpose(opened).convert("RGBA"), (_CUT_SIDE,) * 2)
    grey = np.asarray(Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("L"), np.float32)
    darkest, middle, lightest = np.percentile(grey, (0.3, 60, 99.7))
    grey = grey if middle - darkest > lightest - middle else 255 - grey
    paper = cv2.morphologyEx(cv2.blur(grey, (5, 5)), cv2.MORPH_CLOSE, np.ones((_CUT_SIDE // 3,) * 2, np.uint8))
    ink = 1 - grey / np.maximum(paper, 1)
    ink -= np.percentile(ink, 40)
    ink = (ink / np.percentile(ink, 99.8)).clip(0, 1)
    strokes = cv2.dilate((ink > _INKED).astype(np.uint8), np.ones((5, 5)))
    _, parts, stats, _ = cv2.connectedComponentsWithStats(strokes)
    low, high = stats[:, :2] / image.size, (stats[:, :2] + stats[:, 2:4]) / image.size
    masses = np.bincount(parts.ravel(), (ink * (ink > _INKED)).ravel())
    masses[((high < 0.15) | (low > 0.85)).any(axis=1)] = 0
    on_edge = ((low == 0) | (high == 1)).any(axis=1)
    digit = (masses * np.where(on_edge, 0.7, 1)).argmax()
    near = ((low < high[digit] + 0.12) & (high > low[digit] - 0.12)).all(axis=1)
    kept = near & (masses > 0.04 * masses[digit]) & (on_edge <= on_edge[digit])
    return _cropped(ink * cv2.dilate(kept[parts].astype(np.uint8), np.ones((9, 9))))


def _cropped(ink: np.ndarray) -> np.ndarray:
    x, y, width, height = cv2.boundingRect((ink > _INKED * ink.max()).astype(np.uint8))
    return ink[y : y + height, x : x + width]


def _paper(kind: str, random: np.random.Generator) -> np.ndarray:
    y, x = np.mgrid[:_HEIGHT, :_WIDTH].astype(np.float32)
    paper, step, tilt = np.full_like(x, random.uniform(205, 250)), random.uniform(25, 60), random.normal(0, 0.01)
    darkness = random.uniform(0.15, 0.45)
    for across in [y + tilt * x] * ("ruled" in kind) + [y + tilt * x, x - tilt * y] * (kind == "squared"):
        paper *= 1 - darkness * (1.3 - np.abs(across % step - step / 2)).clip(0, 1)
    if "shaded" in kind:
        angle = random.uniform(0, 2 * np.pi)
        beyond = (x - _WIDTH / 2) * np.cos(angle) + (y - _HEIGHT / 2) * np.sin(angle) + random.uniform(-200, 200)
        paper *= 1 - random.uniform(0.1, 0.25) * (1 + np.tanh(beyond / random.uniform(10, 300)))
    return np.asarray(paper)


def _paste(ink: np.ndarray, page: np.ndarray, taken: np.ndarray, random: np.random.Generator) -> list[float]:
    """Returns the box, the tail and the head."""
    height, angle = 24 * 4 ** random.random(), random.uniform(-45, 45)
    turned = _cropped(np.asarray(Image.fromarray(ink).rotate(-angle, Image.Resampling.BILINEAR, expand=True)))
    small = cv2.resize(turned, None, fx=height / len(ink), fy=height / len(ink), interpolation=cv2.INTER_AREA)
    rows, columns = small.shape
    while True:
        x, y = random.integers(8, (_WIDTH - columns - 8, _HEIGHT - rows - 8))
        if not taken[y - 8 : y + rows + 8, x - 8 : x + columns + 8].any():
            break
    taken[y : y + rows, x : x + columns] = True
    page[y : y + rows, x : x + columns] *= 1 - random.uniform(0.6, 0.95) * small / small.max()
    centre = np.array([x + columns / 2, y + rows / 2])
    up = height / 2 * np.array([np.sin(np.radians(angle)), -np.cos(np.radians(angle))])
    return list(np.round([x, y, x + columns, y + rows, *(centre - up), *(centre + up)], 1).tolist())


def compose(wild: Path, out: Path) -> None:
    random, pages = np.random.default_rng(0), [("empty", list[Path]())] * _EMPTY_PAGES
    for folder in sorted(each for each in wild.iterdir() if each.is_dir()):
        mixed = random.permutation(np.array(sorted(folder.glob("[0-9]/*"))))
        pages += [(folder.name, list(part)) for part in np.array_split(mixed, -(-len(mixed) // _DIGITS_TO_A_PAGE))]
    out.mkdir(parents=True, exist_ok=True)
    rows: list[Sequence[object]] = [_COLUMNS]
    for number, ((kind, files), paper) in enumerate(zip(pages, cycle(_PAPERS))):
        name, page = f"{kind}-{number}-{paper}.jpg", _paper(paper, random)
        taken = np.zeros(page.shape, bool)
        labels = [[name, file.parent.name, "test", *_paste(cut_out(file), page, taken, random)] for file in files]
        rows += labels or [[name, "", "test", *[""] * 8]]
        Image.fromarray(np.uint8((page + random.normal(0, 2, page.shape)).clip(0, 255))).save(out / name, quality=90)
    with (out / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("wild", type=Path)
    parser.add_argument("out", type=Path)
    compose(**vars(parser.parse_args()))
