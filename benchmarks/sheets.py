"""A generated table of 88 written numbers, and what scanners and phones do to it."""

import io
import random
from collections.abc import Callable
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from capsnet.model.arrays import Bounds

MM = 200 / 25.4  # pixels
ROWS, COLUMNS, ROW_HEIGHT = 22, 4, 10  # the last in mm
_DIGITS = sorted((Path(__file__).parents[1] / "tests/fixtures/digits").glob("*/*.png"))  # from MNIST


def in_pixels(*lengths: float) -> list[int]:
    return [round(MM * length) for length in lengths]


def _box(row: int, column: int) -> Bounds:
    x, y = 50 + 35 * column, 50 + ROW_HEIGHT * row
    left, top, right, bottom = in_pixels(x, y, x + 35, y + ROW_HEIGHT)
    return left, top, right, bottom


BOXES = {f"{'abcd'[column]}{row + 1}": _box(row, column) for row in range(ROWS) for column in range(COLUMNS)}


def fields_csv(boxes: dict[str, Bounds] = BOXES) -> str:
    return "name,left,top,right,bottom\n" + "".join(
        f"{name},{','.join(map(str, box))}\n" for name, box in boxes.items()
    )


def values(seed: int) -> dict[str, str]:
    chance = random.Random(seed)
    return {name: str(chance.randrange(10, 10 ** chance.randint(2, 5))) for name in BOXES}


def sheet(texts: dict[str, str], title: str = "Weekly stock count", item: str = "Shelf") -> Image.Image:
    """A4 at 200 dpi."""
    width, height = in_pixels(210, 297)
    page, chance = Image.new("L", (width, height), "white"), random.Random(0)
    draw, large, small = ImageDraw.Draw(page), ImageFont.load_default(7 * MM), ImageFont.load_default(3.5 * MM)
    draw.text((20 * MM, 20 * MM), title, "black", large)
    for column, heading in enumerate(("Opening", "Received", "Sold", "Closing")):
        draw.text(((52 + 35 * column) * MM, 44 * MM), heading, "black", small)
    for row in range(ROWS):
        top = 50 + ROW_HEIGHT * row
        draw.rectangle(in_pixels(20, top, 50, top + ROW_HEIGHT), None, "black", 2)
        draw.text((22 * MM, (top + 3) * MM), f"{item} {row + 1}", "black", small)
    for name, box in BOXES.items():
        draw.rectangle(box, None, "black", 2)
        left = box[0] + round(chance.uniform(2, 5) * MM)
        for digit in texts.get(name, ""):
            ink = digit_ink(digit, chance)
            page.paste(30, (left, box[1] + round(chance.uniform(1.8, 2.6) * MM)), ink)
            left += ink.width + round(MM)
    return page


def digit_ink(digit: str, chance: random.Random) -> Image.Image:
    return _ink(chance.choice([file for file in _DIGITS if file.parent.name == digit]))


@cache
def _ink(file: Path) -> Image.Image:
    with Image.open(file) as digit:
        large = digit.resize((240, 240), Image.Resampling.BICUBIC).point(lambda value: 255 * (value > 140))
    return large.crop(large.getbbox()).reduce(4)


def shifted(page: Image.Image, x: float, y: float, degrees: float = 0) -> Image.Image:
    return page.rotate(degrees, Image.Resampling.BILINEAR, translate=(round(x * MM), round(y * MM)), fillcolor="white")


def resized(page: Image.Image, x: float, y: float) -> Image.Image:
    return page.resize((round(x * page.width), round(y * page.height)), Image.Resampling.LANCZOS)


def faxed(page: Image.Image) -> Image.Image:
    fax = resized(page, 204 / 200, 98 / 200).point(lambda value: 255 * (value > 160), "1")
    fax.save(file := io.BytesIO(), "TIFF", compression="group3", dpi=(204, 98))
    return Image.open(file)


def photographed(page: Image.Image) -> Image.Image:
    """From an angle, on a dark desk, a little curled, unevenly lit and out of focus."""
    width, height = page.size
    x, y = np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32))
    curled = cv2.remap(np.asarray(page), x, y + 1.5 * MM * np.sin(4 * x / width) * y / height, cv2.INTER_LINEAR)
    lit = (curled * (0.9 - 0.3 * x / width - 0.15 * y / height)).astype(np.uint8)
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    seen = np.array([[420, 260], [1830, 380], [2080, 2700], [130, 2560]], np.float32)
    photo = cv2.warpPerspective(lit, cv2.getPerspectiveTransform(corners, seen), (2250, 3000), borderValue=(60,))
    grain = np.random.default_rng(0).integers(0, 8, photo.shape, np.uint8)
    return Image.fromarray(cv2.add(cv2.GaussianBlur(photo, (0, 0), 1), grain))


CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "straight": lambda page: page,
    "shifted by 6 mm": lambda page: shifted(page, 6, 6),
    "shifted by one row": lambda page: shifted(page, 0, ROW_HEIGHT),
    "turned by 4 degrees": lambda page: shifted(page, 0, 0, 4),
    "on its side": lambda page: page.rotate(90, expand=True),
    "upside down": lambda page: page.rotate(180),
    "printed at 85%": lambda page: page.transform(
        page.size, Image.Transform.AFFINE, (1.18, 0, -90, 0, 1.18, -160), Image.Resampling.BICUBIC, fillcolor="white"
    ),
    "at 300 dpi": lambda page: resized(page, 1.5, 1.5),
    "at 100 dpi": lambda page: resized(page, 0.5, 0.5),
    "faxed": faxed,
    "photographed": photographed,
}
