"""Fresh variations of each kind of field that a reader may get wrong, drawn without the training generator.

python -m benchmarks.variations FONTS [--segments seven-segment.npz]

FONTS is a folder of fonts that the reader has not trained on.
"""

import argparse
import io
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from benchmarks.numbers import cells
from capsnet.model import Predictor
from capsnet.model.arrays import Pixels

Font = ImageFont.FreeTypeFont
Variation = tuple[Pixels, str]  # a picture, and the only text that may be `ok`. It is empty if none may be.

# The rows of each digit, as a printer with five by seven dots has them.
_DOTS = (
    "0e11131519110e 040c040404040e 0e11010204081f 1f02040201110e 02060a121f0202 "
    "1f101e0101110e 0608101e11110e 1f010204080808 0e11110e11110e 0e11110f01020c"
)


class Variations:
    """Each public method draws one of its kind."""

    def __init__(self, fonts: Sequence[Font], seed: int = 0) -> None:
        self._fonts, self._random = fonts, np.random.default_rng(seed)

    def amount(self) -> Variation:
        return self._printed(text := self._amount()), text

    def currency(self) -> Variation:
        text = self._amount()
        return self._printed(self._pick("${}", "$ {}", "£{}", "€{}", "{} €").format(text)), text

    def minus(self) -> Variation:
        text = self._amount()
        return self._printed(self._pick("-{}", "-{}", "- {}", "-${}").format(text)), f"-{text}"

    def trailing_minus(self) -> Variation:
        return self._printed(f"{(text := self._amount())}-"), f"-{text}"

    def brackets(self) -> Variation:
        return self._printed(f"({(text := self._amount())})"), f"-{text}"

    def slash(self) -> Variation:
        shape = self._pick("{:02}/{:02}", "{}/{}", "{:02}/{:02}/{:02}", "{2} {0}/{1}")
        return self._printed(shape.format(*self._random.integers(1, (13, 32, 30)))), ""

    def colon_dash_or_cross(self) -> Variation:
        shape = self._pick("{}:{:02}", "{}-{}", "{}x{}", "{:02}.{:02}.2024")
        return self._printed(shape.format(*self._random.integers(1, (24, 60)))), ""

    def raised(self) -> Variation:
        return self._printed(self._digits(1, 3), raised=self._digits(1, 3)), ""

    def unit(self) -> Variation:
        text = self._pick(self._digits(1, 4), f"{self._digits(1, 3)}.{self._digits(1, 2)}")
        return self._printed(text + self._pick("%", " %", " g", "g", "s", "°", " kg", "m")), text

    def letter(self) -> Variation:
        """O and I are left out: many fonts draw them as 0 and 1."""
        shape = self._pick("{0}{1}", "{1}{0}")
        return self._printed(shape.format(self._pick(*"ABBCDDEFGHJKLMNPQRSSTUVWXYZ"), self._digits(2, 5))), ""

    def thousands(self) -> Variation:
        text = self._digits(4, 7)
        return self._printed(f"{int(text):,}"), text

    def same_brightness(self) -> Variation:
        paper = ((30, 90, 240), (0, 150, 0), (88, 88, 88))[self._random.integers(3)]
        return self._printed(text := self._digits(2, 7), ink=(225, 30, 30), paper=paper), text

    def mouse_ones(self) -> Variation:
        random, count = self._random, int(self._random.integers(1, 4))
        picture, pitch = Image.new("L", (int(random.integers(280, 600)), 200), "white"), random.uniform(35, 80)
        start, pen = random.uniform(40, 80), int(random.integers(3, 15))
        for x in start + pitch * np.arange(count):
            ends = x, random.uniform(25, 60), x + random.normal(0, 1), random.uniform(140, 175)
            ImageDraw.Draw(picture).line(ends, "black", pen)
        return np.asarray(picture), "1" * count

    def dot_matrix(self) -> Variation:
        text, pitch = self._digits(2, 7), int(self._random.integers(4, 11))
        picture = np.full((13 * pitch, (6 * len(text) + 6) * pitch), 240, np.uint8)
        radius = max(1, round(pitch * self._random.uniform(0.25, 0.5)))
        for place, digit in enumerate(text):
            rows = np.frombuffer(bytes.fromhex(_DOTS.split()[int(digit)]), np.uint8)
            for y, x in np.argwhere(np.unpackbits(rows[:, None], axis=1)).tolist():
                cv2.circle(picture, ((6 * place + x) * pitch, (y + 3) * pitch), radius, (40,), -1, cv2.LINE_AA)
        return self._scanned(Image.fromarray(picture)), text

    def empty(self) -> Variation:
        """A box, a comb or a ruled line, cut loosely or through its sides. `blank` is the right answer."""
        return self._boxes(int(self._random.integers(1, 6)), crossed=False), ""

    def crossed_out(self) -> Variation:
        return self._boxes(int(self._random.integers(2, 5)), crossed=True), ""

    def _boxes(self, count: int, crossed: bool) -> Pixels:
        random, height = self._random, int(self._random.integers(36, 80))
        pitch, pen = height * (random.uniform(0.7, 1.1) if count > 1 else 4), int(random.integers(1, 4))
        picture = Image.new("L", (int(count * pitch) + 40, height + 40), 240)
        draw, top = ImageDraw.Draw(picture), 20 + height * (not crossed and random.random() < 0.2)
        for left in (20 + pitch * box for box in range(count)):
            draw.rectangle((left, top, left + pitch, 20 + height), None, int(random.integers(20, 90)), pen)
            for corners in [[(0.2, 0.2), (0.8, 0.8)], [(0.8, 0.2), (0.2, 0.8)]] * crossed:
                draw.line(np.add(random.normal(corners, 0.04) * (pitch, height), (left, 20)).ravel().tolist(), 50, 2)
        turned = picture.rotate(random.normal(0, 0.5), Image.Resampling.BILINEAR, fillcolor=240)
        return self._scanned(turned.crop(tuple((0, 0, *picture.size) + random.uniform(8, 24, 4) * (1, 1, -1, -1))))

    def _printed(
        self, text: str, raised: str = "", ink: tuple[int, ...] = (25,) * 3, paper: tuple[int, ...] = (245,) * 3
    ) -> Pixels:
        random, size = self._random, int(self._random.integers(18, 64))
        font = self._fonts[int(random.integers(len(self._fonts)))].font_variant(size=size)
        small, (x, y) = font.font_variant(size=round(0.6 * size)), random.uniform(0.08, 0.5, 2) * size
        _, top, right, bottom = font.getbbox(text)
        picture = Image.new("RGB", (int(right + small.getlength(raised) + 2 * x), int(bottom - top + 2 * y)), paper)
        draw = ImageDraw.Draw(picture)
        draw.text((x, y - top), text, ink, font)
        draw.text((x + right, y - random.uniform(0, 0.07) * size), raised, ink, small, anchor="lt")
        return self._scanned(picture)

    def _scanned(self, picture: Image.Image) -> Pixels:
        soft = cv2.GaussianBlur(np.asarray(picture), (0, 0), self._random.uniform(0.3, 0.9))
        grainy = (soft + self._random.normal(0, 3, soft.shape)).clip(0, 255).astype(np.uint8)
        Image.fromarray(grainy).save(file := io.BytesIO(), "JPEG", quality=int(self._random.integers(70, 96)))
        return np.asarray(Image.open(file))

    def _amount(self) -> str:
        return f"{self._digits(1, 5)}.{self._random.integers(100):02}"

    def _digits(self, fewest: int, below: int) -> str:
        count = int(self._random.integers(fewest, below))
        return str(self._random.integers(10 ** (count - 1), 10**count))

    def _pick(self, *choices: str) -> str:
        return choices[int(self._random.integers(len(choices)))]


KINDS = [name for name in vars(Variations) if not name.startswith("_")]


def display(photos: Pixels, texts: Sequence[str], random: Generator) -> Variation:
    """Photographed seven-segment digits side by side, brought to one exposure, with a point drawn in most."""
    chosen = random.integers(len(photos), size=random.integers(2, 6))
    width, gap, dark, light = int(random.integers(28, 40)), 6, random.uniform(20, 70), random.uniform(110, 200)
    cells = []
    for photo in photos[chosen]:
        low, high = np.percentile(photo, (4, 75))
        levelled = dark + (light - dark) * ((photo - low) / max(high - low, 8)).clip(0, 1.1)
        cells.append(np.pad(cv2.resize(levelled, (width, 48)), ((8, 8), (gap // 2, gap // 2)), constant_values=light))
    picture, text = np.hstack(cells), "".join(texts[index] for index in chosen)
    if random.random() < 0.7:
        x = (width + gap) * (point := int(random.integers(1, len(text))))
        picture[48:54, x - 3 : x + 3], text = dark, f"{text[:point]}.{text[point:]}"
    soft = cv2.GaussianBlur(np.pad(picture, ((0, 0), (8, 8)), constant_values=light), (0, 0), 0.8)
    return (soft + random.normal(0, 2, soft.shape)).clip(0, 255).astype(np.uint8), text


def report(reader: Predictor, kinds: dict[str, Callable[[], Variation]], count: int) -> None:
    print("| Kind | Text right | `ok` | Wrong but `ok` | `blank` |")
    for name, draw in kinds.items():
        readings = [(reader.read(pixels), text) for pixels, text in (draw() for _ in range(count))]
        right = np.array([reading.text == text != "" for reading, text in readings])
        ok, blank = (np.array([reading.status == status for reading, _ in readings]) for status in ("ok", "blank"))
        print(
            f"| {name.replace('_', ' ')} |", cells(*(float(np.mean(each)) for each in (right, ok, ok & ~right, blank)))
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("fonts", type=Path)
    parser.add_argument("--segments", help="an .npz of photographed digits, as `images` and `text`")
    parser.add_argument("--checkpoint", default="numbers")
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    variations = Variations([ImageFont.truetype(file) for file in sorted(arguments.fonts.iterdir())], arguments.seed)
    drawers = {kind: getattr(variations, kind) for kind in KINDS}
    if arguments.segments:
        with np.load(arguments.segments) as file:
            images, labels, generator = file["images"], file["text"].tolist(), np.random.default_rng(arguments.seed)
        drawers["display"] = lambda: display(images, labels, generator)
    report(Predictor(arguments.checkpoint, device="cpu"), drawers, arguments.count)
