"""The page, when the link is slow, the service fails, or the visitor errs."""

import io
import shutil
from functools import partial

import pillow_heif
import pytest
from playwright.sync_api import expect

from tests.app.explorer.visiting import ANSWERS, THREE_STROKE, answered, choose_file, chromium_only, draw, visit
from tests.pictures import SEVEN, TINY, digit, encoded
from tests.processes import Server


def hold_answers(page):
    held = []
    page.route(ANSWERS, lambda route: held.append(route))
    return held


def gateways_page(status, route):
    route.fulfill(status=status, content_type="text/html", body="<html>Sign in</html>")


def test_a_slow_link_carries_one_small_answer_at_a_time(page):
    held = hold_answers(page)
    draw(page, THREE_STROKE)
    expect(page.locator("#waiting")).to_be_visible()
    assert len(held) == 1
    with page.expect_request(ANSWERS):
        held[0].continue_()
    expect(page.locator("#waiting")).to_be_visible()  # that answered only the first dot
    with page.expect_response(ANSWERS) as last:
        held[1].continue_()
    answered(page, "3")
    assert len(held) == 2 and len(last.value.body()) < 60_000


@chromium_only
@pytest.mark.parametrize("action", ["clear", "another file"])
def test_an_answer_that_is_no_longer_wanted_is_cancelled(page, action):
    hold_answers(page)
    with page.expect_request(ANSWERS):
        choose_file(page, encoded(digit(2)))
    with page.expect_event("requestfailed"):
        page.click("#clear") if action == "clear" else choose_file(page, encoded(digit(6)))
    expect(page.locator("#label")).to_have_text("" if action == "clear" else "4")


def test_a_hung_service_leaves_no_old_answer(page):
    page.clock.install()
    hold_answers(page)
    with page.expect_request(ANSWERS):
        page.select_option("#model", "digits-attention")
    expect(page.locator("#waiting")).to_be_visible()
    page.clock.fast_forward(20_000)
    expect(page.get_by_role("alert")).to_contain_text("did not answer in time")
    expect(page.locator("#label")).to_be_empty()


def test_the_page_recovers_from_a_failed_start_and_a_failed_redraw(page):
    for pattern in ("**/v1/models", "**/v1/reconstruct"):
        page.route(pattern, lambda route: route.abort(), times=1)
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    answered(page, "4")
    slider = page.get_by_label("Dimension 3", exact=True)
    slider.press("End")
    expect(page.get_by_role("alert")).to_be_visible()
    slider.press("Home")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_an_error_leaves_the_pad_and_the_menu_alone_and_closes(page):
    before = page.locator("#pad").bounding_box()
    choose_file(page, SEVEN.read_bytes()[:90])
    expect(page.get_by_role("alert")).to_contain_text("cut short or damaged")
    assert page.locator("#pad").bounding_box() == before
    assert page.locator("#error").bounding_box()["y"] > page.locator("#model").bounding_box()["y"] + 100
    expect(page.get_by_role("button", name="Try again")).to_be_hidden()  # it would fail again
    page.get_by_role("button", name="Close").click()
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_hopeless_file_is_refused_before_its_upload(browser):
    heic = io.BytesIO()
    pillow_heif.from_pillow(digit(7)).save(heic)
    with Server(TINY, max_body_bytes=100_000) as server, visit(browser, server.url) as page:
        page.route("**/limits", lambda route: route.fulfill(json=route.fetch().json() | {"heic": False}))
        page.reload()
        expect(page.locator("#model option")).to_have_count(1)
        for content, words in (
            (b"", "empty"),
            (bytes(100_001), "1 kB over the service's limit of 0.1 MB"),
            (heic.getvalue(), "Export this one as a JPEG"),
        ):
            choose_file(page, content)
            expect(page.get_by_role("alert")).to_contain_text(words)
        assert not server.logged(route="/v1/explore")


def test_a_proxys_refusal_is_put_in_words(page):
    page.route(ANSWERS, lambda route: route.fulfill(status=413, body="<html>413</html>"), times=1)
    choose_file(page, SEVEN.read_bytes())
    expect(page.get_by_role("alert")).to_contain_text("too large")
    page.route(ANSWERS, lambda route: route.fulfill(status=504, json={"message": "Gateway Timeout"}), times=1)
    choose_file(page, SEVEN.read_bytes())
    expect(page.get_by_role("alert")).to_contain_text("did not answer in time")
    page.get_by_role("button", name="Try again").click()
    answered(page, "7")
    for status, words in ((403, "refused the request, with status 403"), (200, "answered in its place")):
        page.route(ANSWERS, partial(gateways_page, status), times=1)
        choose_file(page, SEVEN.read_bytes())
        expect(page.get_by_role("alert")).to_contain_text(words)


def test_a_failed_request_for_detail_leaves_the_answer(page):
    page.route(ANSWERS, partial(gateways_page, 502), times=1)
    page.locator("#support").press("ArrowDown")
    expect(page.get_by_role("alert")).to_be_visible()
    answered(page, "4")
    expect(page.locator("#links-caption")).to_contain_text("have not come")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#numbers")).to_contain_text("0,0 #")


def test_a_picture_on_its_way_is_named_on_an_empty_page(page):
    hold_answers(page)
    page.click("#clear")
    choose_file(page, SEVEN.read_bytes(), "slow.png")
    expect(page.locator("#status")).to_have_text("Waiting for the answer to slow.png.")
    expect(page.locator("#waiting")).not_to_contain_text("Out of date")


@chromium_only
def test_other_weights_are_described_anew(page):
    def as_before(route):
        listed = route.fetch().json()
        listed["models"][0] |= {"model_version": "earlier", "input_size": 99}
        route.fulfill(json=listed)

    page.route("**/v1/models", as_before, times=1)
    page.reload()
    expect(page.locator("#support image")).to_have_attribute("width", "28")


@chromium_only
def test_a_sample_that_a_gateway_refuses_is_not_called_damaged(page):
    page.route("**/samples/6.png", lambda route: route.fulfill(status=502, body="<html>502</html>"))
    page.get_by_alt_text("Sample 6").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")


@chromium_only
@pytest.mark.parametrize("slow", ["**/samples/6.png", ANSWERS])
def test_drawing_cancels_a_picture_that_is_on_its_way(page, slow):
    page.route(slow, lambda route: None, times=1)
    with page.expect_request(slow):
        page.get_by_alt_text("Sample 6").click()
    with page.expect_event("requestfailed"):
        draw(page, THREE_STROKE)
    answered(page, "3")


@chromium_only
def test_a_slow_upload_shows_its_progress(page):
    slow = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 32_000}
    page.context.new_cdp_session(page).send("Network.emulateNetworkConditions", slow)
    choose_file(page, SEVEN.read_bytes() + bytes(3_000_000))
    expect(page.locator("#waiting")).to_contain_text("% uploaded")


@chromium_only
def test_a_file_that_was_renamed_is_named(page, tmp_path):
    page.set_input_files("#file", file := shutil.copy(SEVEN, tmp_path))
    answered(page, "7")
    shutil.move(file, tmp_path / "other.png")
    page.select_option("#model", "digits-attention")
    expect(page.get_by_role("alert")).to_contain_text("moved or changed")


def test_no_drawing_stays_under_another_class(page):
    held = []
    page.route("**/v1/reconstruct", lambda route: held.append(route))
    with page.expect_request("**/v1/reconstruct"):
        page.locator("#lengths button").nth(8).click()
    expect(page.locator("#pose-title")).to_have_text("Pose of 8")
    expect(page.locator("#reconstruction")).to_be_hidden()


@chromium_only
def test_the_page_works_without_storage(page):
    page.add_init_script("Object.defineProperty(window, 'sessionStorage', {get() { throw new Error('denied'); }})")
    page.reload()
    answered(page, "4")


@chromium_only
def test_a_new_key_moves_nothing_and_keeps_the_model(page):
    page.select_option("#model", "digits-attention")
    expect(page.locator("#answered-by")).to_have_text("by digits-attention")
    before, refusal = page.locator("#pad").bounding_box(), {"code": "unauthorized", "detail": "no key"}
    page.route(ANSWERS, lambda route: route.fulfill(status=401, json=refusal), times=1)
    page.get_by_alt_text("Sample 6").click()
    page.fill("#key", "k-77")
    assert page.locator("#pad").bounding_box() == before
    page.press("#key", "Enter")
    answered(page, "6")
    expect(page.locator("#answered-by")).to_have_text("by digits-attention")


@chromium_only
def test_a_dropped_link_or_folder_is_named(page, tmp_path):
    screen = page.context.new_cdp_session(page)
    link = {"items": [{"mimeType": "text/uri-list", "data": f"{page.url}docs"}]}
    for data, words in ((link, "a link or text"), ({"items": [], "files": [str(tmp_path)]}, "a folder")):
        for kind in ("dragEnter", "dragOver", "drop"):
            screen.send(
                "Input.dispatchDragEvent", {"type": kind, "x": 200, "y": 300, "data": data | {"dragOperationsMask": 1}}
            )
        expect(page.get_by_role("alert")).to_contain_text(words)


def test_a_key_in_another_script_is_named_and_a_right_one_is_kept(browser):
    with Server(TINY, api_key="k-77") as server, visit(browser, server.url) as page:
        page.fill("#key", "ключ")
        page.press("#key", "Enter")
        expect(page.get_by_role("alert")).to_contain_text("keyboard's language")
        page.fill("#key", "k-77")
        page.press("#key", "Enter")
        expect(page.locator("#key-form")).to_be_hidden()
        page.reload()
        expect(page.locator("#model option")).to_have_count(1)
