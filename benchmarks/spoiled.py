"""Fields of a form that were struck out, overrun or seen from the back, drawn without the training generator."""

import io
import random
from collections.abc import Callable
from dataclasses import dataclass
from string import digits

from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from benchmarks.sheets import MM, digit_ink, in_pixels, shifted
from capsnet.model.arrays import Bounds


def _box(row: int, column: int) -> Bounds:
    left, top, right, bottom = in_pixels(45 + 90 * column, 45 + 24 * row, 90 + 90 * column, 55 + 24 * row)
    return left, top, right, bottom


BOXES = {f"{'ab'[column]}{row + 1}": _box(row, column) for row in range(10) for column in range(2)}


def blank() -> Image.Image:
    """A4 at 200 dpi."""
    width, height = in_pixels(210, 297)
    draw = ImageDraw.Draw(page := Image.new("L", (width, height), "white"))
    draw.text((15 * MM, 15 * MM), "Deliveries at the north gate", "black", ImageFont.load_default(7 * MM))
    for name, box in BOXES.items():
        draw.rectangle(box, None, "black", 2)
        draw.text((box[0] - 32 * MM, box[1] + 3 * MM), f"Bay {name}", "black", ImageFont.load_default(4 * MM))
    return page


@dataclass
class Pen:
    """Each public method fills a box in its way, and returns the only text that may be `ok`, or None if none may."""

    page: Image.Image
    box: Bounds
    chance: random.Random

    def __post_init__(self) -> None:
        self._height, self._shade = round(self.chance.uniform(4.5, 7) * MM), self.chance.randint(10, 100)
        self._left = self.box[0] + self.chance.uniform(1.5, 4) * MM
        self._top = (self.box[1] + self.box[3] - self._height) / 2 + self.chance.uniform(-1, 1) * MM

    def clean(self) -> str:
        text, ink = self._number(2, 5)
        self._put(ink, self._left, self._top)
        return text

    def in_pencil(self) -> str:
        self._shade = self.chance.randint(110, 170)
        return self.clean()

    def struck_out(self) -> None:
        self._struck()

    def rewritten_beside(self) -> str:
        right, (text, ink) = self._struck(), self._number(1, 3)
        self._put(ink, right + self.chance.uniform(1, 4) * MM, self._top)
        return text

    def rewritten_above(self) -> str:
        self._struck()
        text, ink = self._number(1, 4)
        self._put(
            ink, self._left + self.chance.uniform(-3, 8) * MM, self.box[1] - ink.height - self.chance.uniform(0, 3) * MM
        )
        return text

    def over_the_edge(self) -> str:
        text, ink = self._number(3, 5)
        beyond = self.chance.uniform(0.3, 2.2) * ink.width / len(text)
        self._put(ink, self.chance.choice([self.box[0] - beyond, self.box[2] + beyond - ink.width]), self._top)
        return text

    def showing_through(self) -> None:
        """Half of the numbers have only digits that look the same in a mirror."""
        self._shade = self.chance.randint(180, 235)
        _, ink = self._number(2, 5, self.chance.choice([digits, "018"]))
        blurred = ImageOps.expand(ink, round(MM)).filter(ImageFilter.GaussianBlur(self.chance.uniform(0.05, 0.25) * MM))
        self._put(ImageOps.mirror(blurred), self._left - MM, self._top + self.chance.uniform(-3, 1) * MM)

    def _struck(self) -> float:
        """Returns where the stroke ends."""
        _, ink = self._number(1, 3)
        self._put(ink, self._left, self._top)
        xs = self._left - self.chance.uniform(0, 2) * MM, self._left + ink.width + self.chance.uniform(0, 2) * MM
        draw = ImageDraw.Draw(self.page)
        for _ in range(self.chance.choice([1, 1, 2])):
            ends = [(x, self._top + self.chance.uniform(0.25, 0.75) * self._height) for x in xs]
            draw.line(ends, self._shade, self.chance.randint(2, 5))
        return xs[1]

    def _number(self, fewest: int, most: int, characters: str = digits) -> tuple[str, Image.Image]:
        length = self.chance.randint(fewest, most)
        text = self.chance.choice(characters[1:]) + "".join(self.chance.choices(characters, k=length - 1))
        line, left = Image.new("L", (2 * length * self._height, self._height)), 0
        for digit in text:
            ink = ImageOps.contain(digit_ink(digit, self.chance), (self._height, self._height))
            line.paste(ink, (left, (self._height - ink.height) // 2))
            left += ink.width + round(self.chance.uniform(0.1, 0.35) * self._height)
        return text, line.crop(line.getbbox())

    def _put(self, ink: Image.Image, left: float, top: float) -> None:
        self.page.paste(self._shade, (round(left), round(top)), ink)


KINDS: dict[str, Callable[[Pen], str | None]] = {
    name.replace("_", " "): method for name, method in vars(Pen).items() if callable(method) and name[0] != "_"
}


def scan(kind: str, seed: int) -> tuple[bytes, dict[str, str | None]]:
    """A JPEG with every box filled in one way, and what each may be read as."""
    page, chance = blank(), random.Random(f"{kind} {seed}")
    truth = {name: KINDS[kind](Pen(page, box, chance)) for name, box in BOXES.items()}
    x, y, degrees = (chance.uniform(-limit, limit) for limit in (3, 3, 1))
    shifted(page, x, y, degrees).save(file := io.BytesIO(), "JPEG", quality=80)
    return file.getvalue(), truth
