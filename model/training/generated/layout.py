"""Set a hand's glyphs in a line, freely or in boxes, and join some of them."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from capsnet.model.training.generated.glyphs import Glyph, Points
from capsnet.model.training.generated.hand import Hand
from capsnet.model.training.generated.wording import Token, pick

_ALONG = np.linspace(0, 1, 7)[:, None]


@dataclass(frozen=True)
class Writing:
    tokens: list[Token]
    glyphs: list[Glyph]  # one for each token
    ligatures: list[Glyph]

    @property
    def strokes(self) -> list[Glyph]:
        return [glyph for glyph in self.glyphs + self.ligatures if glyph.starts]


def set_freely(tokens: list[Token], hand: Hand, random: Generator) -> Writing:
    glyphs, x, tabular = [], 0.0, random.random() < 0.7
    shrinking = 0 if hand.prints or random.random() < 0.7 else random.uniform(-0.1, 0.4) / len(tokens)
    for index, token in enumerate(tokens):
        glyph = hand.write(token)
        anchor = np.array([0, 70])
        points = (glyph.points - anchor) * (1 - shrinking * index) + anchor
        width = points[:, 0].max()
        # A narrow glyph needs paper on both sides, or the pen's width would merge it with its neighbours.
        room = max(0, (50 if hand.prints and tabular and token.kind == "digit" else 24) - width) / 2
        if token.kind == "point":
            room = -(hand.gap + width) / 2 + 3 if hand.tucks else random.uniform(4 - 0.6 * hand.gap, 10)
        elif token.character == "/":  # it overhangs its neighbours
            room = -random.uniform(0, 0.3) * width
        glyphs.append(glyph.moved(points + np.array([x + room, 0])))
        x += pick((0, 0, 10, 30, 50), random) * random.random() if token.kind in ("minus", "ignored") else 0
        x += width + 2 * room + max(hand.gap + random.normal(0, hand.gap_spread), -0.2 * width)
    ligatures = [
        ligature
        for index in range(len(tokens) - 1)
        if (ligature := _ligature(tokens[index : index + 2], glyphs[index : index + 2], hand, random))
    ]
    tilt = random.normal(0, 0.02) if hand.prints else random.normal(-0.015, 0.06)
    tilt = float(np.clip(tilt, -60 / x, 60 / x)) if x > 0 else 0
    lean = np.array([[1, tilt], [-hand.slant, 1]])
    return Writing(tokens, *([glyph.moved(glyph.points @ lean) for glyph in part] for part in (glyphs, ligatures)))


def set_in_boxes(tokens: list[Token], hand: Hand, pitch: float, random: Generator) -> Writing:
    """Box k runs from `k * pitch` to the next."""
    glyphs, unevenness = [], 0 if hand.prints else pick((0.3, 0.3, 1), random)  # each box is filled in on its own
    for index, token in enumerate(tokens):
        glyph = hand.write(token)
        size = np.exp(unevenness * random.uniform(-0.4, 0.2))
        points = (glyph.points - (0, 50)) @ np.array([[size, 0], [-0.6 * hand.slant * size, size]])
        left, right = points[:, 0].min(), points[:, 0].max()
        squeeze = min(1, 0.9 * pitch / max(right - left, 1))
        slack = pitch - squeeze * (right - left)
        x = (index + 0.5) * pitch + random.normal(0, 0.17 * slack + 2)
        centred = (points - ((left + right) / 2, 0)) * (squeeze, 1)
        glyphs.append(glyph.moved(centred + np.array([x, 50 + random.normal(0, 2 + 12 * unevenness)])))
    return Writing(tokens, glyphs, [])


def _ligature(tokens: list[Token], glyphs: list[Glyph], hand: Hand, random: Generator) -> Glyph | None:
    """The track of a pen that is not lifted between two glyphs. Zeros are joined along their tops."""
    first, second = glyphs
    if hand.prints or first.filled or not all(token.character.isalnum() and token.label for token in tokens):
        return None
    zeros = tokens[0].character == tokens[1].character == "0"
    eagerness = 0.7 if tokens[0].character.islower() else 3 * hand.joins if zeros else hand.joins
    if random.random() >= eagerness:
        return None
    start = first.points[-1] if first.ordered and not zeros else _furthest(first.points, (0.5, -1))
    end = second.points[0] if second.ordered and not zeros else _furthest(second.points, (-0.5, -1))
    if start[0] < first.points[:, 0].mean():  # a stroke that ends leftwards would strike through its own digit
        return None
    sag = np.array([random.normal(0, 4), random.uniform(-4, 14)])
    return Glyph(start + _ALONG * (end - start) + 4 * _ALONG * (1 - _ALONG) * sag)


def _furthest(points: Points, direction: tuple[float, float]) -> Points:
    return np.asarray(points[(points @ direction).argmax()])
