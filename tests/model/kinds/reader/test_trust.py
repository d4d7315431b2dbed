"""The shipped reader is not `ok` with a wrong number, and not `blank` with a visible one."""

import csv

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from capsnet.model.kinds.reader.line.faintness import any_is_faint
from tests.forms import field_box, fields_csv, form_page, number, write
from tests.pictures import sheet


def printed(text, ink="black", paper="white"):
    font = ImageFont.load_default(40)
    picture = Image.new("RGB", (int(font.getlength(text)) + 30, 64), paper)
    ImageDraw.Draw(picture).text((15, 8), text, ink, font)
    return picture


@pytest.mark.parametrize("text", ["09/26", "5/8", "3 1/2", "12:04", "5x3", "62-16", "D922"])
def test_what_is_no_one_number_is_uncertain(reader, text):
    assert reader.read(printed(text)).status == "uncertain"


@pytest.mark.parametrize(
    ("text", "number"), [("6 g", "6"), ("45%", "45"), ("9.90-", "-9.90"), ("(191.28)", "-191.28"), ("$ 48.20", "48.20")]
)
def test_a_mark_beside_a_number_never_changes_it(reader, text, number):
    reading = reader.read(printed(text))
    assert reading.status == "uncertain" or reading.text == number


def test_a_printed_minus_is_kept(reader):
    reading = reader.read(printed("-432.09"))
    assert (reading.status, reading.text) == ("ok", "-432.09")


@pytest.mark.parametrize(
    ("text", "decimals", "expected"),
    [
        ("1,013", None, ("1.013", "ambiguous_separator")),
        ("1,013", 0, ("1013", None)),
        ("0.125", None, ("0.125", None)),
        ("1,234.50", 2, ("1234.50", None)),
    ],
)
def test_a_separator_that_may_mark_thousands_is_doubted(reader, text, decimals, expected):
    reading = reader.read(printed(text), decimals=decimals)
    assert (reading.text, reading.reason) == expected


@pytest.mark.parametrize(("text", "decimals"), [("0.125", 0), ("1.2.34", 2)])
def test_groups_of_thousands_are_checked(reader, text, decimals):
    assert reader.read(printed(text), decimals=decimals).status == "uncertain"


@pytest.mark.parametrize("paper", [(30, 90, 240), (0, 150, 0), (88, 88, 88)])
def test_red_on_an_equally_bright_colour_is_read(reader, paper):
    assert reader.read(printed("44286", (225, 30, 30), paper)).text == "44286"


@pytest.mark.parametrize(("pen", "lean"), [(4, 0), (8, 0), (8, 1), (13, 0)])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_ones_drawn_straight_down_are_not_blank(reader, count, pen, lean):
    paper = sheet((400, 200), "white")
    for x in 80 + 60 * np.arange(count):
        ImageDraw.Draw(paper).line((x, 40, x + lean, 160), "black", pen)
    reading = reader.read(paper)
    assert reading.status == "uncertain" or reading.text == "1" * count


def test_a_crop_that_touches_the_digits_keeps_them_all(reader):
    paper = sheet((300, 100))
    boxes = np.array(write(paper, "301", 20, 20, 50))
    assert reader.read(paper.crop((*boxes[:, :2].min(axis=0), *boxes[:, 2:].max(axis=0)))).text == "301"


def faded(text, share, blur=0):
    ink = number(text, 30).filter(ImageFilter.GaussianBlur(blur))
    return Image.blend(sheet(ink.size), ink, share)


@pytest.mark.parametrize("is_light", [False, True])
@pytest.mark.parametrize(("share", "blur", "reason"), [(0.25, 1.2, "faint"), (0.35, 0, None)], ids=["back", "pencil"])
def test_ink_is_doubted_if_it_is_faint_and_soft_beside_its_frame(reader, share, blur, reason, is_light):
    field = ImageOps.expand(ImageOps.expand(faded("808", share, blur), 2, "black"), 4, "white")
    reading = reader.read(ImageOps.invert(field) if is_light else field)
    assert (reading.text, reading.reason) == ("808", reason)


def test_a_box_within_a_bold_stroke_is_not_faint():
    pixels = np.full((80, 120), 255, np.uint8)
    pixels[20:60, 50:58] = 0
    assert not any_is_faint(pixels, np.array([[53.0, 22, 56, 58]]))


def test_faint_ink_with_nothing_darker_beside_it_is_a_pale_scan(reader):
    assert reader.read(faded("808", 0.25, 1.2)).status == "ok"


def test_a_field_with_no_frame_is_compared_with_the_print_around_it(reader):
    page, (left, top, _, _) = form_page(["", "945"], "bare"), field_box(0)
    page.paste(faded("808", 0.25, 1.2), (left, top))
    [result] = reader.read_form(page, fields_csv("a", "b").encode(), form_page(["", ""], "bare")).pages
    assert [(field.text, field.reason) for field in result.fields.values()] == [("808", "faint"), ("945", None)]


def test_the_hard_cases(reader, data):
    """An empty text means that no `ok` answer is right."""
    with (data / "cases/numbers/expected.csv").open() as file:
        truths = {row["path"]: row["text"] for row in csv.DictReader(file)}
    readings = dict(zip(truths, reader.read_many(data / "cases/numbers" / name for name in truths), strict=True))
    faults = {
        name: one.text for name, one in readings.items() if one.status != "uncertain" and one.text != truths[name]
    }
    assert len(truths) == 43 and faults == {}
    assert all(one.status != "blank" for one in readings.values())
