import base64
import csv
import json
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from capsnet.model.kinds.reader.forms.boxes import form_fields
from capsnet.model.kinds.reader.task import ReadQuery
from tests import pdfs
from tests.app.explorer.visiting import chromium_only, visit
from tests.forms import form_page
from tests.pictures import TINY, encoded, sheet
from tests.processes import Server, eventually

NAME = "=<b>total, net</b>"
SIZE = 360, 240
# Too few digits make each total doubtful, whatever the reader's weights.
BOXES = b"name,left,top,right,bottom,digits\nzip,40,50,310,104,\ntotal,40,146,310,200,9"
RELEASE_3 = Path(__file__).parents[2] / "fixtures" / "browser-1"
# As over plain HTTP in an older Safari. Downloads are caught, since Playwright cannot take them from a stock Firefox.
PLAIN_BROWSER = """
    delete Crypto.prototype.subtle; delete Crypto.prototype.randomUUID; delete Navigator.prototype.locks;
    delete Promise.withResolvers;
    URL.createObjectURL = (blob) => { window.saved = blob; };
    HTMLAnchorElement.prototype.click = () => {};
"""


def form(*texts):
    return form_page(texts).crop((200, 130, 560, 370))


def scan(*pages):
    """Uncompressed, so that all files of as many pages have one size."""
    return encoded(pages[0], "TIFF", save_all=True, append_images=pages[1:])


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


def ready(page):
    page.wait_for_selector("body.ready")
    return page


@contextmanager
def loading(page):
    with page.expect_event("load"):
        yield
    ready(page)


@contextmanager
def asked(page, words, agree=True):
    questions = []

    def answer(dialog):
        questions.append(dialog.message)
        dialog.accept() if agree else dialog.dismiss()

    page.once("dialog", answer)
    yield
    eventually(lambda: questions or page.wait_for_timeout(10))  # Playwright hands over events only while it is called
    assert words in questions[0]


@contextmanager
def with_reference(browser, server, boxes=BOXES, viewport=(1366, 630)):
    with visit(browser, server.url, viewport=dict(zip(("width", "height"), viewport, strict=True))) as page:
        page.context.add_init_script(PLAIN_BROWSER)
        page.get_by_role("link", name="Forms").click()
        choose(ready(page), "#reference-file", {"blank.png": encoded(form("", ""))})
        page.wait_for_selector("#sheet image")
        if boxes:
            choose(page, "#fields-file", {"form.csv": boxes})
            expect(page.locator("#traced")).to_contain_text("2 fields")
        yield page


def read(page, files):
    page.evaluate("document.getElementById('progress').textContent = ''")
    choose(page, "#stack-files", files)
    expect(page.locator("#progress")).to_contain_text("The chosen files are read.", timeout=120_000)


def cell(page, row, column):
    return page.locator("tbody tr").nth(row).locator("td button").nth(column)


def enter(page, text):
    page.wait_for_selector("#crop image")
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def drag(page, start, end):
    """In the reference's pixels."""
    box = page.locator("#sheet").bounding_box()
    for (x, y), action in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(box["x"] + x * box["width"] / SIZE[0], box["y"] + y * box["height"] / SIZE[1])
        action()


def downloaded(page, button):
    page.click(button)
    return page.evaluate("saved.text()")


def table(page, *columns):
    rows = csv.DictReader(downloaded(page, "#download").splitlines())
    return [tuple(row[column] for column in columns) for row in rows]


def totals(page):
    return table(page, "total", "total_status")


@chromium_only
def test_boxes_are_drawn_moved_sized_named_and_saved(browser, server):
    with with_reference(browser, server, None, (1000, 1000)) as page:
        drag(page, (300, 120), (20, 70))
        page.keyboard.type(NAME)
        page.keyboard.press("Tab")
        page.keyboard.type("1 to 3")
        page.click("#save-fields")
        expect(page.get_by_role("alert")).to_contain_text("as in 5 or 2-4, not “1 to 3”")
        page.get_by_label("digits").fill("2-4")
        drag(page, (100, 100), (120, 80))
        drag(page, (320, 100), (310, 104))
        drag(page, (100, 80), (101, 81))  # an unsteady click
        page.click("#add-field")
        page.click("#add-field")
        page.locator("#sheet").press("Delete")
        page.reload()
        saved = form_fields(downloaded(ready(page), "#save-fields").encode(), ReadQuery())
        assert list(saved) == [NAME, "field 2"] and saved["field 2"].digits == "2-4"
        assert (saved[NAME].box, saved[NAME].reference_size) == ((40, 50, 310, 104), SIZE)
        assert saved["field 2"].box == (40, 104, 310, 158)


@chromium_only
def test_boxes_are_scaled_to_their_reference_and_replace_others_only_after_a_question(browser, server):
    halved = b"name,left,top,right,bottom,reference_width,reference_height\nsum,20,25,155,52,180,120"
    with with_reference(browser, server) as page:
        choose(page, "#fields-file", {"far.csv": b"name,left,top,right,bottom\nsum,20,25,155,999"})
        expect(page.get_by_role("alert")).to_contain_text("lies outside this reference")
        for agree, fields in ((False, "2 fields"), (True, "1 field")):
            with asked(page, "changes or removes 2 fields", agree):
                choose(page, "#fields-file", {"halved.csv": halved})
            expect(page.locator("#traced")).to_contain_text(fields)
        expect(page.locator("#scaled")).to_contain_text("180x120")
        assert "sum,40,50,310,104,,,360,240" in downloaded(page, "#save-fields")
        page.click("#undo")
        expect(page.locator("#traced")).to_contain_text("2 fields")


@chromium_only
def test_a_stack_is_checked_by_keyboard_and_all_that_is_typed_is_downloaded(browser, server):
    pages = scan(form("03268", "945").rotate(180), sheet(SIZE), form("40", "27"))
    with with_reference(browser, server) as page:
        read(page, {"=a.tif": pages, "locked.pdf": pdfs.encrypted()})
        expect(page.locator("#summary")).to_contain_text("4 pages, of which 2 could not be read. 2 doubtful fields")
        expect(page.locator("tbody small")).to_contain_text(["does not match the reference", "is encrypted"])
        for typed, why in (("32e", "not a number"), ("123", "3 digits, but the field has 9")):
            page.locator("#value").select_text()
            enter(page, typed)
            expect(page.locator("#doubt")).to_contain_text(why)
        page.click("#insist")
        expect(page.locator("#checking")).to_have_text("total on =a.tif, page 3")
        page.keyboard.type("2,8")
        cell(page, 1, 0).click()  # a refused page, whose fields open in turn
        enter(page, "77")
        enter(page, "012 345 678")
        with asked(page, "Remove the row =a.tif, page 2, with its 2 checked values?", agree=False):
            page.get_by_label("Remove =a.tif, page 2").click()
        page.get_by_label("Remove locked.pdf").click()
        page.reload()
        expect(ready(page).locator("#value")).to_have_value("2,8")
        drop(page, "copy.tif", pages)
        expect(page.locator("#progress")).to_contain_text("copy.tif, page 1 is =a.tif, page 1", timeout=120_000)
        assert table(page, "path", "page", "zip", "total", "total_status", "total_confidence") == [
            ("'=a.tif", "1", "'03268", "123", "checked", ""),
            ("'=a.tif", "2", "77", "'012345678", "checked", ""),
            ("'=a.tif", "3", "40", "2.8", "uncertain", ""),
        ]


@chromium_only
def test_pages_are_known_by_content_and_stacks_and_forms_stay_apart(browser, server):
    first, second = form("40", "27"), form("41", "95")
    with with_reference(browser, server) as page:
        read(page, {"scan.tif": scan(first)})
        enter(page, "111111111")
        read(page, {"scan.tif": scan(second), "first.png": encoded(first)})
        kept = [("scan.tif", "40", "checked"), ("scan (2).tif", "41", "uncertain")]
        assert table(page, "path", "zip", "total_status") == kept

        with loading(page):
            page.click("#new-stack")
        page.get_by_label("name").first.fill("renamed")
        read(page, {"again.tif": scan(first)})
        assert table(page, "renamed", "total_status") == [("40", "uncertain")]
        with loading(page):
            choose(page, "#reference-file", {"other.png": encoded(second)})
        expect(page.locator("#traced")).to_have_text("0 fields on other.png")
        expect(page.locator("#stacks optgroup")).to_have_count(2)
        with asked(page, "Delete the form other.png"), loading(page):
            page.click("#delete")
        with asked(page, "Delete this stack, with its 1 page"), loading(page):
            page.click("#delete")
        assert table(page, "path", "zip", "total_status") == kept

        with asked(page, "2 pages and 1 checked value"), loading(page):
            page.click("#delete")
        expect(page.locator("#traced")).to_have_text("2 fields on blank.png")  # the form outlasts its last stack
        expect(page.locator("tbody tr")).to_have_count(0)


@chromium_only
def test_a_check_outlives_its_box_by_undo_and_is_in_doubt_once_that_has_moved(browser, server):
    files = {"a.tif": scan(form("40", "27"))}
    with with_reference(browser, server) as page:
        read(page, files)
        enter(page, "111111111")
        cell(page, 0, 0).click()
        enter(page, "")
        cell(page, 0, 1).click()
        enter(page, "222222222")
        for keys, value in (("z", "111111111"), ("Shift+Z", "222222222"), ("z", "111111111")):
            page.keyboard.press(f"Control+{keys}")
            expect(page.locator("#value")).to_have_value(value)
        page.click("summary")
        page.get_by_label("name").last.click()
        with asked(page, "Remove the box “total”, with its 1 checked value?"):
            page.locator("#sheet").press("Backspace")
        page.click("#undo")
        assert totals(page) == [("111111111", "checked")]

        for name in page.get_by_label("name").all():
            name.click()
            page.locator("#sheet").press("ArrowRight")
        assert table(page, "zip_status", "total_status") == [("uncertain", "uncertain")]
        expect(page.locator("#outdated")).to_be_visible()
        read(page, files)
        assert table(page, "zip_status", "total", "total_status") == [("checked", "111111111", "uncertain")]
        expect(page.locator("#outdated")).to_be_hidden()


@chromium_only
def test_a_stack_that_was_cut_short_says_so_until_it_is_whole(browser, server, http):
    files = {"a.tif": scan(form("40", "27"), form("41", "95")), "b.tif": scan(form("7", "3"))}
    parts = {"file": files["a.tif"], "fields": BOXES, "reference": encoded(form("", ""))}
    start = b"".join(http.post("/v1/explore/form", files=parts).content.splitlines(keepends=True)[:2])
    with with_reference(browser, server) as page:
        page.route("**/explore/form?*", lambda route: None)  # the second file gets no answer
        page.route("**/explore/form?*", lambda route: route.fulfill(body=start), times=1)
        choose(page, "#stack-files", files)
        expect(page.locator("#progress")).to_contain_text("Reading b.tif")
        page.reload()
        expect(ready(page).locator("#unfinished:visible")).to_contain_text("a.tif, after page 1 of 2; b.tif")
        cut = "the reading was cut short before this page"
        assert table(page, "path", "page", "error") == [("a.tif", "1", ""), ("a.tif", "2", cut), ("b.tif", "1", cut)]
        page.unroute_all(behavior="ignoreErrors")
        read(page, files)
        expect(page.locator("#unfinished")).to_be_hidden()
        assert table(page, "zip", "error") == [("40", ""), ("41", ""), ("7", "")]


def test_two_tabs_share_a_stack(browser, server):
    with with_reference(browser, server) as page:
        read(page, {"a.tif": scan(form("40", "27"), form("41", "95"))})
        other = page.context.new_page()
        other.goto(page.url)
        enter(ready(other), "111111111")
        page.bring_to_front()
        expect(page.locator("#value")).to_have_value("111111111")
        cell(page, 0, 1).click()
        enter(page, "222222222")
        enter(page, "333333333")
        other.bring_to_front()
        expect(other.locator("#summary")).to_contain_text("2 checked")
        other.click("#undo")
        expect(other.get_by_role("alert")).to_contain_text("cannot be undone")
        other.reload()
        assert totals(ready(other)) == [("222222222", "checked"), ("333333333", "checked")]
        with asked(other, "Forget every form"), loading(other):
            other.click("#forget")
        expect(page.get_by_role("alert")).to_contain_text("stack was deleted")
        expect(page.locator("#stacks option")).to_have_count(0)


def test_what_release_3_kept_opens_as_a_stack(browser, server):
    keep = """(entries) => new Promise((resolve) => {
        entries.reference.file = new Blob([Uint8Array.from(atob(entries.reference.file), (c) => c.charCodeAt(0))]);
        const request = indexedDB.open("capsnet-forms");
        request.onupgradeneeded = () => {
            const store = request.result.createObjectStore("entries");
            for (const [key, value] of Object.entries(entries)) store.put(value, key);
        };
        request.onsuccess = () => resolve(void (window.oldTab = request.result));
    })"""
    with visit(browser, server.url) as old:
        old.evaluate(keep, json.loads((RELEASE_3 / "entries.json").read_text()))
        old.context.add_init_script(PLAIN_BROWSER)
        page = old.context.new_page()
        page.goto(f"{server.url}/forms", wait_until="commit")
        expect(page.get_by_role("alert")).to_contain_text("previous version")
        old.evaluate("oldTab.close()")
        ready(page).reload()
        # Release 3 left a value that was typed but not confirmed out of its download.
        wanted = (RELEASE_3 / "table.csv").read_text("utf-8-sig").replace(",,uncertain,,,0.000945", ",28,uncertain,,,")
        assert downloaded(ready(page), "#download").splitlines() == wanted.splitlines()
        page.wait_for_selector("#crop image")
        read(page, {"scans.tif": (RELEASE_3 / "scans.tif").read_bytes()})
        assert totals(page) == [("'09.45", "checked"), ("28", "uncertain"), ("", "error")]
        expect(page.locator("#stacks option")).to_have_count(1)


@chromium_only
def test_a_full_browser_says_so_and_keeps_the_check_once_it_has_room(browser, server):
    with with_reference(browser, server) as page:
        read(page, {"a.tif": scan(form("40", "27"), form("41", "95"))})
        page.evaluate("void (window.commit = IDBTransaction.prototype.commit)")
        page.evaluate("void (IDBTransaction.prototype.commit = IDBTransaction.prototype.abort)")
        enter(page, "111111111")
        expect(page.locator("#not-kept")).to_be_visible()
        page.evaluate("void (IDBTransaction.prototype.commit = commit)")
        enter(page, "222222222")
        page.reload()
        assert totals(ready(page)) == [("111111111", "checked"), ("222222222", "checked")]


@chromium_only
def test_the_marked_row_and_the_input_share_a_small_screen(browser, server):
    files = {f"{number}.txt": b"no image %d" % number for number in range(14)} | {"a.tif": scan(form("40", "27"))}
    with with_reference(browser, server) as page:
        read(page, files)
        for width, height in ((1366, 630), (375, 600)):
            page.set_viewport_size({"width": width, "height": height})
            page.evaluate("scrollTo(0, 0); document.getElementById('table-frame').scrollTo(0, 0)")
            page.keyboard.press("ArrowDown")
            for part in ("[aria-current]", "#crop", "#value"):
                expect(page.locator(part)).to_be_in_viewport(ratio=0.95)
            assert page.evaluate("document.documentElement.scrollWidth") <= width


@chromium_only
def test_the_page_asks_for_the_key_and_says_when_no_reader_is_served(browser):
    with Server(TINY, root_path="/caps", api_key="k-77") as server, visit(browser, f"{server.url}/caps/") as page:
        page.get_by_role("link", name="Forms").click()
        ready(page).fill("#key", "k-77")
        page.press("#key", "Enter")
        expect(page.get_by_role("alert")).to_contain_text("has no reader")
        page.get_by_role("link", name="Explorer").click()
        expect(page.locator("#model option")).to_have_count(1)
