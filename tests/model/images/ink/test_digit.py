"""Digits as people send them. Each scene is tried with all ten digits."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from capsnet.model import Predictor
from capsnet.model.checkpoint.folder import Checkpoint
from tests.pictures import boxed, digit, encoded, ink_of, photographed, ruled, sheet, written


def specked(paper):
    draw = ImageDraw.Draw(paper)
    for x, y, radius in np.random.default_rng(0).uniform(0, (*paper.size, 2), (40, 3)):
        draw.circle((x, y), radius, "black")
    return paper


def on_transparency(label, colour):
    return written(label, Image.new("RGBA", (200, 200), (*colour, 0)), 120, colour=(*colour, 255))


def on_a_table(paper, angle):
    table = sheet((500, 500), (70, 45, 30))
    turned = paper.convert("RGBA").rotate(angle, Image.Resampling.BILINEAR, expand=True)
    table.paste(turned, (250 - turned.width // 2, 250 - turned.height // 2), turned)
    return table


def cut_out(label):
    card = written(label, sheet((160, 160)), 100).convert("RGBA")
    return ImageOps.expand(card, 40, (0, 0, 0, 0))


def printed_to_its_edges(label, weight, size=130):
    image = Image.new("L", (200, 200))
    ImageDraw.Draw(image).text((30, 10), str(label), 255, ImageFont.load_default(size), stroke_width=weight)
    return ImageOps.invert(image.crop(image.getbbox()))


def touching_the_box(label):
    return written(label, boxed(), 150, at=((26 + ink_of(label, 150).width / 2) / 200, 0.5))


def cell(sides, label=None, side=70):
    """Cut from a table, with these of its border's sides a few pixels in."""
    image, near, far = sheet((side, side), (235,) * 3), side // 14, side - 1 - side // 14
    draw = ImageDraw.Draw(image)
    corners = [(near, near), (far, near), (far, far), (near, far), (near, near)]
    for k in map("trbl".index, sides):
        draw.line(corners[k : k + 2], "black", side // 20)
    if label is not None:
        draw.text((side / 2, side / 2), str(label), "black", ImageFont.load_default(0.6 * side), "mm")
    return image


def soft_and_tight(label):
    image = Image.new("L", (80, 128), 200)
    ImageDraw.Draw(image).text((40, 64), str(label), 120, ImageFont.load_default(120), "mm", stroke_width=3)
    return image.resize((20, 32), Image.Resampling.BOX).filter(ImageFilter.GaussianBlur(1))


def on_a_display(label):
    image = Image.new("L", (62, 100))
    across = {name: (15, y, 46, y + 7) for name, y in zip("agd", (8, 46, 84), strict=True)}
    down = {name: (x, y, x + 7, y + 32) for name, x, y in zip("fbec", (8, 46, 8, 46), (14, 14, 53, 53), strict=True)}
    for name in ("abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg")[label]:
        ImageDraw.Draw(image).rectangle((across | down)[name], 255)
    return image


def in_a_bright_casing(label):
    image = on_a_display(label).resize((48, 48), Image.Resampling.BOX).point(lambda lit: 60 - lit // 8)
    image.paste(200, (0, 45, 48, 48))
    return image


def typed(text):
    image = sheet((240, 100))
    ImageDraw.Draw(image).text((120, 50), text, "black", ImageFont.load_default(56), "mm")
    return image


def in_two_boxes(left, right):
    image = sheet((200, 130))
    for label, x in ((left, 0.25), (right, 0.75)):
        ImageDraw.Draw(image).rectangle((200 * x - 47, 6, 200 * x + 50, 123), None, "black", 2)
        image = written(label, image, 75, at=(x, 0.5))
    return image


def crossed_out(label):
    image = written(label, sheet((200, 200)), 120)
    for line in ((40, 45, 160, 155), (40, 155, 160, 45)):
        ImageDraw.Draw(image).line(line, (20, 20, 40), 8)
    return image


SCENES = {
    "one side of a cell": lambda d: cell("r", d),
    "two sides of a cell": lambda d: cell("lb", d),
    "three sides of a small cell": lambda d: cell("ltr", d, 34),
    "seven segments": on_a_display,
    "dim segments in a bright casing": in_a_bright_casing,
    "dark on white": lambda d: ImageOps.invert(digit(d)),
    "light on a dark photo": lambda d: photographed(written(d, sheet(colour=(50, 60, 55)), 150, colour=(230,) * 3)),
    "small and off centre": lambda d: written(d, sheet((640, 480)), 40, at=(0.85, 0.2)),
    "small in a large photo": lambda d: photographed(written(d, sheet((2000, 1500)), 70, at=(0.3, 0.7))),
    "shadow": lambda d: photographed(written(d, sheet(), 160)),
    "hard shadow": lambda d: photographed(written(d, sheet(), 160), shade=0.55, edge=0.004),
    "faint on grey": lambda d: photographed(written(d, sheet(colour=(170,) * 3), 160, colour=(120,) * 3), shade=0.2),
    "ruled": lambda d: photographed(written(d, ruled(), 150)),
    "dark tilted rules": lambda d: written(d, ruled(pitch=70, colour=(40, 40, 40), tilt=0.08), 170),
    "squared": lambda d: photographed(written(d, ruled(pitch=30, squared=True, tilt=-0.04), 160)),
    "standing on a rule": lambda d: written(d, ruled(pitch=200, colour="black"), 120, at=(0.5, 0.53)),
    "in a box": lambda d: written(d, boxed(), 110, colour=(60, 80, 200)),
    "in a tilted box": lambda d: written(d, boxed((260, 300), 45), 110).rotate(5, 2, fillcolor="white"),
    "in a box at the edge": lambda d: written(d, boxed(margin=0), 150),
    "in a small box": lambda d: ImageOps.expand(written(d, boxed((100, 120), 5, 2), 60), 120, "white"),
    "touching its box": touching_the_box,
    "touching the edge": lambda d: written(d, sheet(), 150, at=(ink_of(d, 150).width / 600, 0.75)),
    "tiny in a large photo": lambda d: photographed(written(d, sheet((1000, 750)), 20, at=(0.3, 0.7))),
    "specks": lambda d: written(d, specked(sheet((400, 400))), 150),
    "sheet on a table": lambda d: photographed(on_a_table(written(d, sheet((340, 420)), 150), 8), shade=0.1),
    "small sheet on a table": lambda d: photographed(on_a_table(written(d, sheet((250, 300)), 120), 8), shade=0.1),
    "black on transparency": lambda d: on_transparency(d, (0, 0, 0)),
    "white on transparency": lambda d: on_transparency(d, (255, 255, 255)),
    "palette with transparency": lambda d: encoded(on_transparency(d, (0, 0, 0)).quantize(8)),
    "gif with transparency": lambda d: encoded(on_transparency(d, (255, 255, 255)), "GIF"),
    "paper cut out": cut_out,
    "colour alone": lambda d: written(d, sheet(colour=(0, 130, 0)), 160, colour=(255, 0, 0)),
    "colour alone, photographed": lambda d: photographed(
        written(d, sheet(colour=(0, 160, 90)), 160, colour=(230, 40, 110))
    ),
    "yellow on white": lambda d: written(d, sheet(), 160, colour=(255, 240, 0)),
    "cropped to its edges": lambda d: ImageOps.invert(ink_of(d, 100)),
    "cropped to its edges, light": lambda d: ink_of(d, 30),
    "printed, cropped": lambda d: printed_to_its_edges(d, 0),
    "tiny, cropped": lambda d: printed_to_its_edges(d, 0, size=26),
    "MNIST, cropped": lambda d: digit(d).crop(digit(d).getbbox()),
    "bold, cropped": lambda d: printed_to_its_edges(d, 3),
}

BLANKS = {
    **{f"cell, {sides}": partial(cell, sides, side=side) for sides, side in (("l", 28), ("tr", 70), ("lbr", 40))},
    "white": lambda: sheet(),
    "black": lambda: sheet(colour="black"),
    "one pixel": lambda: sheet((1, 1)),
    "one row": lambda: sheet((900, 1)),
    "transparent": lambda: Image.new("RGBA", (100, 100)),
    "noisy": lambda: photographed(sheet(), noise=12, shade=0),
    "small and noisy": lambda: photographed(sheet((28, 28)), noise=8, shade=0),
    "shaded": lambda: photographed(sheet((1200, 900))),
    "hard shadow": lambda: photographed(sheet(), edge=0.004),
    "compressed": lambda: encoded(photographed(sheet((800, 600)), noise=8), "JPEG", quality=40),
    "a scratch in a small cell": lambda: np.pad(np.full((5, 1), 40, np.uint8), 18, constant_values=230),
    "dust": lambda: specked(sheet((900, 900))),
    "ruled": lambda: photographed(ruled()),
    "squared": lambda: photographed(ruled(pitch=30, squared=True, tilt=0.05)),
    "box": boxed,
    "photographed box": lambda: photographed(boxed((400, 400), 80, 4).rotate(4, 2, fillcolor="white")),
    "box at the edge": lambda: boxed(margin=0),
    "two sides of a box": lambda: boxed(margin=4).crop((0, 0, 170, 230)),
    "sheet on a table": lambda: photographed(on_a_table(sheet((340, 420)), 0), shade=0.1),
}


@pytest.mark.parametrize("scene", SCENES)
def test_digits_are_read(predictor, scene):
    results = predictor.classify_many(SCENES[scene](label) for label in range(10))
    assert [result.label for result in results] == list("0123456789")


def test_dense_faint_writing_on_hatched_paper_is_not_blank(predictor):
    ink = np.hstack([np.asarray(ink_of(label, 40).resize((24, 40))) for label in (2, 8, 6, 9, 4)])
    hatching = 14 * np.sin(1.5 * np.arange(40)[:, None] + 0.2 * np.arange(120))
    assert predictor.classify((170 + hatching - 0.3 * ink).astype(np.uint8)).status == "uncertain"


@pytest.mark.parametrize("scene", BLANKS)
def test_empty_paper_is_blank(predictor, scene):
    result = predictor.classify(BLANKS[scene]())
    assert (result.status, result.reason, result.label, result.label_index, result.confidence) == ("blank", *[None] * 4)
    assert result.probabilities.shape == (10,)


def test_a_small_soft_digit_in_a_tight_crop(shipped):
    results = shipped.classify_many(soft_and_tight(label) for label in range(10))
    assert [result.label for result in results] == list("0123456789")


def test_a_thin_ballpoint_line_in_a_phone_photo(predictor):
    paper = sheet((4000, 3000))
    ImageDraw.Draw(paper).line([(1500, 900), (2100, 880), (1750, 1900)], (40, 50, 140), 6)
    result = predictor.explain(encoded(photographed(paper), "JPEG"))
    left, top, right, bottom = result.source_box
    assert (result.label, result.status) == ("7", "ok")
    assert 900 < left < 1500 and 300 < top < 880 and 2100 < right < 2700 and 1900 < bottom < 2400


def test_the_source_box_frames_what_the_network_saw(predictor):
    picture = written(3, sheet((900, 700), "black"), 140, at=(0.7, 0.3), colour=(255, 255, 255))
    result = predictor.explain(picture)
    framed = np.asarray(picture.convert("L").crop(result.source_box).resize((28, 28), Image.Resampling.BOX))
    assert np.corrcoef(framed.ravel(), result.input_image.ravel())[0, 1] > 0.95


def test_a_digit_of_8x8_pixels_is_not_taken_for_grain(predictor):
    icons = [Image.fromarray(np.pad(ink_of(label, 40), ((0, 0), (5, 5)))) for label in range(10)]
    results = [predictor.explain(icon.resize((8, 8), Image.Resampling.BOX)) for icon in icons]
    assert all(result.status != "blank" and 9 < np.ptp(result.source_box[1::2]) < 13 for result in results)
    assert sum(result.label_index == label for label, result in enumerate(results)) >= 8
    assert predictor.classify(sheet((8, 8))).status == "blank"


def test_a_small_bold_digit_is_not_taken_for_a_sheet(predictor):
    eight = np.zeros((28, 28), np.uint8)
    eight[4:24, 6:22] = 255
    eight[8:12, 11:17] = eight[16:20, 11:17] = 0
    assert predictor.explain(eight).input_image.sum() == eight.sum()


def test_ink_overrides_the_guess(predictor):
    picture = written(1, written(4, sheet((600, 250), (128,) * 3), 150, (0.2, 0.5)), 150, (0.8, 0.5), (255,) * 3)
    dark, light = (predictor.explain(picture, ink=ink) for ink in ("dark", "light"))
    assert dark.label == "4" and dark.source_box[2] < 300 < light.source_box[2]


NO_SINGLE_DIGIT = {
    "two digits": lambda d: written(d, written(7, sheet((420, 250)), 150, (0.3, 0.5)), 150, (0.7, 0.5)),
    "two digits far apart": lambda d: written(d, written(3, sheet((900, 250)), 120, (0.15, 0.5)), 120, (0.85, 0.5)),
    "two boxes": lambda d: in_two_boxes(5, d),
    "a minus": lambda d: typed(f"-{d}"),
    "a point": lambda d: typed(f".{d}"),
    "a comma": lambda d: typed(f"{d},"),
}


@pytest.mark.parametrize("scene", NO_SINGLE_DIGIT)
def test_what_is_no_single_digit_is_not_passed_off_as_one(shipped, scene):
    results = shipped.classify_many(NO_SINGLE_DIGIT[scene](label) for label in range(10))
    assert [result.status for result in results] == ["uncertain"] * 10


def test_crossed_out_digits_are_doubted(shipped):
    """The cross closes both loops of the 5, and makes an 8 of it."""
    results = shipped.classify_many(crossed_out(label) for label in range(10) if label != 5)
    assert [result.status for result in results] == ["uncertain"] * 9


def test_a_mark_beside_a_character_is_a_sign_only_to_a_model_of_digits(tmp_path):
    digits = Checkpoint.open("digits")
    calibration = replace(digits.card.calibration, present=0, rival=1)
    for labels, status in (("0123456789", "uncertain"), ("abcdefghij", "ok")):
        card = replace(digits.card, labels=tuple(labels), calibration=calibration)
        replace(digits, card=card).write(tmp_path / labels)
        assert Predictor(tmp_path / labels).classify(typed(".5")).status == status


def test_a_printed_1_that_is_little_but_its_stem(predictor):
    stem = np.full((70, 14), 255, np.uint8)
    stem[:, 3:] = stem[4:12] = 0
    assert predictor.classify(stem).label == "1"


def test_a_7_whose_bar_lies_on_its_box(predictor):
    picture = boxed((280, 280), 20)
    ImageDraw.Draw(picture).line([(60, 26), (220, 26), (120, 250)], "black", 10)
    assert predictor.classify(picture).label == "7"


def test_no_picture_makes_the_normaliser_raise(predictor):
    random = np.random.default_rng(0)
    shapes = [(1, 1), (1, 2), (2, 1), (3, 3), (1, 700), (700, 2), (5, 13), (13, 40), (41, 12), (90, 90), (8, 3000)]
    pictures = [
        ((random.random((*shape, channels)) < density) * random.integers(20, 256)).astype(np.uint8)
        for shape in shapes
        for channels in (1, 3, 4)
        for density in (0.02, 0.5, 0.97)
    ]
    assert {result.status for result in predictor.classify_many(pictures)} <= {"ok", "uncertain", "blank"}
