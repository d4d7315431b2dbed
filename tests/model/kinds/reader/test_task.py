"""The shipped reader, through `Predictor`."""

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw, ImageFont, ImageOps

from capsnet.model import CapsnetError, Predictor
from tests.forms import number, write
from tests.pictures import boxed, encoded, photographed, ruled, sheet


def overlap(first, second):
    """Of two boxes: the area of their intersection over that of their hull."""
    corners = np.array([first, second])
    inner = (corners[:, 2:].min(axis=0) - corners[:, :2].max(axis=0)).clip(0)
    return inner.prod() / (corners[:, 2:].max(axis=0) - corners[:, :2].min(axis=0)).prod()


@pytest.mark.parametrize("text", ["7", "3268", "007", "27.5", "-40", "12345678901234567890"])
@pytest.mark.parametrize("light_ink", [False, True])
def test_a_number_is_read(reader, text, light_ink):
    reading = reader.read(ImageOps.invert(number(text)) if light_ink else number(text))
    assert reading.text == text
    if 2 < len(text) < 10:  # a lone digit has no neighbours to be compared with, and twenty have twenty doubts
        assert (reading.status, reading.reason) == ("ok", None)
    assert "".join(character.character for character in reading.characters) == text
    for character in reading.characters:
        assert character.probability == pytest.approx(np.linalg.norm(character.pose), abs=1e-5)


@pytest.mark.parametrize("box", [None, (1400, 1500, 2900, 2100)])
def test_boxes_are_in_pixels_of_the_upright_photo(reader, box):
    paper = sheet((4000, 3000))
    truth = write(paper, "3268", 1700, 1700, 200)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    reading = reader.read(encoded(photographed(paper).rotate(90, expand=True), "JPEG", exif=exif), box=box)
    assert reading.text == "3268"
    assert min(overlap(character.box, true) for character, true in zip(reading.characters, truth, strict=True)) > 0.5


def test_two_lines_are_uncertain_until_a_box_chooses_one(reader):
    paper = sheet((400, 220))
    write(paper, "3268", 60, 40, 50)
    write(paper, "4075", 60, 130, 50)
    assert (reader.read(paper).status, reader.read(paper).reason) == ("uncertain", "several_numbers")
    assert reader.read(paper, box="0,110,400,220").text == "4075"


@pytest.mark.parametrize("paper", [sheet(), ruled(), boxed((300, 100), 10), photographed(sheet((900, 600)))])
def test_empty_paper_is_blank(reader, paper):
    reading = reader.read(paper, digits=3)
    assert (reading.status, reading.text, reading.confidence, reading.characters) == ("blank", "", None, [])


@pytest.mark.parametrize("pen", [6, 11, 12, 13])
def test_a_ruler_straight_1_is_never_blank(reader, pen):
    for lean in (-1, 0, 1):
        paper = Image.new("L", (480, 200), "white")
        ImageDraw.Draw(paper).line((60, 50, 60 + lean, 165), "black", pen)
        reading = reader.read(paper)
        assert reading.status == "uncertain" or reading.text == "1"


@pytest.mark.parametrize("word", ["Amount", "hello", "TOTAL", "n/a"])
def test_a_word_is_uncertain(reader, word):
    paper = sheet((260, 70))
    ImageDraw.Draw(paper).text((20, 10), word, "black", ImageFont.load_default(40))
    assert reader.read(paper).status == "uncertain"


def test_a_number_of_another_length_does_not_fit(reader):
    assert reader.read(number("3268"), digits="3-5").status == "ok"
    reading = reader.read(number("3268"), digits=3)
    assert (len(reading.text), reading.reason) == (3, "does_not_fit")


def test_the_engines_agree_on_poses_and_couplings(reader):
    first, second = (one.read(number("3268"), couplings=True) for one in (reader, Predictor("numbers", engine="torch")))
    assert len(first.characters) == 4
    for ours, theirs in zip(first.characters, second.characters, strict=True):
        assert ours.couplings.shape == (3, np.prod(first.input_grid), 14)
        np.testing.assert_allclose(ours.couplings.sum(axis=2), 1, atol=1e-5)
        np.testing.assert_allclose(ours.couplings, theirs.couplings, atol=1e-4)
        np.testing.assert_allclose(ours.pose, theirs.pose, atol=1e-4)


def test_one_bad_image_spoils_no_other(reader):
    results = reader.read_many([number("12"), b"text", sheet((60_000, 40)), number("34")])
    assert [getattr(result, "text", None) or result.code for result in results] == [
        *("12", "unsupported_format", "too_large", "34")
    ]


@pytest.mark.parametrize("box", ["1,2,3", (5, 0, 5, 9), (-1, 0, 5, 9), (0, 0, 5000, 9), "a,b,c,d", 7])
def test_a_bad_box_is_named(reader, box):
    with pytest.raises(CapsnetError, match="box"):
        reader.read(number("12"), box=box)


def test_a_model_of_the_other_kind_is_named(reader, predictor):
    with pytest.raises(CapsnetError, match=r"'digits' classifies images.*such as 'numbers'"):
        predictor.read(number("12"))
    with pytest.raises(CapsnetError, match=r"'numbers' reads whole numbers.*/v1/read"):
        reader.classify(number("12"))
