import numpy as np
import pytest

from benchmarks import sheets
from capsnet.model import CapsnetError
from capsnet.model.images.pages import pages_of
from capsnet.model.kinds.reader.forms.task import Form, ReadForm
from capsnet.model.kinds.reader.task import ReadQuery
from capsnet.model.tasks.base import load_model
from tests.forms import A4, field_box, form_page
from tests.pictures import sheet

TEXTS = ["03268", "", "7", "945"]
BOXES = {str(row): field_box(row) for row in range(4)}


@pytest.fixture(scope="module")
def model():
    return load_model("numbers")


def read(model, images, boxes=BOXES, reference=None):
    pages = [pages_of(image)[0] for image in images]
    form = Form.of({name: ReadQuery(box=box) for name, box in boxes.items()}, "auto", reference)
    return list(map(ReadForm(model, form).read_page, pages))


def texts(page):
    return [field.text for field in page.fields.values()]


@pytest.mark.parametrize("style", ["frame", "comb", "line", "bare"])
def test_with_no_reference_pages_are_aligned_to_the_first_and_every_field_is_uncertain(model, style):
    for page in read(model, [form_page(TEXTS, style, shift) for shift in ((0, 0), (9, -7))]):
        assert texts(page) == TEXTS and page.status == "uncertain"
        assert {(field.status, field.reason) for field in page.fields.values()} == {("uncertain", "no_reference")}


def test_the_first_page_that_holds_the_boxes_serves_as_the_reference(model):
    unreadable, small, first, other = read(model, [b"GIF89a", sheet(), form_page(TEXTS), sheet(A4)])
    assert unreadable.code == "damaged_image" and texts(first) == TEXTS
    for result, words in ((small, "outside the page"), (other, "first page")):
        assert result.code == "page_mismatch" and words in result.detail and "--reference" in result.detail


def test_no_page_is_aligned_to_a_first_with_no_print(model):
    first, second = read(model, [sheet(A4), form_page(TEXTS)])
    assert first.status == "uncertain" and "too little print" in second.detail


def test_corners_and_characters_are_in_the_pages_own_pixels(model):
    page = form_page(TEXTS).rotate(90, expand=True).resize((1782, 630))
    page.info["dpi"] = 200, 100
    [result] = read(model, [page], reference=form_page(["1", "22", "", "333"]))
    left, top, right, bottom = field_box(3)
    field, (start, end) = result.fields["3"], ((A4[0] - left) / 2, (A4[0] - right) / 2)
    assert texts(result) == TEXTS
    assert np.abs(np.subtract(field.corners, [[top, start], [top, end], [bottom, end], [bottom, start]])).max() < 2.5
    x, y = np.reshape([character.box for character in field.characters], (3, 2, 2)).mean(axis=1).T
    assert (top < x).all() and (x < bottom).all() and start > y[0] > y[1] > y[2] > end


@pytest.mark.parametrize(
    ("reference", "words"),
    [(sheet(A4), "too little print"), (sheet(), "outside the reference of 300x300"), (b"text", "reference cannot be")],
)
def test_a_bad_reference_is_refused(model, reference, words):
    with pytest.raises(CapsnetError, match=words):
        read(model, [], reference=reference)


def test_boxes_that_know_their_references_size_refuse_another_and_are_scaled_to_a_first_page(model):
    fields = {"zip": ReadQuery(box=field_box(0), reference_size=A4)}
    larger = form_page(["40", ""]).resize((1890, 2673))
    with pytest.raises(CapsnetError, match="traced on a page of 1260x1782 pixels, but the reference has 1890x2673"):
        Form.of(fields, "auto", larger)
    for reference in (form_page(["", ""]), None):
        field = ReadForm(model, Form.of(fields, "auto", reference)).read_page(pages_of(larger)[0]).fields["zip"]
        assert field.text == "40" and field.corners[0] == pytest.approx([360, 270], abs=3)


def test_a_page_is_uncertain_if_any_field_is(model):
    page = pages_of(form_page(TEXTS))
    queries = {"fits": ReadQuery(box=field_box(0)), "too short": ReadQuery(box=field_box(3), digits=9)}
    assert ReadForm(model, Form.of(queries, "auto", form_page([""] * 4))).read_page(page[0]).status == "uncertain"


def test_a_photographed_table_reads_as_the_straight_one(model):
    page, boxes = sheets.sheet(sheets.values(1)), {name: sheets.BOXES[name] for name in ("a1", "c11", "d22")}
    straight, photo = read(model, [page, sheets.photographed(page)], boxes, sheets.sheet({}))
    assert texts(photo) == texts(straight) and all(texts(straight))


def test_the_real_scans_all_match_and_another_form_does_not(model, data):
    files = [*sorted((data / "forms/pages").iterdir()), data / "forms/another-form.jpg"]
    *pages, other = read(model, files, {"valid": (388, 226, 443, 263)}, files[0])
    truth = [line.split(",")[3] for line in (data / "forms/values.csv").read_text().splitlines()[1:]]
    assert sum(texts(page) == [text] for page, text in zip(pages, truth, strict=True)) >= 11
    assert other.code == "page_mismatch"
