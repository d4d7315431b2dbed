import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import ImageDraw, ImageOps

from capsnet.model.kinds.reader.line import find_line
from tests.pictures import ink_of, photographed, ruled, sheet

HEIGHT = 32


def write(paper, text, at, height=40, pitch=1.0, slope=0.0, colour=(20, 20, 40)):
    """Returns each digit's box."""
    boxes = []
    for index, digit in enumerate(text):
        ink = ink_of(digit, height)
        x, y = round(at[0] + index * pitch * height), round(at[1] + slope * index * pitch * height)
        paper.paste(colour, (x, y), ink)
        boxes.append((x, y, x + ink.width, y + ink.height))
    return np.array(boxes)


def find(paper, ink="auto"):
    return find_line(np.asarray(paper), HEIGHT, ink)


def box_of(line):
    """What the first cut shows, in the picture's pixels."""
    (left, top, right, bottom), slope = line.cuts[0].placement.box, line.cuts[0].placement.slope
    rise = abs(slope) * (right - left) / 2
    return left, top - rise, right, bottom + rise


def assert_frames(line, boxes):
    """The strip holds every digit, and they fill over half of its height."""
    left, top, right, bottom = box_of(line)
    assert left < boxes[:, 0].min() and right > boxes[:, 2].max()
    assert top < boxes[:, 1].min() + 3 and bottom > boxes[:, 3].max() - 3
    _, low, _, high = line.cuts[0].placement.locate((0, 0, 0, HEIGHT))
    assert high - low < 2 * (boxes[:, 3] - boxes[:, 1]).max()


def on_a_desk():
    desk = sheet((900, 700), (70, 55, 40))
    desk.paste(sheet((640, 500), (235, 232, 225)), (120, 90))
    return desk


PAPERS = {
    "plain": lambda: sheet((900, 700)),
    "ruled": lambda: ruled((900, 700), tilt=0.05),
    "squared": lambda: ruled((900, 700), pitch=30, squared=True, tilt=-0.03),
    "desk": on_a_desk,
}


@pytest.mark.parametrize("light", [False, True])
@pytest.mark.parametrize("kind", PAPERS)
def test_a_number_is_found_in_a_photo(kind, light):
    paper = PAPERS[kind]()
    boxes = write(paper, "30527", (330, 250))
    photo = photographed(paper)
    line = find(ImageOps.invert(photo) if light else photo)
    assert_frames(line, boxes)
    assert not line.several
    assert np.median(line.cuts[0].strip) < 40 and line.cuts[0].strip.max() > 180


@pytest.mark.parametrize("slope", [-0.15, 0.12])
def test_a_tilted_line_is_straightened_and_maps_back(slope):
    paper = sheet((900, 500))
    boxes = write(paper, "2034567892", (200, 230), slope=slope)
    line = find(paper)
    assert_frames(line, boxes)
    width = line.cuts[0].strip.shape[1]
    for box, column in ((boxes[0], 0.07 * width), (boxes[-1], 0.94 * width)):
        x, y, _, _ = line.cuts[0].placement.locate((column, HEIGHT / 2, column, HEIGHT / 2))
        assert box[0] < x < box[2] and box[1] < y < box[3]


def form_field():
    """Cut too low: it shows the box's bottom edge, and the next field's caption under that."""
    paper = sheet((400, 96))
    draw = ImageDraw.Draw(paper)
    draw.rectangle((12, -10, 390, 72), outline="black", width=2)
    draw.text((14, 77), "Amount paid", "black", font_size=15)
    return paper


def test_a_box_and_a_caption_are_not_the_number():
    paper = form_field()
    assert find(paper) is None
    boxes = write(paper, "482", (150, 14))
    assert_frames(line := find(paper), boxes)
    assert not line.several


def test_the_ones_in_a_comb_are_kept():
    paper = sheet((310, 76))
    for box in range(4):
        ImageDraw.Draw(paper).rectangle((5 + 75 * box, 5, 80 + 75 * box, 70), outline="black", width=2)
    boxes = write(paper, "1171", (32, 22), height=30, pitch=2.5)
    assert_frames(line := find(paper), boxes)
    assert not line.several


def test_a_minus_sign_is_in_the_strip():
    paper = sheet((500, 300))
    write(paper, "25", (250, 130))
    ImageDraw.Draw(paper).line((170, 150, 196, 150), "black", 3)
    assert box_of(find(paper))[0] < 170


@pytest.mark.parametrize(
    ("text", "at"), [("907", (100, 160)), ("7", (140, 165)), ("56", (310, 100)), ("56", (520, 100))]
)
def test_a_second_number_is_noticed(text, at):
    paper = sheet((700, 320))
    write(paper, "382", (100, 100))
    assert not find(paper).several
    write(paper, text, at)
    assert find(paper).several


def test_ones_in_two_lines_are_two_lines():
    paper = sheet((300, 200))
    for y in (50, 100):
        ImageDraw.Draw(paper).rectangle((90, y, 94, y + 40), "black")
        write(paper, "2", (110, y))
    assert find(paper).several


def test_a_neighbour_cut_off_by_the_edge_is_left_out():
    paper = sheet((200, 100))
    write(paper, "808", (30, -24))
    boxes = write(paper, "264", (30, 36))
    assert_frames(line := find(paper), boxes)
    assert not line.several


@pytest.mark.parametrize(
    "paper", [sheet(), photographed(sheet((800, 600))), photographed(ruled((800, 600))), sheet((1, 1))]
)
def test_empty_paper_has_no_line(paper):
    assert find(paper) is None


def test_a_strip_is_of_bounded_width():
    paper = sheet((3200, 60))
    write(paper, "20" * 10, (10, 15), height=28)
    assert not find(paper).squeezed
    write(paper, "20" * 55, (10, 15), height=28)
    line = find(paper)
    assert line.squeezed and line.cuts[0].strip.shape == (HEIGHT, 32 * HEIGHT)


def test_naming_the_ink_overrules_the_guess():
    paper = sheet((300, 160))
    write(paper, "3058", (60, 50))
    for picture, right, wrong in ((paper, "dark", "light"), (ImageOps.invert(paper), "light", "dark")):
        assert np.array_equal(find(picture, right).cuts[0].strip, find(paper).cuts[0].strip)
        assert not np.array_equal(find(picture, wrong).cuts[0].strip, find(paper).cuts[0].strip)


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=70), elements=st.sampled_from([0, 90, 255])))
def test_any_picture_gives_a_strip_or_none(pixels):
    if line := find_line(pixels, HEIGHT):
        assert (
            line.cuts[0].strip.dtype == np.uint8
            and len(line.cuts[0].strip) == HEIGHT
            and np.isfinite(box_of(line)).all()
        )
