"""What shares a field with its number: boxes, rules, underlines, and pieces of the neighbours."""

import numpy as np
from numpy.random import Generator

from capsnet.model.arrays import Box
from capsnet.model.training.generated import wording
from capsnet.model.training.generated.glyphs import Glyph, from_path
from capsnet.model.training.generated.hand import Hand
from capsnet.model.training.generated.layout import set_freely
from capsnet.model.training.generated.mark_paths import LEVEL_STRIKE, MARKS, RISING_STRIKE, STRIKES
from capsnet.model.training.generated.sheet import Sheet
from capsnet.model.training.generated.wording import pick

_FAR = 400  # beyond any view


def draw_boxes(sheet: Sheet, count: int, pitch: float, random: Generator) -> None:
    """A row of joined boxes, of separate ones, or a comb whose teeth rise from the baseline."""
    top, bottom = -random.uniform(12, 65), 100 + random.uniform(9, 55)
    width, level = random.uniform(2, 9), int(random.integers(70, 256))
    style, lean = pick(("joined", "joined", "joined", "separate", "comb"), random), random.normal(0, 2)
    inset = random.uniform(0.03, 0.09) * pitch if style == "separate" else 0
    dash = int(random.integers(5, 10)) if random.random() < 0.12 else 0
    lost = pick((0, 0, 0, 0, 0.6), random)  # the share of the sides that the scan or the crop has lost
    if lost:  # without its corners, only its length tells a side from a 1
        top, bottom = -_FAR, _FAR
    teeth = random.uniform(55, 85) if style == "comb" and not lost else top
    for index in range(count):
        left, right = index * pitch + inset, (index + 1) * pitch - inset
        for y in (bottom,) if style == "comb" else (top, bottom):
            if random.random() >= lost:
                sheet.rule((left, y), (right, y), width, level)
        for x in (left, right) if inset or index == count - 1 else (left,):
            if random.random() >= lost:
                sheet.rule((x + lean, teeth), (x - lean, bottom), width * random.uniform(0.5, 1.2), level, dash)
    if random.random() < 0.3:  # the table's own frame is bolder
        x = pick((-4, count * pitch + 4), random)
        sheet.rule((x, -_FAR), (x, _FAR), random.uniform(6, 24), 255)


def draw_rules(sheet: Sheet, bounds: Box, random: Generator) -> None:
    """The lines of a table or an exercise book, which the writing may run into."""
    left, top, right, bottom = bounds
    crowding = pick((0.6, 0.6, 0.6, 3), random)  # the cell of a dense table has rules on most sides
    width, level = random.uniform(2, 9), int(random.integers(40, 256))
    dash = int(random.integers(6, 16)) if random.random() < 0.45 else 0
    tilt, span = random.normal(0, pick((0.01, 0.01, 0.05), random)), (sheet.view[0], sheet.view[2])

    def across(y: float, level: int) -> None:
        sheet.rule((span[0], y), (span[1], y + tilt * (span[1] - span[0])), width, level, dash)

    if random.random() < 0.35 * crowding:
        across(bottom + random.normal(-7, 14), level)
        if random.random() < 0.5:
            across(top - random.normal(12, 16), level)
    if random.random() < 0.08:  # it must be faint, or it would strike the number out
        across(random.uniform(top, bottom), level // 4)
    for x, outwards in ((left, -1), (right, 1)):
        if random.random() < 0.2 * crowding:
            x += outwards * random.uniform(-24, 36)
            for _ in range(pick((1, 1, 1, 2), random)):
                lean = random.normal(0, 10)
                sheet.rule((x - lean, -_FAR), (x + lean, _FAR), random.uniform(2, 12), int(random.integers(90, 256)))
                x += outwards * random.uniform(12, 26)
    if random.random() < 0.07:  # squared paper
        step, level = random.uniform(30, 130), int(random.integers(20, 90))
        for x in np.arange(span[0] + random.uniform(0, step), span[1], step):
            sheet.rule((x, -_FAR), (x + _FAR * tilt, _FAR), width / 2, level)
        for y in np.arange(sheet.view[1] + random.uniform(0, step), sheet.view[3], step):
            sheet.rule((span[0], y), (span[1], y), width / 2, level)


def strike_through(glyphs: list[Glyph], text: str, random: Generator) -> Glyph:
    """Strokes that cancel these neighbouring glyphs, which spell `text`. Mostly that is one line through them all."""
    level = [LEVEL_STRIKE] * (0 if text == "7" else 1 if len(text) == 1 else 14)
    strike = from_path(pick((*STRIKES, *level, *[RISING_STRIKE] * (text != "0")), random), 5, random)
    points = np.concatenate([glyph.points for glyph in glyphs])
    low, high = points.min(axis=0), points.max(axis=0)
    size = max(high[0] - low[0], 50) + random.uniform(20, 60), (high[1] - low[1]) * random.uniform(0.8, 1.2)
    return strike.moved((strike.points / 100 - 0.5) * size + (low + high) / 2)


def stray_marks(bounds: Box, hand: Hand, random: Generator) -> list[Glyph]:
    """Written in the number's own ink: the lines above and below, an underline, and specks."""
    left, top, right, bottom = bounds
    marks = []
    for side in (-1, 1):
        if random.random() < 0.12:
            tokens = (wording.number if random.random() < 0.7 else wording.word)(random)[:5]
            strokes = set_freely(tokens, hand, random).strokes
            points = np.concatenate([glyph.points for glyph in strokes])
            gap = random.uniform(-8, 30)
            y = top - gap - points[:, 1].max() if side < 0 else bottom + gap - points[:, 1].min()
            shift = np.array([left + random.normal(0, 40), y])
            marks += [glyph.moved(glyph.points + shift) for glyph in strokes]
    if random.random() < 0.1:
        line = from_path("0,0 50,-2 100,0", 3, random)
        stretch = np.array([(right - left) * random.uniform(0.7, 1.3) / 100, 1.5])
        marks.append(line.moved(line.points * stretch + (left + random.normal(-5, 12), bottom + random.uniform(0, 26))))
    if random.random() < 0.04:  # a tick or a cross under the number
        cross = from_path(pick(MARKS["X"], random), 8, random)
        shift = np.array([random.uniform(left, right + 20), bottom + random.uniform(-12, 20)])
        marks.append(cross.moved(cross.points * random.uniform(0.5, 1) + shift))
    if random.random() < 0.1:
        speck = np.array([random.uniform(left - 30, right + 30), top - random.uniform(-10, 25)])
        marks.append(Glyph(np.array([speck, speck + random.normal(0, 6, 2)])))
    return marks
