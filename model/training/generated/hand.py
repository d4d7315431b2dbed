"""A writer, or a printer: the shape and size that each token gets."""

import numpy as np
from numpy.random import Generator

from capsnet.model.training.generated.digit_paths import DIGIT_PATHS, FORMS
from capsnet.model.training.generated.displays import Display, dotted
from capsnet.model.training.generated.glyphs import Glyph, Points, from_path, spline
from capsnet.model.training.generated.mark_paths import CLOSING_DASHES, MARKS
from capsnet.model.training.generated.sources import Sources
from capsnet.model.training.generated.wording import Token, pick

# Where the digits come from, and how often. A mixed hand takes each from the paths or the pictures.
_WRITTEN = {"paths": 11, "mixed": 9, "pictures": 7, "bold pictures": 2, "traced font": 1, "mouse": 1}
_PRINTED = {"font": 9, "segments": 2, "dots": 1}
_STYLES = [style for style, share in (_WRITTEN | _PRINTED).items() for _ in range(share)]
# In an old-style hand, how far each digit's top and bottom lie from those of the line.
_OLD_STYLE = {"0": (30, 0), "1": (18, 0), "2": (22, 0), "3": (14, 25), "4": (5, 20), "5": (0, 35)}
_OLD_STYLE |= {"6": (-22, 0), "7": (18, 42), "8": (-12, 0), "9": (22, 48)}


class Hand:
    def __init__(self, sources: Sources, random: Generator, style: str | None = None, in_numbers: bool = False) -> None:
        """`style` is one of those above, or "forms" for pen paths that are clear even alone."""
        self._sources, self._random = sources, random
        self.style = style = style or pick(_STYLES, random)
        self.prints = style in _PRINTED
        self._font, self._display = sources.fonts.choose(random), Display.choose(random)
        self._writer, self._dot_rows = random.random(), pick((7, 7, 9), random)
        self._care = 0.0 if self.prints else random.uniform(0.3, 1.4)  # scales every irregularity
        self._width = float(np.exp(random.normal(-0.04, 0.14) if self.prints else random.triangular(-0.5, -0.08, 0.6)))
        self._old_style = random.uniform(0.3, 1.3) if random.random() < 0.25 and not self.prints else 0.0
        self._bend = pick((0.5, 3 + 4 * self._care, 3 + 4 * self._care), random)
        self._hooks = pick((0, 0, 0.15, 0.5), random)
        # Bare strokes that outgrow the other digits. A digit on its own has none to outgrow.
        self._tall_ones = in_numbers and not self.prints and random.random() < 0.15
        self._paths: dict[str, str] = {}  # the form that this hand usually gives each digit
        upright = (self.prints and style != "segments") or random.random() < 0.3
        self.slant = random.normal(0, 0.03) if upright else float(np.clip(random.normal(0.2, 0.25), -0.35, 0.9))
        self.slant *= 0.4 if style == "segments" else 1
        self.joins = 0.0 if self.prints else pick((0, 0, 0, 0.15, 0.4, 0.8), random)
        self.gap = random.triangular(2, 12, 36) if self.prints else pick((-2, 4, 8, 12, 15, 18, 24, 32, 48), random)
        self.gap += 16 * (style == "dots") + 6 * (style == "segments")
        self.tucks = style == "segments" and random.random() < 0.8  # a display's point takes no room of its own
        self.gap_spread = self._care * (4 + 0.2 * abs(self.gap)) or 1.5
        if style == "mouse":  # it draws a 1 straight down, which only its ends tell from a rule
            self._care, self._bend, self._hooks, self.slant, self.joins = random.uniform(0, 0.55), 0, 0, 0, 0
            self._old_style, self.gap = 0, random.uniform(5, 70)

    def write(self, token: Token) -> Glyph:
        """Upright, with its left edge at 0."""
        glyph = self._shape(token)
        points = glyph.points * (self._width, 1) if self.prints else self._varied(glyph.points, token)
        if token.character == "1" and self._tall_ones:
            points = (points - (0, 50)) * (1, self._random.uniform(1, 1.5)) + (0, 50)
        if token.kind == "raised":
            points = points * (0.6, 0.56) + (0, -20 * self._writer)
        elif token.kind == "sideways":
            points = (points - points.mean(axis=0))[:, ::-1] * pick(((1.5, -1.5), (-1.5, 1.5)), self._random) + 50
        return glyph.moved(points - (points[:, 0].min(), 0))

    def _shape(self, token: Token) -> Glyph:
        random, style, character = self._random, self.style, token.character
        if token.kind == "space":
            return Glyph(np.array([[0.0, 50], [random.uniform(10, 40), 50]]), starts=())
        if token.kind == "scribble":
            return _scribble(random)
        if self.prints:
            return self._printed("\N{EN DASH}" if character == "-" and self._writer < 0.3 else character)
        if style == "traced font" and character.isalnum():
            return self._sources.fonts.glyph(character, self._font, filled=False)
        if not character.isdigit():
            paths = CLOSING_DASHES if token == Token("ignored", "-") else MARKS[character]
            return from_path(pick(paths, random), 3 if character.isalpha() else 1.5, random)
        if character == "1" and (style == "mouse" or self._tall_ones):
            return from_path("30,0 30,100", 2 * self._care if style == "mouse" else 3, random)
        copies = "pictures" in style or (style == "mixed" and random.random() < 0.6)
        if copies and (glyph := self._sources.written(character, style == "bold pictures", random)):
            return glyph
        if character not in self._paths or random.random() < 0.3:
            self._paths[character] = pick(FORMS[int(character)] if style == "forms" else DIGIT_PATHS[character], random)
        glyph = from_path(self._paths[character], 1 + 2.4 * self._care, random)
        return _with_hook(glyph, random) if random.random() < self._hooks else glyph

    def _printed(self, character: str) -> Glyph:
        if self.style == "dots":
            return dotted(self._sources.fonts.glyph(character, self._font, filled=False), self._dot_rows)
        shown = self._display.show(character, self._random) if self.style == "segments" else None
        return shown or self._sources.fonts.glyph(character, self._font, filled=True)

    def _varied(self, points: Points, token: Token) -> Points:
        """Bent, leaned, stretched and moved a little, as no two of a writer's digits are alike."""
        noise = self._random.standard_normal(14)
        care = self._care
        waves = np.sin(points @ (0.028 * noise[:4].reshape(2, 2)) + 3 * noise[4:6])
        points = points + self._bend * waves * (1, 1.2) - (30, 60)
        size = np.exp(0.09 * care * noise[6])
        stretch = [
            [self._width * np.exp(0.12 * care * noise[7]), 0.08 * care * noise[8]],
            [0.015 * self._bend * noise[9], 1],
        ]
        points = points @ (size * np.array(stretch)) + (0, 60 + 5 * care * noise[10])
        if token.kind == "digit":
            top, bottom = _OLD_STYLE[token.character]
            share = self._old_style * (1 + 0.3 * noise[11])
            points[:, 1] += share * (top + (bottom - top) * points[:, 1] / 100)
        return np.asarray(points)


def _with_hook(glyph: Glyph, random: Generator) -> Glyph:
    """The pen lands before the first stroke starts, or drags after the last one ends."""
    length, bend = random.uniform(8, 26), random.normal(0, 3, 2)
    if random.random() < 0.5:
        first, away = glyph.points[0], np.array([-1, random.uniform(-0.2, 1.2)]) * length
        points = np.concatenate([[first + away, first + away / 2 + bend], glyph.points])
        return Glyph(points, (0, *(start + 2 for start in glyph.starts[1:])), ordered=True)
    last, away = glyph.points[-1], np.array([1, random.uniform(-1.2, 0.3)]) * length
    return glyph.moved(np.concatenate([glyph.points, [last + away / 2 + bend, last + away]]))


def _scribble(random: Generator) -> Glyph:
    """With enough turns that it is rarely a digit by chance. Some drift rightwards, and some are a dense blot."""
    turns, chance = int(random.integers(8, 16)), random.random()
    points = random.uniform(0, 100, (turns, 2))
    if chance < 0.4:
        points[:, 0] = 0.4 * points[:, 0] + np.arange(turns) * random.uniform(4, 14)
    elif chance < 0.65:
        points = random.uniform(0, (random.uniform(40, 90), 100), (3 * turns, 2))
    return Glyph(spline(points), ordered=True)
