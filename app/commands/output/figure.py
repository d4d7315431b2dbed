"""The figure of `capsnet explain`. Pillow draws it, so it needs no extra."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, ImageDraw

from capsnet.app.commands.output import panels
from capsnet.app.commands.output.predictions import measured
from capsnet.model.data.text import printable
from capsnet.model.errors import CapsnetError
from capsnet.model.images.decode import decode
from capsnet.model.images.png import to_png
from capsnet.model.kinds.classifier.results import Explanation, Routing
from capsnet.model.kinds.classifier.task import Classify
from capsnet.model.system.outputs import check_outputs, write_output

_GAP = 60  # between panels
_SIZE = 3 * panels.SIDE + 4 * _GAP, 2 * panels.SIDE + 6 * _GAP + 20
_CLASSES_SHOWN = 10
# One for each present class, if there are several.
_COLOURS = ((255, 80, 40), (40, 200, 255), (90, 230, 70), (220, 110, 255), (255, 220, 40), (170, 170, 170))


def check_figure(out: Path, inputs: list[Path]) -> None:
    if out.suffix.lower() != ".png":
        raise CapsnetError(f"the figure is a PNG, so --out must end in .png, unlike {out}")
    check_outputs([out], inputs, _is_figure)


def write_figure(task: Classify, image: Path, out: Path) -> None:
    opened = task.open(image)
    prepared = task.prepare(opened)
    [explanation] = task.infer([prepared])
    [routing] = replace(task.query, detail="routing").task(task.model).infer([prepared])
    assert isinstance(explanation, Explanation) and isinstance(routing, Routing)
    winner = int(routing.probabilities.argmax())
    classes = sorted(np.argsort(-routing.probabilities)[:_CLASSES_SHOWN].tolist())
    present = [routing.labels.index(label) for label in routing.present]
    coloured = dict(zip(present, _COLOURS, strict=False)) if len(present) > 1 else {}
    name = panels.name_of(routing, winner)
    names = " + ".join(panels.name_of(routing, j) for j in coloured) or name
    shown: list[tuple[str, str | panels.Colours, Image.Image]] = [
        ("Upload", "The box is what the network read", panels.upload(decode(opened, task.query.ink), explanation)),
        (
            "What the network saw",
            f"{task.architecture.size} pixels a side",
            panels.enlarged(explanation.input_image),
        ),
        (
            "Reconstruction",
            coloured or f"Decoded from the pose of {name}",
            panels.reconstruction(task, explanation, coloured),
        ),
        ("Class lengths by iteration", "Later iterations are darker", panels.lengths(routing, classes)),
        (
            "Support for each class" if coloured else f"Contributions to {name}",
            coloured or "Orange is for, blue against",
            panels.contributions(task.architecture, explanation, coloured or {winner: panels.FOR}),
        ),
        (
            "Couplings of the last iteration",
            f"The strongest inputs to {name}",
            panels.couplings(routing, classes, winner),
        ),
    ]
    figure = Image.new("RGB", _SIZE, "white")
    draw = ImageDraw.Draw(figure)
    verdict = "blank" if routing.label is None else f"{names}, confidence {routing.confidence:.3f}"
    verdict += f" (uncertain: {routing.reason.replace('_', ' ')})" if routing.reason else ""
    verdict += "".join(f", {printable(text)}" for text in measured(routing))
    panels.write(draw, _GAP, _GAP, f"{verdict}  |  {printable(routing.model)} {routing.model_version}", 40)
    for index, (title, caption, panel) in enumerate(shown):
        x, y = _GAP + index % 3 * (panels.SIDE + _GAP), 170 + index // 3 * (panels.SIDE + 130)
        panels.write(draw, x, y - 28, title, 28)
        figure.paste(panel, (x, y))
        if isinstance(caption, str):
            panels.write(draw, x, y + panels.SIDE + 26, caption, 22, panels.MUTED)
        else:
            _legend(
                draw, x, y + panels.SIDE + 26, {colour: panels.name_of(routing, j) for j, colour in caption.items()}
            )
    write_output(out, to_png(figure))


def _is_figure(file: Path) -> bool:
    """By its size, its white margin, and the corner of its last panel."""
    with Image.open(file, formats=["PNG"]) as image:
        if image.size != _SIZE or image.info:  # an editor adds metadata
            return False
        corner = image.getpixel((_SIZE[0] - _GAP - 1, 300 + panels.SIDE))
        return image.getpixel((0, 0)) == (255, 255, 255) and corner == ImageColor.getrgb(panels.WELL)


def _legend(draw: ImageDraw.ImageDraw, left: int, y: int, names: dict[panels.Colour, str]) -> None:
    for k, (colour, name) in enumerate(names.items()):
        x = left + k * panels.SIDE // len(names)
        draw.rectangle((x, y - 10, x + 20, y + 10), colour)
        panels.write(draw, x + 28, y, name[: 40 // len(names)], 22, panels.MUTED)
