import re
from collections import Counter

import numpy as np
import pytest

from capsnet.model.kinds.reader.card import CHARACTERS
from capsnet.model.kinds.reader.pattern import Pattern
from capsnet.model.kinds.reader.training.generated import generate_strip
from capsnet.model.training.generated.digit_paths import DIGIT_PATHS
from capsnet.model.training.generated.fonts import Fonts
from capsnet.model.training.generated.glyphs import from_path, from_picture
from capsnet.model.training.generated.sources import Sources
from tests.pictures import digit


def generate(count, seed=0):
    sources = Sources(None, {str(label): [np.asarray(digit(label))] for label in range(10)})
    random = np.random.default_rng(seed)
    return [generate_strip(sources, 32, random) for _ in range(count)]


@pytest.fixture(scope="module")
def fields():
    return generate(500)


def test_fields_hold_numbers_words_and_blanks(fields):
    counts = Counter("".join(field.text for field in fields))
    assert {*counts, ""} == set(CHARACTERS)
    numbers = [field.text for field in fields if Pattern().fits(field.text)]
    assert 0.7 < len(numbers) / len(fields) < 0.9
    for marks in (r"\d\?\d", r"\d-\d", r"\d\?$", r"^\?+$"):
        assert any(re.search(marks, field.text) for field in fields), marks
    assert max(map(len, numbers)) > 12 and any(not field.text for field in fields)


def test_each_digit_has_a_box_with_ink_in_it(fields):
    inked = []
    for field in fields:
        assert field.boxes.shape == (len(field.text), 4) and len(field.strip) == 32
        for character, box in zip(field.text, field.boxes.clip(0).round().astype(int), strict=True):
            if character.isdigit():
                inked.append(field.strip[box[1] : box[3], box[0] : box[2]].max(initial=0) > 50)
    assert np.mean(inked) > 0.99


def test_the_seed_decides_the_fields(fields):
    assert all(np.array_equal(a.strip, b.strip) for a, b in zip(generate(10), fields, strict=False))
    assert [field.text for field in generate(10, seed=1)] != [field.text for field in fields[:10]]


def test_every_path_is_about_a_digit_high():
    random = np.random.default_rng(0)
    for paths in DIGIT_PATHS.values():
        for path in paths:
            assert 85 < np.ptp(from_path(path, 0, random).points[:, 1]) < 150, path


def test_a_thick_stroke_is_traced_down_its_middle_or_around_its_edge():
    bar = np.zeros((50, 50), np.uint8)
    bar[:, 20:31] = 255
    middle, outline = (from_picture(bar, filled, 0, 50).points for filled in (False, True))
    assert np.ptp(middle[(middle[:, 1] > 20) & (middle[:, 1] < 80), 0]) == 0
    assert np.ptp(outline[:, 0]) == pytest.approx(20)


def test_a_minus_that_no_font_has_is_still_a_dash():
    fonts = Fonts()
    width, height = np.ptp(fonts.glyph("\N{EN DASH}", fonts.choose(np.random.default_rng(0)), True).points, axis=0)
    assert width > 2 * height
