import numpy as np
import pytest
from PIL import ImageOps

from benchmarks.sheets import BOXES, CHANGES, MM, ROW_HEIGHT, sheet, shifted, values
from capsnet.model import CapsnetError
from capsnet.model.images.decode import decode, open_image
from capsnet.model.kinds.reader.forms.geometry import corners_of
from capsnet.model.kinds.reader.forms.reference import Reference

MIDDLE = {"b10": BOXES["b10"]}  # which has the same lines around it as its neighbours have
TRACED = corners_of(BOXES["b10"])


def reference_of(image, boxes=MIDDLE):
    return Reference(decode(open_image(image, kept_side=4000)), boxes, "auto")


@pytest.fixture(scope="module")
def reference():
    return reference_of(sheet({}))


@pytest.fixture(scope="module")
def page():
    return sheet(values(1))


def covered(page, *box):
    page = page.copy()
    page.paste(255, tuple(round(MM * edge) for edge in box))
    return page


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("shifted by one row", TRACED + np.array([0, ROW_HEIGHT * MM])),
        ("upside down", np.array([1653, 2338]) - TRACED),
        ("printed at 85%", (TRACED + np.array([90, 160])) / 1.18),
        ("at 100 dpi", TRACED / 2),
    ],
)
def test_a_box_is_found_to_a_third_of_a_millimetre(reference, page, change, expected):
    assert np.abs(reference.locate(np.asarray(CHANGES[change](page)))["b10"] - expected).max() < MM / 3


def test_a_filled_reference_may_have_writing_outside_its_boxes_and_be_light_on_dark(page):
    found = reference_of(ImageOps.invert(sheet(values(0)))).locate(np.asarray(ImageOps.invert(shifted(page, 5, 0))))
    assert np.abs(found["b10"] - TRACED - (5 * MM, 0)).max() < MM / 3


def with_table_lowered(page):
    lowered = shifted(page, 0, ROW_HEIGHT)
    lowered.paste(covered(page, 0, 49, 210, 59).crop((0, 0, page.width, round(59 * MM))))
    return lowered


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda page: covered(page, 0, 0, 210, 297), "it is blank"),
        (lambda page: page.crop((0, 0, page.width, round(165 * MM))), "part"),
        (lambda page: covered(page, 0, 165, 210, 297), "part"),
        (lambda page: covered(page, 0, 212, 210, 297), "part"),
        (lambda page: covered(page, 84, 139, 121, 151), "around the field 'b10'"),
        (lambda page: shifted(covered(page, 0, 0, 210, 59.5), 0, -ROW_HEIGHT), "one row off"),
        (with_table_lowered, "one row off"),
        (lambda _: sheet(values(1), "Monthly meter readings", "Flat number"), "not its words"),
    ],
)
def test_a_page_that_does_not_match_is_refused(reference, page, spoil, words):
    with pytest.raises(CapsnetError, match=words) as refusal:
        reference.locate(np.asarray(spoil(page)))
    assert refusal.value.code == "page_mismatch"


def test_a_field_beyond_the_pages_edge_is_not_taken_for_blank(page):
    reference = reference_of(sheet({}), {"total": (400, 2220, 700, 2300)})
    with pytest.raises(CapsnetError, match="'total' lies beyond its edge"):
        reference.locate(np.asarray(page)[:2250])


def test_a_photo_is_found_though_writing_fills_the_reference(page):
    found = reference_of(sheet(values(0)), {"d22": BOXES["d22"]}).locate(np.asarray(CHANGES["photographed"](page)))
    assert found["d22"][0] == pytest.approx([1553.7, 2279.3], abs=MM)  # by the photo's own curl and homography


def test_a_bare_grid_could_be_upside_down():
    grid = np.full((1000, 700), 255, np.uint8)
    grid[100:902:50, 100:601], grid[100:901, 100:602:100] = 0, 0
    reference = reference_of(grid, {"a": (100, 100, 200, 150)})
    with pytest.raises(CapsnetError, match="upside down"):
        reference.locate(grid)


@pytest.mark.parametrize("shape", [(1, 1), (2, 5000), (5000, 2)])
def test_a_sliver_is_refused_and_has_no_print(reference, shape):
    sliver = np.random.default_rng(0).integers(0, 255, shape, np.uint8)
    with pytest.raises(CapsnetError, match="does not match"):
        reference.locate(sliver)
    assert not reference_of(sliver, {"a": (0, 0, 1, 1)}).has_print
