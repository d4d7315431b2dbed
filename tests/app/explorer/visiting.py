"""What a visitor does with the page."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

expect.set_options(timeout=30_000)

SEVEN_STROKE = [(0.25, 0.2), (0.72, 0.2), (0.42, 0.85)]
THREE_STROKE = [(0.3, 0.22), (0.5, 0.15), (0.66, 0.3), (0.45, 0.48), (0.68, 0.64), (0.52, 0.84), (0.28, 0.78)]
# For a test that needs what only Chromium lets a test do.
chromium_only = pytest.mark.parametrize("browser", ["chromium"], indirect=True, scope="package")
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
ANSWERS = "**/v1/explore?*"


@contextmanager
def visit(browser, url, **options):
    """No script may fail, break the content security policy or reach another origin."""
    with browser.new_context(**options) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda sent: sent.url.startswith((url, "blob:", "data:")) or faults.append(sent.url))
        assert "default-src 'none'" in page.goto(url).headers["content-security-policy"]
        yield page
        assert faults == []


def choose_file(page, content, name="picture.png"):
    page.set_input_files("#file", {"name": name, "mimeType": "image/png", "buffer": content})


def on_pad(page, points):
    box = page.locator("#pad").bounding_box()
    return [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in points]


def draw(page, points, steps=6):
    first, *rest = on_pad(page, points)
    page.mouse.move(*first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(*point, steps=steps)
    page.mouse.up()


def answered(page, label):
    """Waits until this is the answer to the newest picture."""
    expect(page.locator("body:not(.stale) #label")).to_have_text(label)
