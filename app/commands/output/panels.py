"""The square pictures in the figure of `capsnet explain`."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from capsnet.model.arrays import Floats, Pixels
from capsnet.model.data.text import printable
from capsnet.model.images.decode import Picture
from capsnet.model.kinds.classifier.card import ClassifierArchitecture
from capsnet.model.kinds.classifier.results import Explanation, Routing
from capsnet.model.kinds.classifier.task import Classify, ClassPose, Reconstruct

SIDE = 560
_TEXT, MUTED, WELL = "#1a1e27", "#5b6373", "#eef0f5"
_BLUE, FOR, _AGAINST = (37, 99, 201), (255, 157, 46), (56, 182, 255)
_INPUTS_SHOWN = 16

Colour = tuple[int, int, int]
Colours = dict[int, Colour]  # by class


def write(
    draw: ImageDraw.ImageDraw,
    x: float,
    y: float,
    text: str,
    size: int,
    colour: str = _TEXT,
    anchor: str = "lm",
) -> None:
    draw.text((x, y), text, colour, ImageFont.load_default(size), anchor)


def name_of(routing: Routing, j: int) -> str:
    """Pillow's own font has little beyond ASCII, so other labels go by their index."""
    label = printable(routing.labels[j])
    return f"class {j}" if not label.isascii() else label if len(label) <= 14 else f"{label[:12]}.."


def _panel() -> tuple[Image.Image, ImageDraw.ImageDraw]:
    panel = Image.new("RGB", (SIDE, SIDE), WELL)
    return panel, ImageDraw.Draw(panel, "RGBA")


def enlarged(pixels: Pixels) -> Image.Image:
    return Image.fromarray(pixels).convert("RGB").resize((SIDE, SIDE), Image.Resampling.NEAREST)


def upload(picture: Picture, explanation: Explanation) -> Image.Image:
    panel, draw = _panel()
    scale = SIDE / max(picture.width, picture.height)
    width, height = max(1, round(picture.width * scale)), max(1, round(picture.height * scale))
    x, y = (SIDE - width) // 2, (SIDE - height) // 2
    panel.paste(Image.fromarray(picture.pixels).resize((width, height)), (x, y))
    box = (np.array(explanation.source_box) * scale + (x, y, x, y)).clip(0, SIDE - 1)
    draw.rectangle(box.tolist(), outline=FOR, width=4)
    return panel


def reconstruction(task: Classify, explanation: Explanation, coloured: Colours) -> Image.Image:
    if explanation.reconstruction is not None and coloured:
        poses = (ClassPose(explanation.labels[j], explanation.poses[j]) for j in coloured)
        greys = [np.atleast_3d(Reconstruct(task.model).run(pose)).mean(axis=2) / 255 for pose in poses]
        return enlarged((np.stack(greys, axis=2) @ np.array([*coloured.values()])).clip(0, 255).astype(np.uint8))
    if explanation.reconstruction is not None:
        return enlarged(explanation.reconstruction)
    panel, draw = _panel()
    write(draw, SIDE / 2, SIDE / 2, "This model has no decoder", 26, MUTED, "mm")
    return panel


def lengths(routing: Routing, classes: list[int]) -> Image.Image:
    panel, draw = _panel()
    values: Floats = np.linalg.norm(routing.iteration_poses, axis=-1)  # [T, J]
    left = 30 + 12 * max(len(name_of(routing, j)) for j in classes)
    pitch, span = (SIDE - 20) / len(classes), SIDE - left - 75
    bar = 0.75 * pitch / len(values)
    for row, j in enumerate(classes):
        middle = 10 + (row + 0.5) * pitch
        write(draw, left - 12, middle, name_of(routing, j), 22, anchor="rm")
        write(draw, SIDE - 12, middle, f"{values[-1, j]:.2f}", 22, MUTED, "rm")
        for t, length in enumerate(values[:, j]):
            top = middle + (t - len(values) / 2) * bar
            draw.rectangle((left, top, left + span * length, top + bar - 1), (*_BLUE, 255 * (t + 1) // len(values)))
    return panel


def contributions(architecture: ClassifierArchitecture, explanation: Explanation, colours: Colours) -> Image.Image:
    """Several classes each get a stripe of every cell, and show only what is for them."""
    panel = enlarged(explanation.input_image // 5 * 2)
    draw = ImageDraw.Draw(panel, "RGBA")
    field, scale = architecture.receptive_field, SIDE / architecture.size
    stripe = field.stride / len(colours)
    for k, (j, colour) in enumerate(colours.items()):
        shares = explanation.contributions[j] / max(np.abs(explanation.contributions[j]).max(), 1e-9)
        for (row, column), share in np.ndenumerate(shares if len(colours) == 1 else shares.clip(0)):
            x, y = (field.offset + (field.size - field.stride) / 2 + field.stride * at for at in (column, row))
            box = [scale * edge for edge in (x + k * stripe, y, x + (k + 1) * stripe, y + field.stride)]
            draw.rectangle(box, (*(colour if share > 0 else _AGAINST), int(255 * abs(share) ** 0.7)))
    return panel


def couplings(routing: Routing, classes: list[int], winner: int) -> Image.Image:
    panel, draw = _panel()
    c = routing.couplings[-1]
    inputs = np.argsort(-routing.input_lengths * c[:, winner])[:_INPUTS_SHOWN]
    left, top = 110, 44
    width, height = (SIDE - left - 8) / len(classes), (SIDE - top - 8) / len(inputs)
    write(draw, 10, top / 2, "row,col #type", 16, MUTED)
    for column, j in enumerate(classes):
        name = name_of(routing, j)
        write(
            draw,
            left + (column + 0.5) * width,
            top / 2,
            name[: int(width / 9)],
            22 if len(name) < 3 else 15,
            anchor="mm",
        )
    for row, i in enumerate(inputs):
        y = top + row * height
        write(draw, 10, y + height / 2, "{},{} #{}".format(*np.unravel_index(i, routing.input_grid)), 20)
        for column, j in enumerate(classes):
            x, strength = left + column * width, c[i, j] / c[inputs].max()
            draw.rectangle((x, y, x + width - 2, y + height - 2), (*_BLUE, int(255 * strength)))
            ink = "white" if strength > 0.6 else _TEXT
            write(draw, x + width / 2, y + height / 2, f"{c[i, j]:.2f}", 15, ink, "mm")
    return panel
