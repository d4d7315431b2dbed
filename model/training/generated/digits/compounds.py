"""Characters that are no single digit."""

import numpy as np
from numpy.random import Generator

from capsnet.model.arrays import Raster
from capsnet.model.training.generated.clutter import draw_boxes, strike_through
from capsnet.model.training.generated.digits.drawing import any_hand, drawn, inked
from capsnet.model.training.generated.digits.surroundings import meter
from capsnet.model.training.generated.hand import Hand
from capsnet.model.training.generated.layout import set_freely, set_in_boxes
from capsnet.model.training.generated.sources import Sources
from capsnet.model.training.generated.wording import Token, digit_token, pick

# No character that someone's digit resembles, such as B, g, h, I, l, O, q, S, T, y or Z.
_PRINTED_SIGNS, _WRITTEN_SIGNS = "EHKMNRUVWXkmnwx#%*+=@?", "EHKMNVWX+-=#*~>^?"


def several(sources: Sources, random: Generator) -> Raster:
    """Touching, apart or in adjacent boxes."""
    hand, count = any_hand(sources, random), pick((2, 2, 2, 2, 2, 3, 4), random)
    tokens = [digit_token(pick((1, 1, 1, *range(10)), random)) for _ in range(count)]
    if random.random() < 0.55:
        return np.pad(drawn(tokens, hand, random), 8)
    pitch = random.uniform(85, 130)
    sheet = inked(set_in_boxes(tokens, hand, pitch, random).strokes, random)
    draw_boxes(sheet, count, pitch, random)
    return np.maximum(sheet.writing, sheet.rules)


def halfway(sources: Sources, random: Generator) -> Raster:
    """A meter's wheel between two digits."""
    return meter(int(random.integers(10)), sources, random, halfway=True)[0]


def signed(sources: Sources, random: Generator) -> Raster:
    """With a minus or a plus before it, or a point or a comma on either side."""
    sign, hand = pick("---+.....,,", random), any_hand(sources, random)
    hand.gap, hand.gap_spread, hand.joins = random.uniform(12, 26), 0, 0  # a sign that touched would change the digit
    tokens = [Token("point" if sign in ".," else "minus", sign), digit_token(int(random.integers(10)))]
    after = sign in ".," and random.random() < 0.4
    return np.pad(drawn(tokens[::-1] if after else tokens, hand, random), 8)


def struck_out(sources: Sources, random: Generator) -> Raster:
    token = digit_token(int(random.integers(10)))
    strokes = set_freely([token], any_hand(sources, random), random).strokes
    return inked([*strokes, strike_through(strokes, token.character, random)], random).writing


def sign(sources: Sources, random: Generator) -> Raster:
    style, signs = pick((("font", _PRINTED_SIGNS), ("forms", _WRITTEN_SIGNS)), random)
    return np.pad(drawn([Token("other", pick(signs, random))], Hand(sources, random, style), random), 10)


def scribble(sources: Sources, random: Generator) -> Raster:
    return np.pad(drawn([Token("scribble")], Hand(sources, random, "forms"), random), 10)
