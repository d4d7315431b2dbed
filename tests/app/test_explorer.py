"""The page, in real Chromium."""

import base64
import io
import re
import shutil
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.pictures import SEVEN, SHAPE_LABELS, digit, encoded, photographed, ruled, written
from tests.processes import Server

expect.set_options(timeout=30_000)

SEVEN_STROKE = [(0.25, 0.2), (0.72, 0.2), (0.42, 0.85)]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@contextmanager
def visit(browser, url, **options):
    """No script may fail, break the content security policy or reach another origin."""
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda sent: sent.url.startswith((url, "blob:")) or faults.append(sent.url))
        assert "default-src 'none'" in page.goto(url).headers["content-security-policy"]
        yield page
        assert faults == []


@pytest.fixture
def page(browser, server):
    with visit(browser, server.url) as page:
        expect(page.locator("#label")).to_have_text("4")
        yield page


def choose_file(page, content, name="picture.png"):
    page.set_input_files("#file", {"name": name, "mimeType": "image/png", "buffer": content})


def on_pad(page, points):
    box = page.locator("#pad").bounding_box()
    return [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in points]


def test_the_answer_follows_the_drawing(page):
    first, *rest = on_pad(page, SEVEN_STROKE)
    page.mouse.move(*first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(*point, steps=8)
    expect(page.locator("#label")).to_have_text("7")  # before the button is released
    page.mouse.up()
    page.select_option("#model", "digits-attention")
    expect(page.locator("#links-caption")).to_contain_text("attends over its inputs")
    expect(page.locator("#label")).to_have_text("7")


def test_a_finger_draws_on_a_phone(browser, server):
    phone = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True, "color_scheme": "dark"}
    with visit(browser, server.url, **phone) as page:
        expect(page.locator("#label")).to_have_text("4")
        screen = page.context.new_cdp_session(page)
        for kind, (x, y) in zip(("touchStart", "touchMove", "touchMove"), on_pad(page, SEVEN_STROKE), strict=True):
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
        expect(page.locator("#label")).to_have_text("7")
        assert page.locator("html").evaluate("root => root.scrollWidth") == 360


def test_a_photo_is_shown_with_its_box(page):
    choose_file(page, encoded(photographed(written(3, ruled((800, 600)), 200, at=(0.7, 0.4))), "JPEG"), "<b>3.jpg")
    expect(page.locator("#label")).to_have_text("3")
    expect(page.locator("#filename")).to_have_text("<b>3.jpg")
    assert 380 < float(page.locator("#upload rect").get_attribute("x")) < 480


@pytest.mark.parametrize("event", ["drop", "paste"])
def test_a_file_is_dropped_or_pasted(page, event):
    script = """(body, [event, text]) => {
        const data = new DataTransfer();
        data.items.add(new File([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))], "7.png"));
        document.dispatchEvent(event === "drop"
            ? new DragEvent(event, { dataTransfer: data }) : new ClipboardEvent(event, { clipboardData: data }));
    }"""
    page.locator("body").evaluate(script, [event, base64.b64encode(SEVEN.read_bytes()).decode()])
    expect(page.locator("#label")).to_have_text("7")


def test_a_bad_file_and_a_blank_are_put_in_words(page):
    choose_file(page, b"%PDF-1.7")
    expect(page.get_by_role("alert")).to_contain_text("PDF files are not read")
    expect(page.locator("#routing-card")).to_be_hidden()
    choose_file(page, encoded(ruled()))
    expect(page.locator("#status")).to_contain_text("Blank")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_late_reply_never_replaces_a_newer_one(page):
    held = []
    page.route("**/v1/explain*", lambda route: route.continue_() if held else held.append(route))
    with page.expect_request("**/v1/explain*"):
        choose_file(page, encoded(digit(2)))
    choose_file(page, encoded(digit(6)))
    expect(page.locator("#label")).to_have_text("6")
    with page.expect_event("requestfinished", lambda request: "explain" in request.url):
        held[0].continue_()
    page.locator("body").evaluate("() => fetch('healthz').then(() => new Promise(requestAnimationFrame))")
    assert page.locator("#label").text_content() == "6"


def test_the_keyboard_steps_through_iterations_cells_and_classes(page):
    def widths():
        return {path.get_attribute("stroke-width") for path in page.locator("#links path").all()}

    assert len(widths()) > 10
    page.locator("#iteration").press("Home")
    expect(page.locator("#iteration-text")).to_have_text("Iteration 1 of 3")
    assert len(widths()) == 1  # the first couplings are uniform
    for key in ("ArrowDown", "ArrowDown", "ArrowRight", "ArrowRight"):
        page.locator("#support").press(key)
    expect(page.locator("#numbers")).to_contain_text("Share of cell 1,2")
    field = page.locator("#support .field").first
    assert [field.get_attribute(name) for name in ("x", "y", "width")] == ["3", "1", "19"]
    page.locator("#maps button").nth(9).press("Enter")
    expect(page.locator("#numbers")).to_contain_text("Length of 9")
    expect(page.locator("#maps button").nth(9)).to_be_focused()


def test_a_pose_slider_redraws_the_reconstruction(page):
    picture = page.locator("#reconstruction")
    before = picture.screenshot()
    page.get_by_label("Dimension 3", exact=True).press("End")
    expect(picture).to_have_attribute("src", re.compile("^blob:"))
    assert picture.screenshot() != before
    page.click("#reset-pose")
    expect(picture).to_have_attribute("src", re.compile("^data:"))


def test_the_copied_code_runs_and_the_arrays_download(page, tmp_path, capsys, monkeypatch):
    name = "it's $HOME, a 7.png"
    shutil.copy(SEVEN, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    choose_file(page, SEVEN.read_bytes(), name)
    expect(page.locator("#label")).to_have_text("7")

    def copied(button):
        page.click(button)
        return page.locator("body").evaluate("() => navigator.clipboard.readText()")

    assert b'"label":"7"' in subprocess.run(copied("#copy-curl"), shell=True, capture_output=True).stdout
    exec(copied("#copy-python") + "\nclient.close()", {})
    assert capsys.readouterr().out == "7 (10, 16) (3, 1152, 10)\n"
    with page.expect_download() as download:
        page.click("#download")
    assert np.load(io.BytesIO(download.value.path().read_bytes()))["couplings"].shape == (3, 1152, 10)


def test_the_docs_page_posts_a_picked_file(browser, server):
    with browser.new_page() as page:
        page.goto(f"{server.url}/docs")
        page.get_by_text("/v1/classify").click()
        page.get_by_role("button", name="Try it out").click()
        page.set_input_files("input[type=file]", SEVEN)
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text('"label": "7"')


def test_a_users_model_behind_a_prefix_and_a_key(browser, own_model):
    label = SHAPE_LABELS[1]
    with Server(own_model, root_path="/caps", api_key="k-77") as server, visit(browser, f"{server.url}/caps/") as page:
        page.fill("#key", "wrong")
        page.press("#key", "Enter")
        expect(page.get_by_role("alert")).to_contain_text("not accepted")
        page.fill("#key", "k-77")
        page.press("#key", "Enter")
        expect(page.locator("#model option")).to_have_count(1)
        page.set_input_files("#file", own_model.parent / "shapes" / label / "0.png")
        expect(page.locator("#lengths button")).to_have_count(12)
        expect(page.locator("#lengths")).to_contain_text(label)
        expect(page.locator("#pose-hint")).to_contain_text("no decoder")
        assert page.locator("img[src=x]").count() == 0 and "k-77" not in page.locator("#snippet").text_content()
