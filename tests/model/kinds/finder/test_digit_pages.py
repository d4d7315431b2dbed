import csv
from pathlib import Path

import cv2
import numpy as np
import pytest

from capsnet.model.kinds.finder import digit_pages
from capsnet.model.training.generated.fonts import Fonts
from capsnet.model.training.generated.hand import Hand
from capsnet.model.training.generated.sources import Sources
from capsnet.model.training.generated.wording import digit_token

BAR = np.pad(np.full((20, 2), 255, np.uint8), ((4, 4), (13, 13)))
BARS = [{str(digit): [BAR] for digit in range(10)}]


def degrees(x, y):
    """Clockwise from straight up."""
    return np.degrees(np.arctan2(x, -y))


def test_boxes_are_tight_around_ink():
    sources, digits = Sources(), 0
    for seed in range(20):
        page = digit_pages.Page(sources, BARS, np.random.default_rng(seed))
        for _, (left, top, right, bottom, *arrow) in page.labels:
            ink = page.ink[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))] > 0
            x, y, width, height = cv2.boundingRect(ink.view(np.uint8))
            assert width and max(x, y, ink.shape[1] - x - width, ink.shape[0] - y - height) <= 2
            assert abs(degrees(arrow[2] - arrow[0], arrow[3] - arrow[1])) < 55
            digits += 1
    assert digits > 100


@pytest.mark.parametrize("angle", [-40, 0, 25])
@pytest.mark.parametrize("stamped", [False, True])
def test_an_arrow_runs_along_a_straight_one(angle, stamped):
    random = np.random.default_rng(0)
    page = digit_pages.Page(Sources(), BARS, random)
    page.ink, page._taken, page._side, page.labels = *np.zeros((2, 200, 200), np.uint8), 200, []
    if stamped:
        patch = digit_pages.stamp("1", BAR, 80, angle, random)
    else:
        patch = digit_pages.write([digit_token(1)], Hand(Sources(), random, "mouse"), 80, 3, angle, random)
    assert page._place(patch, np.array([30, 50]))
    [(_, places)] = page.labels
    tail, head = np.array(places[4:6]), np.array(places[6:])
    x, y, *centre = cv2.fitLine(cv2.findNonZero(page.ink // 128), cv2.DIST_L2, 0, 0.01, 0.01).ravel()
    assert degrees(*(head - tail)) == pytest.approx(angle, abs=0.5)
    assert (degrees(x, y) + 90) % 180 - 90 == pytest.approx(angle, abs=5)
    assert (tail + head) / 2 == pytest.approx(centre, abs=2)
    assert np.hypot(*(head - tail)) == pytest.approx(80, rel=0.15)


def test_a_seed_gives_the_same_pages_and_splits_share_no_digit(tmp_path):
    archive = str(tmp_path / "digits.npz")
    images = np.array([BAR - np.uint8(k) * (BAR > 0) for k in range(30)])
    np.savez(archive, images=images, text=list("0123456789" * 3), split=["train"] * 20 + ["test"] * 10)
    train, validation = digit_pages._pictures(archive)
    assert [[255 - picture.max() for picture in part["7"]] for part in (train, validation)] == [[7], [17]]

    for name in "ab":
        digit_pages.generate(tmp_path / name, [archive], Fonts(), 4, 0)
    with (tmp_path / "a/labels.csv").open() as file:
        splits = {row["path"]: row["split"] for row in csv.DictReader(file)}
    assert list(splits.values()) == ["validation", "train", "train", "train"]
    for path in map(Path, [*splits, "labels.csv"]):
        assert (tmp_path / "a" / path).read_bytes() == (tmp_path / "b" / path).read_bytes()
