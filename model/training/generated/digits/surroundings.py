"""One digit where people find it: in a table's cell, in a form's box, on a meter.

Each function gives the picture, and the digit's own ink in it.
"""

import cv2
import numpy as np
from numpy.random import Generator

from capsnet.model.arrays import Raster
from capsnet.model.images.ink.paper import square
from capsnet.model.training.generated.clutter import draw_boxes
from capsnet.model.training.generated.digits.drawing import any_hand, drawn, inked, placed
from capsnet.model.training.generated.hand import Hand
from capsnet.model.training.generated.layout import set_in_boxes
from capsnet.model.training.generated.paper import photograph
from capsnet.model.training.generated.sources import Sources
from capsnet.model.training.generated.wording import digit_token

Scene = tuple[Raster, Raster]


def cell(digit: int, sources: Sources, random: Generator) -> Scene:
    """Cut from a photographed puzzle or table, with some of its border. Most are small, and black and white."""
    side = 56
    hand = Hand(sources, random, "font") if random.random() < 0.85 else any_hand(sources, random)
    glyph = drawn([digit_token(digit)], hand, random)
    x, y = random.normal(side / 2, 3.5, 2)
    ink = placed(glyph, (side, side), random.uniform(0.36, 0.75) * side, x, y, random.uniform(0.85, 1.2))
    rest = np.zeros_like(ink)
    for _ in range(random.choice([0, 0, 1, 1, 2, 3])):
        depth, (start, end) = random.uniform(0, 10), random.exponential(5, 2)
        line = np.array([(start, depth), (side - end, depth + random.normal(0, 1.5))], np.int32)
        cv2.polylines(rest, [line], False, (255,), int(random.integers(1, 6)), cv2.LINE_AA)
        rest = np.rot90(rest, int(random.integers(1, 4))).copy()
    if random.random() < 0.15:  # dirt
        for spot in random.normal(random.uniform(0, side, 2), 7, (random.integers(3, 30), 2)):
            cv2.circle(rest, spot.astype(int).tolist(), int(random.integers(2)), (255,), -1)
    if random.random() < 0.2:  # blotted print, whose loops may close
        ink = cv2.dilate(ink, square(3))
    soft = cv2.GaussianBlur(cv2.max(ink, rest), (0, 0), random.uniform(0.6, 2.2))
    small = int(random.integers(22, 38))
    picture, ink = (cv2.resize(plane, (small, small), interpolation=cv2.INTER_AREA) for plane in (soft, ink))
    if random.random() < 0.7:
        grainy = picture + random.normal(0, random.uniform(0, 10), picture.shape)
        picture = np.where(grainy > random.uniform(0.14, 0.5) * picture.max(), 255, 0).astype(np.uint8)
    return picture, ink


def box(digit: int, sources: Sources, random: Generator) -> Scene:
    """Written in a printed box, up to one of its sides or over it."""
    pitch = random.uniform(85, 130)
    sheet = inked(set_in_boxes([digit_token(digit)], any_hand(sources, random), pitch, random).strokes, random)
    draw_boxes(sheet, 1, pitch, random)
    return photograph(sheet, random), sheet.writing[::2, ::2]


def crop(digit: int, sources: Sources, random: Generator) -> Scene:
    """Bold, small and out of focus, with hardly any paper around it."""
    glyph = cv2.dilate(np.pad(drawn([digit_token(digit)], any_hand(sources, random), random), 4), square(3))
    rows = int(random.integers(18, 40))
    shape = rows, max(rows // 2, round(rows * random.uniform(0.9, 1.2) * glyph.shape[1] / len(glyph)))
    ink = placed(glyph, shape, random.uniform(0.85, 1.05) * rows, shape[1] / 2, rows / 2)
    soft = cv2.GaussianBlur(ink / 255, (0, 0), random.uniform(0.02, 0.055) * rows)
    grey = random.uniform(150, 240) - random.uniform(60, 150) * soft + random.normal(0, random.uniform(0, 3), shape)
    return grey.clip(0, 255).astype(np.uint8), ink


def meter(digit: int, sources: Sources, random: Generator, halfway: bool = False) -> Scene:
    """A wheel or a display, cropped narrowly from a poor photo: with its window, its marks and its neighbours.

    A wheel that is `halfway` to the next digit shows only a part of each.
    """
    rows, columns = shape = 80, int(random.integers(36, 60))
    hand = Hand(sources, random, "segments" if random.random() < 0.4 and not halfway else "font")

    def source(digit: int) -> Raster:
        return drawn([digit_token(digit)], hand, random)

    glyph, height = source(digit), random.uniform(0.66 if halfway else 0.45, 0.8) * rows
    stretch = min(random.uniform(0.65, 1.1), 0.85 * columns * len(glyph) / (height * glyph.shape[1]))
    x, y = random.normal((columns / 2, rows / 2), (2.5, 3))
    rolled = halfway or random.choice([0, 0, 0, 0, 1, -1]) * (hand.style == "font")  # the wheel is going up or down
    pitch = random.uniform(1.08, 1.3) * height
    y -= random.uniform(0.4, 0.6) * pitch if halfway else rolled * random.uniform(0, 0.45) * (rows - height)
    ink = placed(glyph, shape, height, x, y, stretch)
    marks = ink.copy()
    if random.random() < 0.3:  # the picture's edge cuts a neighbour
        step = random.choice([-1, 1]) * (columns / 2 + random.uniform(0.07, 0.22) * height)
        marks |= placed(source(int(random.integers(10))), shape, height, columns / 2 + step, y, stretch)
    if rolled:
        marks |= placed(source((digit + rolled) % 10), shape, height, x, y + rolled * pitch, stretch)
    if random.random() < 0.35:
        marks |= _scraps(shape, x, y, height, random)
    if random.random() < 0.2:  # a scale
        marks[int(random.integers(6)) :: int(random.integers(4, 14)), -int(random.integers(5, 11)) :] = 255
    if random.random() < 0.25:  # a tick or a glint
        spot = random.normal((x, y), (0.25 * columns, 0.4 * height))
        spot += random.choice([-0.4, 0.4]) * np.array([columns, height])
        start, end = random.normal(spot, (1.5, 4), (2, 2)).astype(int).tolist()
        cv2.line(marks, start, end, (200,), 3)
    blurred = cv2.GaussianBlur(marks / 255 + _window(shape, random), (0, 0), random.uniform(0.5, 2.2))
    if random.random() < 0.3:  # a camera's sharpening leaves a halo
        blurred += random.uniform(0, 1.2) * (blurred - cv2.GaussianBlur(blurred, (0, 0), 3))
    light = cv2.resize(random.normal(1, 0.18, (4, 3)), (columns, rows), interpolation=cv2.INTER_CUBIC)
    glare = cv2.resize(random.normal(0, 0.12, (3, 2)), (columns, rows), interpolation=cv2.INTER_CUBIC)
    tones: Raster = blurred * light + glare
    zoom = random.uniform(0.45, 1.3)
    tones, ink = (cv2.resize(plane, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA) for plane in (tones, ink))
    contrast = random.uniform(35, 150)
    grey = random.uniform(30, 230 - contrast) + contrast * tones + random.normal(0, random.uniform(0, 3), tones.shape)
    picture = grey.clip(0, 255).astype(np.uint8)
    return picture if random.random() < 0.5 else 255 - picture, ink


def _scraps(shape: tuple[int, int], x: float, y: float, height: float, random: Generator) -> Raster:
    """What shows of a frame close around a digit of that centre and height. They are thinner than its strokes."""
    scraps = np.zeros(shape, np.uint8)
    reach = np.array([0.32, 0.5]) * height + random.uniform(4, 11, 2)
    corners = (x, y) + reach * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    for start, end in zip(corners, np.roll(corners, 1, axis=0), strict=True):
        if random.random() < 0.6:
            ends = start + random.uniform((-0.1, 0.55), (0.45, 1.1))[:, None] * (end - start)
            level, width = int(random.integers(90, 256)), int(random.integers(1, 4))
            cv2.polylines(scraps, [ends.astype(np.int32)], False, (level,), width)
    return scraps


def _window(shape: tuple[int, int], random: Generator) -> Raster:
    """The lit and shaded edges of an opening, where 0 is its ground and 1 is as strong as the digit."""
    tones = np.zeros(shape)
    for edge in (tones, tones[::-1], tones.T, tones.T[::-1]):
        if random.random() < 0.65:
            depth = int(random.uniform(0.04, 0.22) * len(edge))
            edge[:depth] = random.normal(0.1, 0.6)
            if random.random() < 0.65:
                start, end = random.exponential(0.1 * edge.shape[1], 2).astype(int)
                edge[max(0, depth - int(random.integers(2, 6))) : depth, start : -1 - end] = random.uniform(0.3, 1.1)
    return tones
