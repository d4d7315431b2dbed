"""A finder's things, and capsule maps."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from capsnet.model import Predictor
from capsnet.model.images.png import from_data_url
from tests.app.explorer.visiting import ANSWERS, PHONE, answered, choose_file, chromium_only, visit
from tests.arrows import FINDER, THREE, picture, scattered
from tests.pictures import SEVEN, TINY, encoded
from tests.processes import Server


@pytest.fixture(scope="module")
def served():
    with Server(f"arrows={FINDER}", f"conv={TINY}") as server:
        yield server


def shown_maps(page):
    """Their lengths, and their bounds as x, y, width and height."""
    read = "(maps) => maps.map((map) => ['href', 'x', 'y', 'width', 'height'].map((name) => map.getAttribute(name)))"
    maps = page.locator("#capsule-maps .pixels").evaluate_all(read)
    return np.array([from_data_url(url)[..., 3] / 255 for url, *_ in maps]), [*map(float, maps[0][1:])]


def boxes(page):
    """Of the sure and the doubtful things."""
    paths = page.locator("#upload .things:not(.chosen)").evaluate_all(
        "(all) => all.map((one) => one.getAttribute('d'))"
    )
    return [{tuple(map(int, box)) for box in re.findall(r"M(\d+) (\d+)H(\d+)V(\d+)", path)} for path in paths]


def test_a_finder_shows_what_its_route_gives(browser, served, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    picture().save("picture.png")
    found = Predictor(FINDER).find("picture.png", maps=True, couplings=True)
    with visit(browser, served.url) as page:
        page.select_option("#model", "arrows")
        page.set_input_files("#file", tmp_path / "picture.png")
        answered(page, "3 found")
        expect(page.locator("#status .count")).to_have_text(["blue \u00d71", "red \u00d72"])
        assert boxes(page) == [{one.box for one in found.objects if one.status == s} for s in ("ok", "uncertain")]
        shafts = re.findall(r"M[^l]+l(\S+) ([^l]+)", page.locator("#upload .arrows").get_attribute("d"))
        angles = [np.degrees(np.arctan2(float(x), -float(y))) % 360 for x, y in shafts]
        assert angles == pytest.approx([one.attributes["angle"] for one in found.objects], abs=0.01)
        lengths, bounds = shown_maps(page)
        assert lengths == pytest.approx(found.maps, abs=0.005)
        assert bounds == pytest.approx([0, 0, *(found.cell_size * side for side in found.maps.shape[:0:-1])])

        page.locator("#upload").scroll_into_view_if_needed()
        image = page.locator("#upload image").bounding_box()
        page.mouse.click(*(image[axis] + getattr(THREE[1], axis) * image["width"] / 200 for axis in "xy"))
        expect(page.locator("#pose-title")).to_have_text("Pose of blue")
        [blue] = [one for one in found.objects if one.label == "blue"]
        for t, key in ((-1, "End"), (0, "Home")):
            page.locator("#iteration").press(key)
            areas = np.square(
                page.locator("#parts circle").evaluate_all("(all) => all.map((dot) => dot.r.baseVal.value)")
            )
            assert areas / areas.sum() == pytest.approx(
                blue.couplings[t, :, 0] / blue.couplings[t, :, 0].sum(), rel=0.05
            )

        page.route(ANSWERS, lambda route: route.abort())  # the slider needs no request
        page.locator("#threshold").press("End")
        answered(page, "0 found")
        expect(page.locator("#routing-card")).to_be_hidden()
        page.click("#copy-python")
        exec(page.locator("#snippet").text_content() + "\nclient.close()", {})
        assert capsys.readouterr().out == "{'blue': 0, 'red': 0} []\n"
        page.click("#reset-threshold")
        answered(page, "3 found")


@chromium_only
def test_a_thousand_things_take_few_bytes_and_few_elements(browser, served):
    crowd = encoded(picture(scattered((1600, 1000), spacing=40), (1600, 1000)))
    with visit(browser, served.url, **PHONE) as page:
        page.select_option("#model", "arrows")
        with page.expect_response(ANSWERS) as reply:
            choose_file(page, crowd)
        expect(page.locator("#upload-key")).to_contain_text("Zoom in to see the labels")
        assert sum(map(len, boxes(page))) > 900 and len(reply.value.body()) < 1_500_000
        assert page.locator("main *").count() < 800 and page.locator("html").evaluate("root => root.scrollWidth") == 360
        page.locator("#lengths button").last.press("Enter")
        expect(page.locator("#lengths-note")).to_contain_text("things 50 to 101")
        page.locator("#zoom").press("Enter")
        assert float(page.locator("#upload").get_attribute("viewBox").split()[2]) < 500


@chromium_only
def test_a_convolutional_layers_maps_lie_over_what_the_network_saw(browser, served):
    [layer] = Predictor(TINY).routing(SEVEN).conv_layers
    with visit(browser, served.url) as page:
        page.select_option("#model", "conv")
        choose_file(page, SEVEN.read_bytes())
        expect(page.locator("#capsule-maps button")).to_have_count(2)
        lengths, bounds = shown_maps(page)
        assert lengths.transpose(1, 2, 0).ravel() == pytest.approx(layer.output_lengths, abs=0.003)
        assert bounds == [4.5, 4.5, 4, 4]  # two cells a side, two pixels apart, each of which sees eleven
