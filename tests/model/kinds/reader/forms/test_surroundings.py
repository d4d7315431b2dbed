"""What lies around a field's box, and around the form."""

import pytest
from PIL import Image, ImageDraw, ImageOps

from benchmarks import sheets, spoiled
from capsnet.model import CapsnetError, Predictor
from capsnet.model.images.pages import pages_of
from capsnet.model.kinds.reader.forms.task import Form, decode_page
from capsnet.model.kinds.reader.task import ReadQuery
from tests.forms import INK, MM, field_box, fields_csv, form_page, write

BOXES = {str(row): field_box(row) for row in range(4)}


def doubted(page, reference, boxes=BOXES):
    form = Form.of({name: ReadQuery(box=box) for name, box in boxes.items()}, "auto", reference)
    return [field.name for field in form.place(decode_page(pages_of(page)[0], "auto")) if form.doubt(field)]


def overrun(style):
    page = form_page(["", "", "", "945"], style)
    for row, (text, left) in enumerate([("2304", 31), ("3268", 73), ("-40", 36)]):
        write(page, text, left * MM, field_box(row)[1] + 2 * MM, 5 * MM)
    return page


@pytest.mark.parametrize("style", ["frame", "comb", "line", "bare"])
def test_writing_that_runs_out_of_its_box_is_doubted(style):
    assert doubted(overrun(style), form_page(["7", "38", "", "1"], style)) == ["0", "1", "2"]


def test_it_is_doubted_in_light_ink_and_on_the_reference_itself():
    page = ImageOps.invert(overrun("frame"))
    assert doubted(page, page)[:2] == ["0", "1"]


def test_a_doubted_field_is_uncertain_though_its_box_is_empty():
    page = form_page(["", "945"])
    write(page, "27", 88 * MM, field_box(0)[1] + 2 * MM, 5 * MM)
    [result] = Predictor("numbers").read_form(page, fields_csv("a", "b").encode(), form_page(["", ""])).pages
    assert [(one.status, one.reason) for one in result.fields.values()] == [("uncertain", "outside_box"), ("ok", None)]


@pytest.mark.parametrize(("kind", "count"), [("rewritten above", 20), ("clean", 0)])
def test_a_number_that_was_rewritten_above_its_box_is_doubted(kind, count):
    assert len(doubted(spoiled.scan(kind, 10)[0], spoiled.blank(), spoiled.BOXES)) == count


def test_a_struck_number_is_doubted_if_another_stands_well_beside_its_box():
    page, (left, top, _, _) = form_page(["336", "336", "", ""]), field_box(0)
    ImageDraw.Draw(page).line((left + MM, top + 4 * MM, left + 18 * MM, top + 5 * MM), INK, 3)
    for row in (0, 1):  # beside a number that stands, it is a note
        write(page, "29", 88 * MM, field_box(row)[1] + 2 * MM, 5 * MM)
    assert doubted(page, form_page([""] * 4)) == ["0"]


def test_in_a_table_the_other_cells_writing_counts_only_where_it_adjoins():
    page, boxes = sheets.sheet(sheets.values(1) | {"b5": "", "c5": "", "b9": ""}), sheets.BOXES
    write(colour := page.convert("RGB"), "32680", boxes["b5"][2] - 90, boxes["b5"][1] + 20, 40)
    traced = {name: boxes[name] for name in ("a1", "b5", "c5", "b9", "c12", "d22")}
    assert doubted(colour, sheets.sheet({}), traced) == ["b5", "c5"]


@pytest.mark.parametrize("layout", ["side by side", "one above the other", "on one page of A4"])
def test_two_forms_on_one_sheet_are_refused(layout):
    first, second = (form_page(texts) for texts in (["1", "22", "", "333"], ["945", "", "7", "40"]))
    x, y = {"side by side": (first.width, 0), "one above the other": (0, first.height)}.get(layout, (0, 0))
    both = Image.new("RGB", (first.width + x, first.height + y), "white")
    both.paste(first)
    both.paste(second, (x, y) if x or y else (0, first.height // 2))
    with pytest.raises(CapsnetError, match=r"more than one copy|fits in two ways"):
        doubted(both, form_page([""] * 4))


def test_a_form_may_lie_beside_other_print():
    both = Image.new("L", (2 * (page := spoiled.blank()).width, page.height), "white")
    both.paste(page), both.paste(sheets.sheet(sheets.values(1)), (page.width, 0))
    assert doubted(both, page, spoiled.BOXES) == []
