"""Generate the labelled pages from which `digit-finder` learns: drawings, notes, print, tables and empty paper."""

import argparse
import csv
import string
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from tqdm import tqdm

from capsnet.model.arrays import Raster
from capsnet.model.data.listing import list_samples
from capsnet.model.errors import CapsnetError
from capsnet.model.training.generated import wording
from capsnet.model.training.generated.fonts import Fonts
from capsnet.model.training.generated.glyphs import Points, from_path
from capsnet.model.training.generated.hand import Hand
from capsnet.model.training.generated.layout import set_freely
from capsnet.model.training.generated.mark_paths import UNLIKE_DIGITS
from capsnet.model.training.generated.negatives import draw_negative
from capsnet.model.training.generated.sources import Sources
from capsnet.model.training.generated.wording import Token, pick

Pictures = dict[str, list[Raster]]  # by digit, light on black

_COLUMNS = ("path", "label", "split", "left", "top", "right", "bottom", "tail_x", "tail_y", "head_x", "head_y")
_VALIDATE_EVERY = 10  # one page in this many, and one picture of a digit
_SMALLEST, _LARGEST = 1 / 70, 0.9  # a digit's height, as a share of the page's longer side
_FEWEST_PIXELS = 12  # of that height
_MOST_TURN = 54  # degrees: 45, and some for a writer's own slant
_WRITTEN = (*["paths", "mixed", "pictures"] * 3, "forms", "forms", "bold pictures", "traced font", "mouse")
_PRINTED = (*["font"] * 14, "segments", "dots")
_SIGNS = UNLIKE_DIGITS + "HTXYhx+=#*~>^?€"  # alone and turned, none is a digit, as a dash, a slash or an O would be
_PROSE = "eeeeeettttaaaaooooiiiinnnnssssrrrhhhlllddccuummfpgwybvkxjqz"  # letters, about as often as text has them
_DOODLES = ("0,0 100,0|100,100|0,100|0,0", "0,60 30,100|110,0", "50,100 0,35 20,0 50,25|80,0 100,35 50,100")


@dataclass(frozen=True)
class Patch:
    """Something written, cropped to its ink."""

    ink: Raster
    digits: list[tuple[str, Points, float]]  # each one's label, box and height
    angle: float


def _turn(angle: float) -> Points:
    """Points times this matrix are turned clockwise, by degrees."""
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    return np.array([[cos, sin], [-sin, cos]])


def _spread(low: float, high: float, random: Generator) -> float:
    return float(low * (high / low) ** random.random())


def _any_angle(random: Generator) -> float:
    return random.uniform(-_MOST_TURN, _MOST_TURN) if random.random() < 0.65 else random.triangular(-10, 0, 10)


def _tokens(kind: str, printed: bool, random: Generator) -> list[Token]:
    if kind == "digit":
        return [wording.digit_token(int(random.integers(10)))]
    if kind == "sign":
        return [pick((Token("space"), *[Token("scribble")] * 2, *[Token("other", pick(_SIGNS, random))] * 4), random)]
    if kind == "word" and printed:
        letters = [pick(_PROSE, random) for _ in range(random.integers(1, 7))]
        letters.insert(int(random.integers(len(letters) + 1)), pick("aemnrt", random))
        text = pick((str.lower, str.lower, str.title, str.upper), random)("".join(letters))
        return [Token("other", letter) for letter in text]
    if kind == "word":
        return wording.word(random)
    tokens = wording.number(random)[:8]
    if random.random() < 0.2:  # a date, a sum, a code or a unit
        tokens += [
            Token("other", pick("//::--+=x€" + "%%" * printed + UNLIKE_DIGITS, random)),
            *wording.digits(random)[:2],
        ]
    return tokens


def write(tokens: list[Token], hand: Hand, height: float, pen: float, angle: float, random: Generator) -> Patch:
    """With digits about `height` pixels tall, and strokes `pen` pixels wide. A lone space becomes a doodle."""
    writing, zoom = set_freely(tokens, hand, random), 4 if height < 20 else 3 if height < 32 else 2
    strokes = writing.strokes or [from_path(pick(_DOODLES, random), 4, random)]
    move, thickness = _turn(angle) * height / 100, max(1, round(pen * zoom) - 1)
    points = np.concatenate([glyph.points for glyph in strokes]) @ move
    corner = points.min(axis=0) - pen / 2 - 1
    columns, rows = np.ceil(points.max(axis=0) + pen / 2 + 1 - corner).astype(int)
    ink = np.zeros((rows * zoom, columns * zoom), np.uint8)
    for glyph in strokes:
        lines: list[Raster] = glyph.moved(((glyph.points @ move - corner) * zoom).astype(np.int32)).lines
        if glyph.filled:
            cv2.fillPoly(ink, lines[: len(lines) - glyph.unlit], (255,))
        else:
            cv2.polylines(ink, lines, False, (int(random.integers(215, 256)),), thickness)
    digits = []
    for token, glyph in zip(tokens, writing.glyphs, strict=True):
        if token.kind == "digit":
            lit = np.concatenate(glyph.lines[: -glyph.unlit]) if glyph.unlit else glyph.points
            placed, reach = lit @ move - corner, (0.5 if glyph.filled else (thickness + 1) // 2 + 0.5) / zoom
            box = np.concatenate([placed.min(axis=0) - reach, placed.max(axis=0) + reach])
            digits.append((token.character, box, float(np.ptp(lit[:, 1]) * height / 100 + 2 * reach)))
    return Patch(cv2.resize(ink, (columns, rows), interpolation=cv2.INTER_AREA), digits, angle)


def stamp(digit: str, picture: Raster, height: float, angle: float, random: Generator) -> Patch:
    """A picture of a digit with its own slant and greys, or in black and white, and perhaps thinner or wider."""
    low = pick((0.05, 0.05, 0.25, 0.45), random) * picture.max()
    picture = cv2.convertScaleAbs(np.maximum(picture - low, 0), alpha=pick((290, 400), random) / (picture.max() - low))
    if random.random() < 0.25:
        picture = cv2.threshold(picture, 60, 255, cv2.THRESH_BINARY)[1]
    x, y, columns, rows = cv2.boundingRect(cv2.inRange(picture, np.array(50), np.array(255)))
    stretch = pick((1, _spread(0.75, 1.7, random)), random)
    move = np.diag([min(stretch, 1.3 * rows / columns), 1]) @ _turn(angle) * 2 * height / rows
    side = round(2 * height) + 4
    shift = side - 0.5 - np.array([x + (columns - 1) / 2, y + (rows - 1) / 2]) @ move
    ink = cv2.warpAffine(picture, np.column_stack([move.T, shift]), (2 * side, 2 * side))
    ink = cv2.resize(ink, (side, side), interpolation=cv2.INTER_AREA)
    x, y, columns, rows = cv2.boundingRect(cv2.threshold(ink, int(ink.max()) // 5, 1, cv2.THRESH_BINARY)[1])
    box = np.array([0.0, 0, columns, rows]) + 1
    return Patch(np.pad(ink, 1)[y : y + rows + 2, x : x + columns + 2], [(digit, box, height)], angle)


class Page:
    """`ink` and `rules` are how much of the light each pixel takes. `labels` are the CSV's rows for the digits."""

    def __init__(self, sources: Sources, pictures: Sequence[Pictures], random: Generator) -> None:
        self._sources, self._pictures, self._random = sources, pictures, random
        # Small digits fill a page with hundreds, so more pages have large ones.
        share = 0.8 * (1.2 * _SMALLEST / 0.8) ** (random.random() ** 1.4)
        self._height = _spread(16, 48, random) * _spread(1, max(1, 10 * share), random)  # of a usual digit
        self._side = round(self._height / share)
        other = round(self._side * random.uniform(min(0.55 + share, 1), 1))
        self.ink = np.zeros(pick(((self._side, other), (other, self._side)), random), np.uint8)
        self.rules, self._taken = np.zeros_like(self.ink), np.zeros_like(self.ink)
        self.labels: list[tuple[str, list[float]]] = []
        self._printed = pick((0, 0, 0, 0.2, 0.2, 0.9), random)  # the share of what is written
        layout = pick((*["scattered"] * 8, "lines", "lines", "table", "table"), random)
        written = random.random() > 0.1
        if layout == "scattered" or share > 0.25:
            if random.random() < (0.35 if written else 0.7):
                step = max(9, self._height * _spread(0.4, 2.5, random))
                self._rule(pick((step, step, 0), random), step, pick((0, random.normal(0, 3)), random), 150)
            self._scatter(written * max(1, round(pick((0.04, 0.12, 0.22, 0.3), random) / share**2)))
        else:
            self._fill_rows(layout == "table", written)

    def _scatter(self, count: int) -> None:
        """Each at its own place, size and angle."""
        random, sizes = self._random, pick((0.15, 0.3, 0.6), self._random)
        for _ in range(count):
            kind = pick((*["digit"] * 20, "number", "number", "number", "word", "sign", "sign", "sign"), random)
            for attempt in range(4 if count < 4 else 1):  # a drawing's few things shrink until they fit
                height = self._height * np.exp(random.uniform(-sizes, sizes)) * 0.75**attempt
                patch = self._make(kind, min(height, _LARGEST * self._side), _any_angle(random))
                room = np.subtract(self.ink.shape, patch.ink.shape)[::-1]
                if any(self._place(patch, corner) for corner in random.random((8, 2)) * room):
                    break

    def _fill_rows(self, table: bool, written: bool) -> None:
        """Lines of text or a table's cells, all at one angle."""
        random, height = self._random, self._height
        angle = pick((0, random.normal(0, 2), random.normal(0, 2), _any_angle(random)), random)
        down = height * random.uniform(1.4, 2.4)
        across = table * pick((down * random.uniform(0.75, 1.1), height * random.uniform(3.5, 6)), random)
        kinds = ("digit",) if 0 < across < 3 * height else ("number",) * 3 + ("word",) * pick((1, 1, 6), random)
        if table or random.random() < 0.6:
            self._rule(across, down, angle, 255)
        turn, middle = _turn(angle), np.array(self.ink.shape[::-1]) / 2
        reach, rise = 0.7 * self._side, down / 2 if table else height * random.uniform(0.45, 0.7)
        for y in np.arange(-(reach // down), reach // down * written) * down - rise:
            x = -(reach // across) * across if table else -reach * random.uniform(0.8, 1)
            while written and x < reach:
                width = 2 * height
                if (np.abs((x + across / 2, y) @ turn) < middle).all() and random.random() < 0.85:
                    patch = self._make(pick((*kinds * 6, "sign"), random), height * random.uniform(0.9, 1.1), angle)
                    size = np.array(patch.ink.shape[::-1])
                    width = size[0] / turn[0, 0] - height * abs(turn[0, 1]) * 0.7
                    centre = np.array([x + (across or width) / 2, y]) + random.normal(0, 0.06 * height, 2)
                    self._place(patch, centre @ turn + middle - size / 2)
                x += across or width + height * random.uniform(0.4, 1.2)

    def _rule(self, across: float, down: float, angle: float, darkest: int) -> None:
        """Lines these distances apart, one of each through the page's middle. With no `across`, perhaps a margin."""
        random, reach = self._random, self._side
        level, thickness = int(random.integers(30, darkest)), int(1 + self._height * _spread(0.008, 0.06, random))
        xs = np.arange(-(reach // across), reach // across + 1) * across if across else random.normal(0, reach, 2)
        ys = np.arange(-(reach // down), reach // down + 1) * down
        ends = np.array([[(x, -reach), (x, reach)] for x in xs] + [[(-reach, y), (reach, y)] for y in ys])
        if random.random() < 0.15:  # dotted
            along = (np.arange(0, 1, 5 * thickness / reach)[:, None] + (0, 1.5 * thickness / reach))[..., None]
            ends = (ends[:, None, :1] + along * np.diff(ends, axis=1)[:, None]).reshape(-1, 2, 2)
        lines = 16 * (ends @ _turn(angle) + np.array(self.ink.shape[::-1]) / 2)
        cv2.polylines(self.rules, list(lines.astype(np.int32)), False, (level,), thickness, cv2.LINE_AA, shift=4)

    def _make(self, kind: str, height: float, angle: float) -> Patch:
        random = self._random
        printed = random.random() < self._printed and kind != "sign"
        tokens = _tokens(kind, printed, random)
        if kind == "digit" and not printed and random.random() < 0.5:
            digit = tokens[0].character
            return stamp(digit, pick(pick(self._pictures, random)[digit], random), height, angle, random)
        hand = Hand(self._sources, random, pick(_PRINTED if printed else _WRITTEN, random), in_numbers=True)
        # A steep slant would pass for a turn, and digits may touch but not overlap.
        hand.slant, hand.joins, hand.gap = 0.5 * hand.slant, 0.3 * hand.joins, max(hand.gap, 10)
        pen = 0.1 if hand.style == "dots" else _spread(0.02, 0.19 if kind in ("digit", "sign") else 0.13, random)
        return write(tokens, hand, height, max(0.9, pen * height), angle, random)

    def _place(self, patch: Patch, corner: Points) -> bool:
        """Whether it fits on the page, clear of all else, and with digits of the sizes that the finder is for."""
        (x, y), (rows, columns) = corner.astype(int).tolist(), patch.ink.shape
        least, most = max(_FEWEST_PIXELS, _SMALLEST * self._side), _LARGEST * self._side
        window = np.s_[y : y + rows, x : x + columns]
        if min(x, y) < 0 or self.ink[window].shape != patch.ink.shape or (self._taken[window] & patch.ink).any():
            return False
        if not all(least <= height <= most for _, _, height in patch.digits):
            return False
        cv2.fillConvexPoly(self._taken, cv2.convexHull(cv2.findNonZero(patch.ink)) + np.array([x, y], np.int32), (255,))
        self.ink[window] |= cv2.convertScaleAbs(patch.ink, alpha=self._random.uniform(190, 255) / patch.ink.max())
        for digit, box, height in patch.digits:
            centre, half = (box[:2] + box[2:]) / 2 + (x, y), _turn(patch.angle)[1] * height / 2
            self.labels.append((digit, np.r_[box + (x, y) * 2, centre + half, centre - half].round(1).tolist()))
        return True

    def picture(self) -> Raster:
        """As a screen shows it, or as a camera does. Some are light on dark."""
        random, ink = self._random, self.ink.astype(np.float32) / 255
        light: Raster = 1 - self.rules.astype(np.float32) / 255
        darkness = random.uniform(0.75, 1.15)
        if random.random() < 0.25 and (self.labels or self.rules.any() or random.random() < 0.3):
            ink = (ink > 0.25).astype(np.float32) if random.random() < 0.2 else ink
            light *= 1 - np.minimum(1.15 * darkness * ink, 1)
            return cv2.convertScaleAbs(1 - light if random.random() < 0.35 else light, alpha=255)
        darkness = random.uniform(0.35, 1)
        pressure = 1 + pick((0.03, 0.1, 0.2), random) * self._noise(pick((1.5, self._height / 4), random))
        light = (1 - darkness * (1 - light)) * (1 - darkness * ink * pressure.clip(0.4, 1.1))
        if not self.ink.any() and not self.rules.any() and random.random() < 0.6:
            light = self._other_things()
        elif random.random() < 0.1:  # written on something that is not plain
            light *= 1 - 0.4 * darkness * self._other_things()
        light = 1.15 - light if random.random() < 0.12 else light
        light *= 1 + random.uniform(0, 0.08) * self._noise(self._side * _spread(0.08, 0.6, random))
        for _ in range(pick((0, 0, 1, 2), random)):  # a shadow, or the table beyond the paper's edge
            shadow = np.zeros((128, 128), np.float32)
            cv2.fillPoly(shadow, [random.integers(-100, 228, (3, 2), np.int32)], (random.uniform(0.1, 0.45),))
            light *= 1 - cv2.resize(cv2.GaussianBlur(shadow, (0, 0), _spread(0.6, 8, random)), light.shape[::-1])
        light = cv2.GaussianBlur(light, (0, 0), _spread(0.3, max(0.6, 0.035 * self._height), random))
        grain = darkness * pick((0, 0.008, 0.015, 0.03), random) * self._noise(pick((1, 2), random))
        return cv2.convertScaleAbs(np.maximum(light + grain, 0), alpha=random.uniform(150, 260))

    def _noise(self, grain: float) -> Raster:
        """Of deviation about 1, and smooth over `grain` pixels."""
        coarse = self._random.random([int(side / grain) + 2 for side in self.ink.shape], np.float32)
        return cv2.resize(3.5 * (coarse - 0.5), self.ink.shape[::-1], interpolation=cv2.INTER_CUBIC)

    def _other_things(self) -> Raster:
        """From 0 to 1: pictures with no writing in them, side by side."""
        count = min(1 + self._side // 200, 4)
        tiles = [
            cv2.resize(draw_negative(self._random, strokes=False, text=False), (128, 128)) for _ in range(count**2)
        ]
        grey = np.array([np.atleast_3d(tile)[..., 0] for tile in tiles], np.float32).reshape(count, count, 128, 128)
        return np.asarray(cv2.resize(np.hstack(list(np.hstack(list(grey)))) / 255, self.ink.shape[::-1]))


def _pictures(data: str) -> tuple[Pictures, Pictures]:
    """The digits of the data's training split, divided between training pages and validation pages."""
    found = [(each.label, np.asarray(each.source)) for each in list_samples(data) if each.split == "train"]
    train, validation = Pictures(), Pictures()
    for digit in string.digits:
        own = [~each if each.mean() > 127 else each for label, each in found if label == digit and each.ndim == 2]
        if len(own) < 2:
            raise CapsnetError(f"{data} must be IDX files or an .npz archive, with pictures of every digit")
        held = max(1, len(own) // _VALIDATE_EVERY)
        train[digit], validation[digit] = own[:-held], own[-held:]
    return train, validation


def generate(out: Path, data: Sequence[str], fonts: Fonts, pages: int, seed: int) -> None:
    pictures = dict(zip(("train", "validation"), zip(*map(_pictures, data), strict=True), strict=True))
    sources = {split: Sources(fonts, *collections) for split, collections in pictures.items()}
    (out / "pages").mkdir(parents=True, exist_ok=True)
    with (out / "labels.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(_COLUMNS)
        for number in tqdm(range(pages), desc="generating", disable=None):
            split, random = "train" if number % _VALIDATE_EVERY else "validation", np.random.default_rng([seed, number])
            page, path = Page(sources[split], pictures[split], random), f"pages/{number:05}.jpg"
            jpeg = cv2.imencode(".jpg", page.picture(), (cv2.IMWRITE_JPEG_QUALITY, pick((50, 80, 90, 95), random)))[1]
            (out / path).write_bytes(jpeg.tobytes())
            rows = [(path, digit, split, *places) for digit, places in page.labels]
            table.writerows(rows or [(path, "", split, *[""] * 8)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder for pages/ and labels.csv")
    parser.add_argument("data", nargs="+", help="handwritten digits: mnist, or an .npz archive")
    parser.add_argument("--fonts", help="a folder of fonts")
    parser.add_argument("--pages", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    try:
        generate(options.out, options.data, Fonts(options.fonts), options.pages, options.seed)
    except CapsnetError as error:
        parser.error(str(error))
