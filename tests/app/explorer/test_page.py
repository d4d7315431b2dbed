"""The page, in real browsers."""

import base64
import io
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect

from capsnet.model import Predictor
from capsnet.model.checkpoint.folder import Checkpoint
from tests.app.explorer.visiting import (
    ANSWERS,
    PHONE,
    SEVEN_STROKE,
    THREE_STROKE,
    answered,
    choose_file,
    chromium_only,
    draw,
    on_pad,
    visit,
)
from tests.bars import showing
from tests.forms import number
from tests.needles import MEASURER, needle
from tests.pictures import FIXTURES, SEVEN, SHAPE_LABELS, encoded, photographed, ruled, sheet, written
from tests.processes import Server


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


@chromium_only
def test_a_finger_draws_on_a_phone(browser, server):
    with visit(browser, server.url, **PHONE, color_scheme="dark") as page:
        expect(page.locator("#label")).to_have_text("4")
        screen = page.context.new_cdp_session(page)
        for kind, (x, y) in zip(("touchStart", "touchMove", "touchMove"), on_pad(page, SEVEN_STROKE), strict=True):
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
        expect(page.locator("#label")).to_have_text("7")
        expect(page.locator("#label")).to_be_in_viewport(ratio=1)
        page.locator("#links").evaluate("links => links.scrollIntoView({block: 'center'})")
        for part in ("#iteration", "#links"):
            expect(page.locator(part)).to_be_in_viewport(ratio=1)
        assert page.locator("html").evaluate("root => root.scrollWidth") == 360
        page.set_viewport_size({"width": 740, "height": 360})
        assert page.locator("#pad").bounding_box()["height"] <= 250


def test_a_photo_is_shown_with_its_box(page):
    choose_file(page, encoded(photographed(written(3, ruled((800, 600)), 200, at=(0.7, 0.4))), "JPEG"), "<b>3.jpg")
    expect(page.locator("#label")).to_have_text("3")
    expect(page.locator("#filename")).to_have_text("<b>3.jpg")
    assert 380 < float(page.locator("#upload rect").get_attribute("x")) < 480


@chromium_only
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
    named = r"Save the image.*@pasted-\d+\.png" if event == "paste" else r"^curl.*@7\.png"
    expect(page.locator("#snippet")).to_have_text(re.compile(named, re.DOTALL))


def test_a_bad_file_and_a_blank_are_put_in_words(page):
    choose_file(page, b"%PDF-1.7")
    expect(page.get_by_role("alert")).to_contain_text("cannot read this kind of file")
    expect(page.locator("#routing-card")).to_be_hidden()
    choose_file(page, encoded(ruled()))
    expect(page.locator("#status")).to_contain_text("Blank")
    expect(page.locator("#routing-card")).to_be_hidden()
    expect(page.get_by_role("alert")).to_be_hidden()


def test_the_keyboard_steps_through_iterations_cells_and_classes(page):
    def widths():
        return {path.get_attribute("stroke-width") for path in page.locator("#links path").all()}

    assert len(widths()) > 10
    page.locator("#iteration").press("Home")
    expect(page.locator("#iteration-text")).to_have_text("Iteration 1 of 3")
    assert widths() == {"1"}  # the first couplings are the even share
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
    pixels = """async (image) => {
        await image.decode();
        const pen = new OffscreenCanvas(28, 28).getContext("2d");
        pen.drawImage(image, 0, 0);
        return [...pen.getImageData(0, 0, 28, 28).data];
    }"""
    before = picture.evaluate(pixels)
    page.get_by_label("Dimension 3", exact=True).press("End")
    expect(picture).to_have_attribute("src", re.compile("^blob:"))
    assert picture.evaluate(pixels) != before
    page.click("#reset-pose")
    expect(picture).to_have_attribute("src", re.compile("^data:"))


@chromium_only
def test_the_copied_code_runs_and_the_arrays_download(page, tmp_path, capsys, monkeypatch):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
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
    assert capsys.readouterr().out == "7 ok (10, 16) (3, 1152, 10)\n"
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


@pytest.mark.parametrize(("route", "shown"), [("classify", '"label": "7"'), ("reconstruct", "image/png")])
def test_the_docs_pages_json_examples_work_as_they_stand(browser, server, route, shown):
    with browser.new_page() as page:
        page.goto(f"{server.url}/docs")
        page.get_by_text(f"/v1/{route}").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_label("Request content type").select_option("application/json")
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text(shown)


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
        expect(page.locator("#maps-caption")).to_contain_text("2 shorter classes are left out")
        page.locator("#lengths button").last.click()
        expect(page.locator("#numbers")).to_contain_text("the even share")
        expect(page.locator("#pose-hint")).to_contain_text("no decoder")
        expect(page.locator("#pose-card input")).to_have_count(0)
        assert len({bar.bounding_box()["width"] for bar in page.locator("#sliders .bar").all()}) > 8
        assert page.locator("img[src=x]").count() == 0 and "k-77" not in page.locator("#snippet").text_content()


@chromium_only
def test_a_second_finger_does_not_end_the_stroke(browser, server):
    with visit(browser, server.url, has_touch=True) as page:
        answered(page, "4")
        screen = page.context.new_cdp_session(page)
        start, corner, end, brush = (
            {"x": x, "y": y, "id": k // 3} for k, (x, y) in enumerate(on_pad(page, [*SEVEN_STROKE, (0.9, 0.9)]))
        )
        touches = [
            ("Start", [start]),
            ("Move", [corner]),
            ("Start", [corner, brush]),
            ("End", [brush]),
            ("Move", [end]),
        ]
        for kind, points in touches:
            screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        answered(page, "7")


def test_the_top_supporter_is_the_input_with_the_largest_share(page, predictor):
    choose_file(page, SEVEN.read_bytes())
    answered(page, "7")
    routing, W = predictor.routing(SEVEN, input_poses=True), Checkpoint.open("digits").tensors()["classes.W"]
    for j in (7, 2):
        page.locator("#lengths button").nth(j).click()
        support = np.einsum(
            "i,id,ide,e->i", routing.couplings[-1, :, j], routing.input_poses, W[:, j], routing.poses[j]
        )
        name = "{},{} #{}".format(*np.unravel_index(support.argmax(), routing.input_grid))
        expect(page.locator("#numbers")).to_contain_text(name)
        expect(page.locator("#links text").first).to_have_text(name)
        opacities = page.locator("#support .for, #support .against").evaluate_all(
            "cells => cells.map((cell) => +cell.getAttribute('fill-opacity'))"
        )
        assert len(opacities) == 36 and max(opacities) > 0.1


def test_choices_outlast_another_model_and_another_page(page):
    draw(page, THREE_STROKE)
    answered(page, "3")
    page.locator("#iteration").press("ArrowLeft")
    page.locator("#lengths button").nth(8).click()
    page.select_option("#model", "digits-attention")
    page.goto(f"{page.url}healthz")
    page.go_back()
    answered(page, "3")
    expect(page.locator("#answered-by")).to_have_text("by digits-attention")
    expect(page.locator("#iteration-text")).to_have_text("Iteration 2 of 3")
    expect(page.locator("#numbers")).to_contain_text("Length of 8")


def test_the_code_for_a_drawing_needs_no_file(page, tmp_path, capsys):
    draw(page, THREE_STROKE)
    page.check("#as-sent")
    answered(page, "3")
    assert b'"label":"3"' in subprocess.check_output(page.locator("#snippet").text_content(), shell=True, cwd=tmp_path)
    page.click("#copy-python")
    exec(page.locator("#snippet").text_content() + "\nclient.close()", {})
    assert capsys.readouterr().out.startswith("3 ")


def test_the_preview_is_the_picture_as_the_service_read_it(page):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    white_ink = written(3, Image.new("RGBA", (200, 300)), 150, colour=(255, 255, 255, 255))
    choose_file(page, encoded(white_ink.rotate(90, expand=True), "WEBP", exif=exif, lossless=True))
    answered(page, "3")
    preview = Image.open(
        io.BytesIO(base64.b64decode(page.locator("#upload image").get_attribute("href").split(",")[1]))
    )
    assert preview.size == (200, 300) and np.ptp(preview) > 200


def test_a_reader_shows_each_digits_box_pose_and_routing(page):
    page.select_option("#model", "numbers")
    pad = page.locator("#pad").bounding_box()
    assert pad["width"] > 3 * pad["height"]
    choose_file(page, encoded(number("3268")))
    answered(page, "3268")
    expect(page.locator("#upload rect")).to_have_count(4)
    page.locator("#upload rect").nth(2).click()
    expect(page.locator("#pose-title")).to_have_text("Pose of 6")
    expect(page.locator("#links-caption")).to_contain_text("around this 6")
    expect(page.locator("#links path.chosen")).to_have_count(12)


def test_named_dimensions_come_first_with_their_units(page, predictor):
    choose_file(page, SEVEN.read_bytes())
    answered(page, "7")
    slant, thickness, width = predictor.capsules(SEVEN).attributes.values()
    expect(page.locator("#named label")).to_have_text(
        [f"slant{slant:.1f} degrees", f"thickness{thickness:.1f} pixels", f"width{width:.1f} pixels"]
    )
    expect(page.locator("#sliders label")).to_have_count(13)
    before = page.get_by_label("slant").bounding_box()["width"]
    page.get_by_label("slant").press("End")
    assert page.get_by_label("slant").bounding_box()["width"] == before
    expect(page.locator("#named label").first).to_contain_text(f"{slant + 0.25 * 130:.1f} degrees")
    expect(page.locator("#reconstruction")).to_have_attribute("src", re.compile("^blob:"))


def test_all_the_present_classes_are_shown(browser, several):
    with Server(several) as server, visit(browser, server.url) as page:
        choose_file(page, encoded(Image.fromarray(showing("top", "bottom"))))
        expect(page.locator("#label")).to_have_text(re.compile(r"^(top \+ bottom|bottom \+ top)$"))
        for part in ("#lengths", "#maps"):
            expect(page.locator(f"{part} .present .name")).to_have_text(["top", "bottom"])


def test_a_pretrained_models_support_covers_the_photo(browser):
    with Server(FIXTURES / "format-2/pretrained/checkpoint") as server, visit(browser, server.url) as page:
        choose_file(page, encoded(sheet((200, 100), "red")))
        expect(page.locator("#support image")).to_have_attribute("width", "48")
        last = page.locator("#support :is(.for, .against)").last
        assert [last.get_attribute(name) for name in ("x", "y", "width")] == ["40", "40", "8"]
        assert max(float(cell.get_attribute("fill-opacity")) for cell in page.locator("#support g rect").all()) <= 0.2
        expect(page.locator("#support-caption")).to_contain_text("sees the whole picture")


@chromium_only
def test_a_measure_is_the_headline_and_an_arrow_and_its_slider_turns_the_pose(browser, tmp_path, monkeypatch, capsys):
    expected = Predictor(MEASURER).capsules(needle(2.5))
    reading, margin = expected.attributes["reading"], expected.margins["reading"]
    with Server(MEASURER) as server, visit(browser, server.url) as page:
        choose_file(page, encoded(Image.fromarray(needle(2.5))))
        expect(page.locator("#label")).to_have_text(re.compile(r"^reading \S+\s±\s\S+, width "))
        shown = re.findall(r"[\d.]+", page.locator("#label").text_content())[:2]
        assert [*map(float, shown)] == pytest.approx([reading, margin], abs=0.011)
        expect(page.locator("#status")).not_to_contain_text("likely")
        monkeypatch.chdir(tmp_path)
        Image.fromarray(needle(2.5)).save("picture.png")
        page.click("#copy-python")
        exec(page.locator("#snippet").text_content() + "\nclient.close()", {})
        assert capsys.readouterr().out.startswith(f"{{'reading': {reading}")
        picture, arrow, wedge = (
            page.locator(f"#upload {part}").bounding_box() for part in ("image", ".arrow", ".wedge")
        )
        assert (
            arrow["width"] > 2 * arrow["height"] and arrow["x"] > picture["x"] + 0.4 * picture["width"]
        )  # to the right
        assert wedge["height"] == pytest.approx(2 * np.sin(margin * np.pi / 5) * 0.42 * picture["width"], abs=4)

        listed = page.request.get(f"{server.url}/v1/models").json()
        listed["models"][0]["architecture"]["decoder"] = True  # the fixture has none, and so no sliders
        page.route("**/v1/models", lambda route: route.fulfill(json=listed))
        page.route("**/v1/reconstruct", lambda route: route.fulfill(body=SEVEN.read_bytes()))
        page.reload()
        choose_file(page, encoded(Image.fromarray(needle(2.5))))
        expect(page.locator("#reconstruction")).to_be_visible()
        with page.expect_request("**/v1/reconstruct") as sent:
            page.get_by_label("reading", exact=True).press("End")
        assert sent.value.post_data_json["pose"][:2] == pytest.approx(-expected.poses[0, :2], abs=1e-3)
        expect(page.locator("#named label").first).to_contain_text(f"{reading + 5:.2f}"[:-1])


def test_a_drawing_follows_to_a_narrower_pad_and_a_choice_does_not(page):
    page.select_option("#model", "numbers")
    draw(page, [(0.45 + 0.3 * x, y) for x, y in THREE_STROKE])
    answered(page, "3")
    page.locator("#lengths button").first.click()  # the first character, where the first class is 0
    page.select_option("#model", "digits")
    expect(page.locator("#answered-by")).to_have_text("by digits")
    answered(page, "3")
    expect(page.locator("#pose-title")).to_have_text("Pose of 3")


def test_choosing_a_cell_leaves_the_sliders_and_the_snippet(page):
    page.get_by_label("Dimension 3", exact=True).press("End")
    page.click("#copy-python")
    with page.expect_response(ANSWERS):
        page.locator("#support").press("ArrowDown")
    answered(page, "4")
    expect(page.locator("#numbers")).to_contain_text("0,0 #")
    expect(page.get_by_label("Dimension 3", exact=True)).to_have_value("1")
    expect(page.locator("#snippet")).to_contain_text("Client(")


def test_no_value_is_shown_that_cannot_be(page):
    page.get_by_alt_text("Sample 1").click()
    answered(page, "1")
    page.get_by_label("width", exact=True).press("Home")
    expect(page.locator("#named label").last).to_have_text(re.compile(r"width\d"))
    page.locator("#lengths button").first.click()
    expect(page.locator("#pose-hint")).to_contain_text("means little")
    expect(page.locator("#named label")).to_have_count(0)


def test_a_loose_crop_is_shown_close_up(page):
    page.select_option("#model", "numbers")
    loose = sheet((1600, 1200), "white")
    loose.paste(number("3268"), (700, 500))
    choose_file(page, encoded(loose))
    answered(page, "3268")
    close = page.locator("#upload rect").first.bounding_box()["height"]
    page.get_by_role("button", name="Zoom out").click()
    assert close > 50 > page.locator("#upload rect").first.bounding_box()["height"]


@chromium_only
def test_long_labels_stay_different(page):
    def short(labels):
        return page.evaluate(
            "labels => import('./explorer/names.js').then((names) => names.shortNames(labels))", labels
        )

    assert short([f"Speed limit sign of {n} kilometres an hour" for n in (30, 120)]) == ["…30…", "…120…"]
    assert short(["Speed limit 30", "Speed limit 120"]) == ["Speed limit 30", "Speed limit 120"]
    assert short([f"{'a' * 20}{n}{'z' * 20}" for n in range(3)]) == ["…0…", "…1…", "…2…"]
    defects = [(flaw, grade) for flaw in ("dent", "deep scratch", "rust", "chip") for grade in ("low", "high")]
    for form in ("Surface defect - {} - {} severity", "surface_defect_{}_{}_severity", "SurfaceDefect{}{}Severity"):
        cased = [[word.title() if "D" in form else word for word in defect] for defect in defects]
        *names, other = short([*(form.format(*defect) for defect in cased), "No defect"])
        assert other == "No defect" and max(map(len, names)) <= 24
        assert all(flaw in name and grade in name for name, (flaw, grade) in zip(names, cased, strict=True))
    assert len(set(short([f"{'a' * 20}{letter}{'z' * 20}" for letter in "bcd"]))) == 3


def test_the_scripts_use_nothing_that_safari_15_4_lacks():
    newer = (
        r"\.(toSorted|toReversed|toSpliced|with|withResolvers|groupBy|fromAsync|roundRect)\(|\(\?<[=!]|AbortSignal\."
    )
    scripts = list((Path(__file__).parents[3] / "app/explorer").rglob("*.js"))
    assert scripts and [script.name for script in scripts if re.search(newer, script.read_text("utf-8"))] == []


def test_several_digits_lead_to_the_reader_and_the_drawing_comes_back_whole(page):
    def drawing():
        return page.locator("#pad").evaluate("pad => pad.toDataURL()")

    page.select_option("#model", "numbers")
    for start, stroke in ((0.1, SEVEN_STROKE), (0.35, THREE_STROKE), (0.6, SEVEN_STROKE)):
        draw(page, [(start + 0.3 * x, y) for x, y in stroke], steps=1)
    answered(page, "737")
    before = drawing()
    page.select_option("#model", "digits")
    page.locator("#several").get_by_role("button", name="as one number").click()
    answered(page, "737")
    assert drawing() == before


def test_no_ink_lies_past_the_pads_edge(page):
    draw(page, [(0.9, 0.3), (1.5, 0.3), (1.5, 0.7), (0.9, 0.7)], steps=2)
    page.select_option("#model", "numbers")
    url = page.locator("#pad").evaluate("pad => pad.toDataURL()")
    ink = np.asarray(Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))).convert("L")) < 128
    assert 550 < np.flatnonzero(ink.any(axis=0)).max() <= 400 + 160 and not ink[120].any()


@chromium_only
def test_the_pad_shows_a_chosen_picture_and_a_swipe_scrolls_past_it(browser, server):
    with visit(browser, server.url, **PHONE) as page:
        answered(page, "4")
        expect(page.locator("#cover-image")).to_have_attribute("src", "explorer/samples/4.png")
        choose_file(page, SEVEN.read_bytes())
        answered(page, "7")
        expect(page.locator("#cover-image")).to_have_attribute("src", re.compile("^data:image/jpeg"))
        draw(page, THREE_STROKE, steps=1)  # nor does a mouse draw over a file
        screen, swipe = page.context.new_cdp_session(page), on_pad(page, [(0.5, y / 10) for y in range(9, 1, -1)])
        for k, (x, y) in enumerate(swipe):
            touch = {"type": "touchMove" if k else "touchStart", "touchPoints": [{"x": x, "y": y}]}
            screen.send("Input.dispatchTouchEvent", touch)
        expect(page.locator("header")).not_to_be_in_viewport()
        answered(page, "7")
