import base64
import csv
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from capsnet.model.data.form import form_fields
from capsnet.model.tasks.read.field import ReadQuery
from tests import pdfs
from tests.app.explorer.visiting import chromium_only, visit
from tests.forms import A4, field_box, fields_csv, form_page
from tests.pictures import TINY, encoded, sheet
from tests.processes import Server

pytestmark = chromium_only  # Playwright cannot download from a stock Firefox
NAME = "=<b>total, net</b>"


def choose(page, input, files):
    page.set_input_files(input, [{"name": name, "mimeType": "a/b", "buffer": file} for name, file in files.items()])


def drop(page, name, content):
    script = """([name, text]) => {
        const dropped = new DataTransfer();
        dropped.items.add(new File([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))], name));
        return dropped;
    }"""
    dropped = page.evaluate_handle(script, [name, base64.b64encode(content).decode()])
    page.dispatch_event("#stack-card", "drop", {"dataTransfer": dropped})


@contextmanager
def with_reference(browser, server):
    with visit(browser, server.url, viewport={"width": 1300, "height": 900}) as page:
        page.get_by_role("link", name="Forms").click()
        page.wait_for_selector("body.ready")
        choose(page, "#reference-file", {"blank.pdf": encoded(form_page(["", ""]), "PDF", resolution=150)})
        page.wait_for_selector("#sheet image")
        yield page


def drag(page, start, end):
    """In the reference's pixels."""
    box = page.locator("#sheet").bounding_box()
    for (x, y), action in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(box["x"] + x * box["width"] / A4[0], box["y"] + y * box["height"] / A4[1])
        action()


def downloaded(page, button):
    with page.expect_download() as download:
        page.click(button)
    return download.value.path()


def test_boxes_are_drawn_moved_sized_named_and_saved(browser, server):
    with with_reference(browser, server) as page:
        drag(page, (500, 260), (200, 200))
        page.keyboard.type(NAME)
        page.keyboard.press("Tab")
        page.keyboard.type("2-4")
        drag(page, (300, 230), (340, 210))
        drag(page, (540, 240), (510, 234))
        page.click("#add-field")
        page.click("#add-field")
        page.locator("#sheet").press("Delete")
        page.reload()
        page.wait_for_selector("body.ready")
        saved = form_fields(downloaded(page, "#save-fields"), ReadQuery())
        assert list(saved) == [NAME, "field 2"] and saved["field 2"].digits == "2-4"
        assert saved[NAME].box == pytest.approx(field_box(0), abs=3)
        assert saved["field 2"].box == pytest.approx((240, 234, 510, 288), abs=5)


def test_a_stack_is_read_checked_by_keyboard_and_kept(browser, server):
    # Too few digits make each total doubtful, whatever the reader's weights.
    boxes = fields_csv("zip", "total").replace("bottom", "bottom,digits") + ",9"
    first, *others = form_page(["03268", "945"]).rotate(180), sheet(A4), form_page(["40", "27"], shift=(8, 8))
    scans = {"=a.tif": encoded(first, "TIFF", save_all=True, append_images=others, compression="tiff_lzw")}
    with with_reference(browser, server) as page:
        choose(page, "#fields-file", {"form.csv": boxes.encode()})
        expect(page.locator("#traced")).to_contain_text("2 fields")
        choose(page, "#stack-files", scans | {"locked.pdf": pdfs.encrypted()})
        expect(page.locator("#progress")).to_have_text("All files are read.", timeout=120_000)
        expect(page.locator("#summary")).to_contain_text("4 pages, of which 2 could not be read. 2 doubtful fields")
        expect(page.locator("td .error")).to_contain_text(["does not match the reference", "is encrypted"])

        expect(page.locator("#checking")).to_have_text("total on =a.tif, page 1")
        page.wait_for_selector("#crop image")
        page.keyboard.type("09,45")
        page.keyboard.press("Enter")
        expect(page.locator("#checking")).to_have_text("total on =a.tif, page 3")
        page.keyboard.type("not confirmed")
        page.reload()
        page.wait_for_selector("body.ready")
        expect(page.locator("#value")).to_have_value("not confirmed")
        drop(page, "=a.tif", scans["=a.tif"])  # reading a file again loses no correction
        expect(page.locator("#progress")).to_have_text("All files are read.", timeout=120_000)
        page.get_by_role("button", name="03268").click()
        expect(page.locator("#page polygon")).to_have_count(2)

        rows = list(csv.DictReader(downloaded(page, "#download").read_text("utf-8-sig").splitlines()))
        assert [(row["path"], row["page"], row["total_status"]) for row in rows] == [
            *(("'=a.tif", "1", "checked"), ("'=a.tif", "2", "error"), ("'=a.tif", "3", "uncertain")),
            ("locked.pdf", "1", "error"),
        ]
        assert (rows[0]["zip"], rows[0]["total"], rows[0]["total_confidence"]) == ("'03268", "'09.45", "")


def test_the_page_asks_for_the_key_and_says_when_no_reader_is_served(browser):
    with Server(TINY, root_path="/caps", api_key="k-77") as server, visit(browser, f"{server.url}/caps/") as page:
        page.get_by_role("link", name="Forms").click()
        page.wait_for_selector("body.ready")
        page.fill("#key", "k-77")
        page.press("#key", "Enter")
        expect(page.get_by_role("alert")).to_contain_text("has no reader")
        page.get_by_role("link", name="Explorer").click()
        expect(page.locator("#model option")).to_have_count(1)
