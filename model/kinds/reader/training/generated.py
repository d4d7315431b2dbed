"""One generated field, as a picture or as the strip that the line finder would cut from it."""

from dataclasses import dataclass, replace
from itertools import groupby

import cv2
import numpy as np
from numpy.random import Generator

from capsnet.model.arrays import Box, Floats, Raster
from capsnet.model.images.ink.paper import darker_than_paper
from capsnet.model.kinds.reader.line import other_lines
from capsnet.model.kinds.reader.line.strip import cut_strip, frame
from capsnet.model.options import OTHER
from capsnet.model.training.generated import clutter, wording
from capsnet.model.training.generated.glyphs import Glyph
from capsnet.model.training.generated.hand import Hand
from capsnet.model.training.generated.layout import Writing, set_freely, set_in_boxes
from capsnet.model.training.generated.paper import photograph, screenshot
from capsnet.model.training.generated.sheet import Sheet, choose_nib
from capsnet.model.training.generated.sources import Sources
from capsnet.model.training.generated.wording import pick

_BOXED_SHARE = 0.15
# Of the other fields. A 1 drawn straight down with a mouse must outweigh the scraps of boxes that look nearly like it.
_MOUSE_SHARE = 0.08
# How often writing on the back of the paper is all that a field shows, and how often it shows behind a number.
_ONLY_THE_BACK, _THE_BACK_TOO = 0.025, 0.05
# In a mirror, 0, 1 and 8 are themselves, and 2 and 5 each other. To teach those as no digit casts doubt on real ones.
_NO_DIGIT_MIRRORED = 3, 4, 6, 7, 9
# How often a field with a number, and one without, is replaced by a scrap that the line finder may take for writing.
_MISLED_BY_PAPER, _MISLED_BY_NOTHING = 0.012, 0.6


@dataclass(frozen=True)
class LabelledStrip:
    strip: Raster  # [H, W], ink light
    text: str
    boxes: Floats | None = None  # [characters, 4]: left, top, right and bottom in the strip, where they are known


@dataclass(frozen=True)
class DrawnField:
    grey: Raster  # the picture
    text: str
    sheet: Sheet
    bounds: Box  # of the writing, in the glyphs' units
    boxes: Floats  # of the characters of `text`, in the same
    has_neighbours: bool


def draw_field(sources: Sources, random: Generator) -> DrawnField:
    pitch = random.uniform(75, 190) if random.random() < _BOXED_SHARE else None
    hand = Hand(sources, random, "mouse" if not pitch and random.random() < _MOUSE_SHARE else None, in_numbers=True)
    if hand.style != "segments" and random.random() < _ONLY_THE_BACK:
        return _seen_through(hand, random)
    if pitch:
        writing = set_in_boxes(wording.boxed_field(random), hand, pitch, random)
    else:
        tokens = wording.ones(random) if hand.style == "mouse" else wording.free_field(hand.prints, random)
        writing = set_freely(tokens, hand, random)
    boxes, bounds = _boxes(writing)
    sheet = Sheet(frame(_as_found(bounds, pitch is not None, random)))
    plain = random.random() < (0.9 if hand.style == "mouse" else 0.5 if hand.prints else 0.2)  # no rules or neighbours
    strays = [] if plain else clutter.stray_marks(bounds, hand, random)
    _write(sheet, writing, strays, hand, random)
    if pitch:
        clutter.draw_boxes(sheet, len(writing.tokens), pitch, random)
    elif not plain:
        clutter.draw_rules(sheet, bounds, random)
    on_screen = plain and random.random() < (0.85 if hand.style == "mouse" else 0.4)
    grey = screenshot(sheet) if on_screen else photograph(sheet, random)
    labels = [token.label for token in writing.tokens]
    return DrawnField(grey, "".join(labels), sheet, bounds, boxes[[bool(label) for label in labels]], bool(strays))


def _boxes(writing: Writing) -> tuple[Floats, Box]:
    """Each token's box, and the one around them all."""
    boxes = np.array([[*glyph.points.min(axis=0), *glyph.points.max(axis=0)] for glyph in writing.glyphs])
    boxes += (-4, -4, 4, 4)  # the pen's own width
    (left, top), (right, bottom) = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
    return boxes, (left, top, right, bottom) if bottom - top >= 60 else (left, 0, right, 100)  # nothing, or a dash


def _write(sheet: Sheet, writing: Writing, strays: list[Glyph], hand: Hand, random: Generator) -> None:
    """With the strokes that strike its digits out, and perhaps what shows through behind it."""
    nib = choose_nib(sheet.scale, random, 11 if hand.style == "dots" else 7.5)
    if any(token.label for token in writing.tokens) and random.random() < _THE_BACK_TOO:
        back = _mirrored(set_freely(wording.digits(random), hand, random)).strokes
        shift = random.uniform(sheet.view[0] + 60, sheet.view[2] + 100), random.normal(0, 30)
        sheet.write([glyph.moved(glyph.points + shift) for glyph in back], nib, random)
        sheet.writing = cv2.convertScaleAbs(cv2.blur(sheet.writing, (5, 5)), alpha=random.uniform(0.08, 0.25))
    sheet.write(writing.strokes + strays, nib, random)
    for struck, run in groupby(zip(writing.tokens, writing.glyphs, strict=True), lambda pair: pair[0].kind == "struck"):
        if struck:
            tokens, glyphs = zip(*run, strict=True)
            strike = clutter.strike_through(list(glyphs), "".join(token.character for token in tokens), random)
            sheet.write([strike], pick((nib, choose_nib(sheet.scale, random, 5.5)), random), random)


def _mirrored(writing: Writing) -> Writing:
    """It runs leftwards from 0."""
    glyphs, ligatures = (
        [glyph.moved(glyph.points * (-1, 1)) for glyph in part[::-1]] for part in (writing.glyphs, writing.ligatures)
    )
    return replace(writing, tokens=writing.tokens[::-1], glyphs=glyphs, ligatures=ligatures)


def _seen_through(hand: Hand, random: Generator) -> DrawnField:
    """Only a number on the back of the paper: mirrored, soft and faint. It is no number, but the field is not blank."""
    tokens = [wording.digit_token(pick(_NO_DIGIT_MIRRORED, random)) for _ in range(random.integers(1, 6))]
    writing = _mirrored(set_freely(tokens, hand, random))
    boxes, bounds = _boxes(writing)
    sheet = Sheet(frame(_as_found(bounds, False, random)))
    sheet.write(writing.strokes, choose_nib(sheet.scale, random), random)
    soft = cv2.GaussianBlur(sheet.writing, (0, 0), random.uniform(0.5, 3))
    sheet.writing = cv2.convertScaleAbs(soft, alpha=random.uniform(0.4, 1))
    if random.random() < 0.3:
        clutter.draw_rules(sheet, bounds, random)
    return DrawnField(photograph(sheet, random), OTHER * len(tokens), sheet, bounds, boxes, False)


def generate_strip(sources: Sources, height: int, random: Generator) -> LabelledStrip:
    """The line finder is too slow to run on every field, so its cut and its slips are imitated."""
    field = draw_field(sources, random)
    misleads = not field.has_neighbours and random.random() < (_MISLED_BY_PAPER if field.text else _MISLED_BY_NOTHING)
    if misleads and (scrap := _misleading_strip(field.grey, bool(field.text), height, random)) is not None:
        return LabelledStrip(scrap, "", np.zeros((0, 4), np.float32))
    strength = _cropped(darker_than_paper(field.grey, 21), field.sheet, field.bounds, random)
    (rows, columns), stretch = strength.shape, float(np.exp(random.normal(0, 0.1)))
    # The writing sets the contrast. Where nothing is written, the finder takes whatever it sees for writing.
    written = strength * (field.sheet.writing[::2, ::2] > 0) if field.sheet.writing.any() else strength
    strip, _ = cut_strip(strength, written, (0, 0, columns, rows), height, stretch)

    left, top, right, bottom = field.sheet.view
    scale = np.array([strip.shape[1] / (right - left), height / (bottom - top)] * 2)
    boxes = ((field.boxes - (left, top, left, top)) * scale).astype(np.float32)
    return LabelledStrip(cv2.convertScaleAbs(strip, alpha=random.uniform(0.7, 1.25)), field.text, boxes)


def _misleading_strip(grey: Raster, has_number: bool, height: int, random: Generator) -> Raster | None:
    """What the line finder cuts where there is no number, or when it takes the paper between the strokes for ink."""
    zoom = random.uniform(0.9, 2)
    picture = cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    lines = list(other_lines(picture, height, "light" if has_number else "auto"))
    return pick(pick(lines, random).cuts, random).strip if lines else None


def _as_found(bounds: Box, boxed: bool, random: Generator) -> Box:
    """The line finder may lose a faint tail, or take in a rule or a piece of the next line."""
    left, top, right, bottom = bounds
    height = bottom - top
    above, below = (height * pick((0, 0, 0, 0, 0, 0, 0.1, 0.2, 0.5), random) * random.random() for _ in range(2))
    before, after = (height * pick((0, 0, 0.1, 0.3, 0.8), random) * random.random() for _ in range(2))
    if boxed and random.random() < 0.25:  # the boxes too were taken for writing
        above, below, before, after = random.uniform(10, 55, 4)
    elif height > 135:  # long tails are cut short
        above, below = (
            above - random.uniform(0, 0.25) * max(-top, 0),
            below - random.uniform(0, 0.6) * max(bottom - 105, 0),
        )
    slip = random.normal(0, 0.04 * height, 2)
    return left - before, top - above + slip[0], right + after, bottom + below + slip[1]


def _cropped(strength: Raster, sheet: Sheet, bounds: Box, random: Generator) -> Raster:
    """Some pictures end right beside the writing or just inside it, and the strip is empty from there on."""
    if random.random() < 0.6:
        return strength
    # An upright rule must outrun the digits, or nothing would tell it from a 1.
    least = 20 if sheet.rules[len(sheet.rules) // 2].any() else -8
    outwards = np.array([-1, -1, 1, 1]) * random.uniform((-14, least, -12, least), 36)
    edges = (bounds + outwards - sheet.view[:2] * 2) * len(strength) / (sheet.view[3] - sheet.view[1])
    left, top, right, bottom = np.maximum(edges, 0).astype(int)
    cropped = np.zeros_like(strength)
    cropped[top : bottom + 1, left : right + 1] = strength[top : bottom + 1, left : right + 1]
    return cropped
