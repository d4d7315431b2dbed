"""Pictures of arrows with known places, and the tiny finder of them.

`python -m tests.arrows` trains that finder anew. Given a folder, it only writes labelled pictures there.
"""

import json
import math
import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from PIL import Image, ImageDraw

from capsnet.model import Predictor
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.kinds.finder.card import FinderArchitecture

FINDER = Path(__file__).parent / "fixtures/format-4/finder/checkpoint"
COLOURS = {"blue": (30, 60, 200), "red": (210, 40, 30)}
PAPER = (235, 230, 215)
_OUTLINE = np.array([(0, 0.5), (0.25, 0.05), (0.07, 0.05), (0.07, -0.5), (-0.07, -0.5), (-0.07, 0.05), (-0.25, 0.05)])


class Arrow(NamedTuple):
    label: str
    x: float
    y: float
    angle: float
    length: float = 32

    def points(self, shape):
        """`shape` is across and along the arrow, in its lengths."""
        sin, cos = math.sin(math.radians(self.angle)), math.cos(math.radians(self.angle))
        return self.length * np.asarray(shape) @ [[cos, sin], [sin, -cos]] + (self.x, self.y)


THREE = [Arrow("red", 40, 40, 0), Arrow("blue", 110, 50, 120), Arrow("red", 160, 90, 250)]


def picture(arrows=THREE, size=(200, 130), paper=PAPER):
    image = Image.new("RGBA" if len(paper) == 4 else "RGB", size, paper)
    for arrow in arrows:
        ImageDraw.Draw(image).polygon((arrow.points(_OUTLINE) - 0.5).round().ravel().tolist(), COLOURS[arrow.label])
    return image


def scattered(size, seed=0, spacing=48, length=32):
    """One in each square of a grid."""
    random, places = np.random.default_rng(seed), np.indices(np.floor_divide(size, spacing)).reshape(2, -1).T
    centres = (places + 0.5) * spacing + random.uniform(-1, 1, places.shape) * (spacing - length) / 2
    return [Arrow(str(random.choice([*COLOURS])), x, y, random.uniform(0, 360), length) for x, y in centres.tolist()]


def write_labels(folder, pictures):
    """`pictures` has each file's name, its size and its arrows. Returns the CSV."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = ["path,label,tail_x,tail_y,head_x,head_y"]
    for name, size, arrows in pictures:
        picture(arrows, size).save(folder / name)
        ends = [",".join(f"{value:.1f}" for value in one.points([(0, -0.5), (0, 0.5)]).flat) for one in arrows]
        rows += [f"{name},{one.label},{cells}" for one, cells in zip(arrows, ends, strict=True)] or [name]
    (folder / "labels.csv").write_text("\n".join(rows) + "\n")
    return folder / "labels.csv"


def write_arrows(folder, count):
    """The pictures differ in size and the arrows do not, so a finder of them counts in pixels."""
    sizes = [(130 + 50 * (k % 4), 130) for k in range(count)]
    arrows = [scattered(size, k, (36, 48, 64)[k % 3]) for k, size in enumerate(sizes)]
    return write_labels(folder, [(f"{k}.png", sizes[k], arrows[k]) for k in range(count)])


def assert_finds(finding, arrows, within=0.2):
    """Each arrow once, and nothing else. `within` is in its lengths."""
    assert finding.count == len(arrows)
    for arrow in arrows:
        distances = np.hypot(*(finding.centres - (arrow.x, arrow.y)).T)
        thing = finding.objects[distances.argmin()]
        assert thing.label == arrow.label and distances.min() < within * arrow.length, (arrow, thing)
        assert abs((thing.attributes["angle"] - arrow.angle + 180) % 360 - 180) < 30, (arrow, thing)


def train_fixture():
    from capsnet.model.training import train

    tiny = partial(FinderArchitecture, widths=(8, 8, 16, 16), types=2)
    with tempfile.TemporaryDirectory() as work, chdir(work):
        write_arrows(Path("arrows"), 60)
        with patch("capsnet.model.kinds.finder.training.trainer.FinderArchitecture", tiny):
            train("arrows", "finder", preset="finder", epochs=3, generate=0, on_epoch=print)
        Checkpoint.open("finder").write(FINDER)
    finding = Predictor(FINDER).find(picture())
    expected = {name: getattr(finding, name).tolist() for name in ("probabilities", "centres", "angles")}
    FINDER.with_name("expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    if sys.argv[1:]:
        write_arrows(Path(sys.argv[1]), 60)
    else:
        train_fixture()
