"""Draw docs/dials.jpg: `python -m benchmarks.dials_figure LABELS.csv CHECKPOINT OUT.jpg`."""

import math
import sys
from pathlib import Path

from PIL import Image, ImageDraw

from capsnet.model.data.listing import list_samples
from capsnet.model.kinds.classifier.results import Capsules
from capsnet.model.kinds.classifier.task import ClassifyQuery
from capsnet.model.tasks.base import Model, load_model

ROWS, COLUMNS, SIDE, CAPTION = 2, 6, 132, 36
NEEDLE, MARGIN = (0, 90, 255, 255), (0, 160, 255, 70)


def draw_dials(table: str, model: Model, out: Path) -> None:
    """The first test photos, whatever the answers to them."""
    task, figure = (
        ClassifyQuery("capsules").task(model),
        Image.new("RGB", (COLUMNS * SIDE, ROWS * (SIDE + CAPTION)), "white"),
    )
    tests, draw = (
        [one for one in list_samples(table, measures=["reading"]) if one.split == "test"],
        ImageDraw.Draw(figure, "RGBA"),
    )
    for k, sample in enumerate(tests[: ROWS * COLUMNS]):
        result = task.run(task.open(sample.source))
        assert isinstance(result, Capsules)
        reading, margin = result.attributes["reading"], result.margins["reading"]
        left, top, radius = k % COLUMNS * SIDE + 2, k // COLUMNS * (SIDE + CAPTION) + 2, SIDE // 2 - 2
        with Image.open(sample.path) as photo:
            figure.paste(photo.resize((2 * radius,) * 2), (left, top))
        x, y, degrees = left + radius, top + radius, 36 * reading - 90
        draw.pieslice((left, top, x + radius, y + radius), degrees - 36 * margin, degrees + 36 * margin, MARGIN)
        draw.line(
            (x, y, x + radius * math.cos(math.radians(degrees)), y + radius * math.sin(math.radians(degrees))),
            NEEDLE,
            2,
        )
        caption = f"read {reading:.2f} ± {margin:.2f}\nlabel {sample.values['reading']}"
        draw.text((left, top + SIDE - 2), caption, "black", font_size=13, spacing=1)
    figure.save(out, quality=88)


if __name__ == "__main__":
    draw_dials(sys.argv[1], load_model(sys.argv[2]), Path(sys.argv[3]))
