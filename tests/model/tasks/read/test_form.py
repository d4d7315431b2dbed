import numpy as np
import pytest

from benchmarks import sheets
from capsnet.model import CapsnetError
from capsnet.model.images.pages import pages_of
from capsnet.model.tasks.model import load_model
from capsnet.model.tasks.read.field import ReadQuery
from capsnet.model.tasks.read.form import Form, ReadForm
from tests.forms import A4, MM, field_box, form_page, write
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
def test_with_no_reference_a_page_may_be_a_few_millimetres_off(model, style):
    shifts = (0, 0), (3, -3), (-3, 3)
    for shift, page in zip(shifts, read(model, [form_page(TEXTS, style, shift) for shift in shifts]), strict=True):
        empty = page.fields.pop("1")
        assert texts(page) == [text for text in TEXTS if text]
        # With no printed line to go by, a caption that drifts into an empty box cannot be told from writing.
        assert empty.status == "blank" or (style, shift, empty.status) == ("bare", (-3, 3), "uncertain")


@pytest.mark.parametrize("shift", [-3.8, -2.8, 2.8, 3.8])
def test_a_comb_keeps_all_its_cells(model, shift):
    page, left, top = sheet(A4), round((40 + shift) * MM), 50 * MM
    for cell in range(5):
        x = left + cell * 5 * MM
        page.paste("black", (x - 1, top - 1, x + 5 * MM + 1, top + 8 * MM + 1))
        page.paste("white", (x + 1, top + 1, x + 5 * MM - 1, top + 8 * MM - 1))
    write(page, "38609", left, top + 2 * MM, 4 * MM, 5 * MM)
    [field] = read(model, [page], {"n": (40 * MM, top, 65 * MM, top + 8 * MM)})[0].fields.values()
    assert [x for x, _ in field.corners[:2]] == pytest.approx([left, left + 25 * MM], abs=4)


def test_with_no_reference_a_page_unlike_the_first_is_refused(model):
    page = form_page(TEXTS)
    others = form_page(TEXTS, shift=(0, 6)), page.resize((1890, 2673)), page.rotate(180), sheet(A4)
    unreadable, first, *refused = read(model, [b"GIF89a", page, *others])
    assert unreadable.code == "damaged_image" and texts(first) == TEXTS
    for result, words in zip(refused, ("shifted", "1890x2673", "turned", "not look like"), strict=True):
        assert result.code == "page_mismatch" and words in result.detail and "--reference" in result.detail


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


def test_a_page_is_uncertain_if_any_field_is(model):
    page = pages_of(form_page(TEXTS))
    queries = {"fits": ReadQuery(box=field_box(0)), "too short": ReadQuery(box=field_box(3), digits=9)}
    assert ReadForm(model, Form.of(queries, "auto", None)).read_page(page[0]).status == "uncertain"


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
