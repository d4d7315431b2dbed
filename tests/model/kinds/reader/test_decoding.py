import itertools
from collections import Counter

import numpy as np
import pytest

from capsnet.model import CapsnetError
from capsnet.model.kinds.reader import decoding as beam_search
from capsnet.model.kinds.reader.card import CHARACTERS
from capsnet.model.kinds.reader.decoding import decode, likely_texts
from capsnet.model.kinds.reader.pattern import Pattern


def strip(*positions):
    """A position is a character that is all but certain, `_` for nothing, or each character's probability."""
    rows = np.full((len(positions), len(CHARACTERS)), 1e-6, np.float32)
    for row, position in zip(rows, positions, strict=True):
        for character, probability in ({position: 1} if isinstance(position, str) else position).items():
            row[CHARACTERS.index(character.strip("_"))] = probability
    return rows / rows.sum(axis=1, keepdims=True)


def read(positions, digits=None, decimals=None, other_cuts=()):
    pattern = Pattern.parse(digits, decimals)
    return decode([likely_texts(strip(*cut), pattern) for cut in (positions, *other_cuts)], pattern)


@pytest.mark.parametrize("seed", range(8))
def test_the_text_and_its_chance_are_those_of_summing_every_path(seed):
    symbols = ["1", "2", "_"]
    probabilities = np.random.default_rng(seed).dirichlet([1] * 3, 5)
    texts = Counter()
    for path in itertools.product(range(3), repeat=5):
        text = "".join(symbols[j] for j, _ in itertools.groupby(path)).replace("_", "")
        texts[text] += probabilities[range(5), path].prod()
    [(text, probability)] = texts.most_common(1)
    decoded = read([dict(zip(symbols, row, strict=True)) for row in probabilities])
    assert (decoded.text, decoded.probability) == (text, pytest.approx(probability, abs=0.005))


def test_repeats_need_a_gap_and_each_character_sits_at_its_peak():
    positions = ["_", {"0": 0.6, "_": 0.4}, "0", "_", "0", ".", {"5": 0.9, "_": 0.1}, {"5": 0.3, "_": 0.7}]
    decoded = read(positions)
    assert (decoded.text, decoded.positions(strip(*positions))) == ("00.5", [2, 4, 5, 6])


def test_cuts_add_up_their_chances_and_the_surest_one_places_the_characters():
    first, second, third = ([{"1": one, "7": 1 - one}, "_", "4"] for one in (0.4, 0.9, 0.8))
    decoded = read(first, other_cuts=[second, third])
    assert (decoded.text, decoded.probability, decoded.cut) == ("14", pytest.approx(0.7, abs=1e-3), 1)
    assert read("3", other_cuts=["3_0_1"]).probability == pytest.approx(0.5, abs=1e-3)


def test_digits_choose_the_likeliest_reading_that_fits_not_a_cut():
    positions = [{"1": 0.7, "_": 0.3}, "_", "2", "_", "3", "_", {"4": 0.1, "_": 0.9}]
    assert [read(positions, digits).text for digits in (None, 2, 4, "1-2", "3-9")] == ["123", "23", "1234", "23", "123"]
    assert read(positions, 2).fits and read(positions, 2).probability > 0.9


@pytest.mark.parametrize(
    ("written", "options", "text", "fits"),
    [
        ("1.234", {}, "1.234", True),
        ("1.234", {"decimals": 0}, "1234", True),
        ("1.234.50", {"decimals": 2}, "1234.50", True),
        ("-0.5", {"digits": 2, "decimals": 1}, "-0.5", True),
        (".5", {}, ".5", True),
        ("1.23.456", {"decimals": 0}, "123456", True),
        ("40.", {}, "40", True),
        ("0.125", {"decimals": 0}, "0125", False),
        ("1234.567", {"decimals": 0}, "1234567", False),
        ("12.5", {"decimals": 0}, "125", False),
        ("205", {"decimals": 1}, "20.5", False),
    ],
)
def test_separators_follow_the_decimals(written, options, text, fits):
    decoded = read("_".join(written), **options)
    assert (decoded.text, decoded.fits, len(decoded.spans)) == (text, fits, len(text))


@pytest.mark.parametrize("digits", [2, 7])
def test_a_clear_number_of_another_length_does_not_fit(digits):
    decoded = read("__1__2__3__4__", digits)
    assert len(decoded.text) == digits and not decoded.fits and decoded.probability < 0.01


def test_a_clear_number_of_another_length_gets_a_reading_that_fits_and_not_a_likelier_scrap():
    decoded = read(["1", "2", {"3": 0.99, "?": 0.01}, "4", {"5": 1e-4, "_": 1}], digits=5)
    assert (decoded.text, decoded.fits) == ("12345", False)


def test_nothing_is_blank():
    assert read("___", digits=3).blank_probability > 0.99


@pytest.mark.parametrize(
    ("written", "options", "guess"),
    [
        ("??", {}, ""),
        ("-", {}, ""),
        ("09?26", {}, "0926"),
        ("62-16", {}, "6216"),
        ("9.90-", {}, "9.90"),
        ("?1.5?", {}, "1.5"),
        ("12.03.2024", {}, "12.03.2024"),
        ("1.2.34", {"decimals": 2}, "12.34"),
    ],
)
def test_what_is_no_number_gives_a_guess_with_no_chance(written, options, guess):
    decoded = read("_".join(written), **options)
    assert decoded.text == guess and decoded.probability < 0.01 and decoded.blank_probability < 0.01


@pytest.mark.parametrize(("one", "guess"), [(0.3, "2145"), (0.01, "2145"), (1e-4, "245")])
def test_the_guess_is_the_likeliest_plain_number_if_one_is_conceivable(one, guess):
    decoded = read(["2", {"?": 1 - 1.5 * one, "1": one, "_": one / 2}, "4", "5"])
    assert (decoded.text, len(decoded.spans)) == (guess, len(guess))
    assert decoded.probability == pytest.approx(one, abs=1e-3) and decoded.digits_probability > 0.6


@pytest.mark.parametrize(
    ("written", "decimals", "ambiguous"),
    [
        *((text, None, True) for text in ("1.013", "28.144", "-900.000")),
        *((text, None, False) for text in ("0.125", "27.5", "1234.567", "1.234.567", ".125", "1013")),
        ("1.013", 0, False),
        ("1.013", 3, False),
    ],
)
def test_a_separator_that_could_mark_thousands_is_ambiguous(written, decimals, ambiguous):
    assert read("_".join(written), decimals=decimals).ambiguous == ambiguous


@pytest.mark.parametrize(("digits", "decimals"), [(None, 2), (20, 2), (1, 0), ("2-19", 1)])
def test_a_pattern_at_most_triples_the_work_on_noise(monkeypatch, digits, decimals):
    noise = np.random.default_rng(0).dirichlet([0.3] * 12 + [0.001, 20], 60).astype(np.float32)
    steps, add = Counter(), beam_search.Prefix.add
    for pattern in (Pattern(), Pattern.parse(digits, decimals)):
        monkeypatch.setattr(beam_search.Prefix, "add", lambda *given, key=pattern: (steps.update([key]), add(*given)))
        likely_texts(noise, pattern)
    plain, patterned = steps.values()
    assert plain <= patterned <= 3 * plain


@pytest.mark.parametrize(
    ("digits", "decimals"), [(0, None), ("4-2", None), (21, None), ("x", None), (2, 3), (None, -1)]
)
def test_an_impossible_pattern_is_refused(digits, decimals):
    with pytest.raises(CapsnetError, match="digits must" if decimals is None else "decimals must"):
        Pattern.parse(digits, decimals)
