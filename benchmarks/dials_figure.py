"""Draw docs/dials.jpg, of drawn dials and their readings: `python -m benchmarks.dials_figure CHECKPOINT OUT.jpg`."""

import math
import sys

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from capsnet.model import Predictor

Point = tuple[float, float]
Colour = tuple[int, int, int]

BIG, SIDE, CAPTION, COLUMNS = 600, 200, 44, 4
# reading, face, pointer, the face's radius as a share of the side, blur in pixels of SIDE, glare on the tip
DIALS = [
    (0.7, (232, 230, 222), (200, 30, 28), 0.50, 0.6, False),
    (2.3, (205, 210, 214), (176, 38, 44), 0.52, 1.0, False),
    (3.6, (222, 212, 180), (214, 62, 34), 0.48, 0.8, False),
    (4.9, (170, 178, 170), (150, 28, 34), 0.51, 1.5, False),
    (6.2, (240, 240, 244), (226, 44, 52), 0.49, 0.7, False),
    (7.5, (188, 196, 214), (168, 40, 62), 0.53, 1.2, False),
    (8.8, (200, 186, 160), (186, 54, 36), 0.50, 1.7, False),
    (1.6, (214, 214, 208), (196, 34, 34), 0.50, 0.9, True),
]


def at(centre: Point, radius: float, reading: float) -> Point:
    angle = reading * math.tau / 10
    return centre[0] + radius * math.sin(angle), centre[1] - radius * math.cos(angle)


def disc(centre: Point, radius: float) -> tuple[float, float, float, float]:
    return centre[0] - radius, centre[1] - radius, centre[0] + radius, centre[1] + radius


def teardrop(centre: Point, hub: float, length: float, reading: float) -> list[Point]:
    tangent = math.acos(hub / length) * 10 / math.tau
    return [
        at(centre, length, reading),
        *(at(centre, hub, reading + a) for a in np.linspace(tangent, 10 - tangent, 40)),
    ]


def draw_dial(
    reading: float, face: Colour, red: Colour, share: float, blur: float, glare: bool, random: np.random.Generator
) -> Image.Image:
    image = Image.new("RGB", (BIG, BIG), tuple(int(0.9 * c) for c in face))
    draw, radius, ink = ImageDraw.Draw(image, "RGBA"), share * BIG, (38, 36, 40)
    centre = tuple(BIG / 2 + random.uniform(-6, 6, 2))
    draw.ellipse(disc(centre, 0.95 * radius), face, ink, 4)
    font = ImageFont.load_default(0.23 * radius)
    for k in range(10):
        draw.line([at(centre, 0.84 * radius, k), at(centre, 0.95 * radius, k)], ink, 8)
        draw.text(at(centre, 0.70 * radius, k), str(k), ink, font, "mm", stroke_width=1)
    hub, length = random.uniform(0.29, 0.37) * radius, random.uniform(0.80, 0.90) * radius
    draw.polygon(teardrop((centre[0] + 8, centre[1] + 11), hub, length, reading), (0, 0, 0, 70))
    draw.polygon(teardrop(centre, hub, length, reading), red)
    draw.ellipse(disc(centre, 0.5 * hub), tuple(int(0.84 * c) for c in red))
    draw.arc(disc(centre, 0.5 * hub), 190, 280, (255, 255, 255, 90), 6)
    y, x = np.mgrid[:BIG, :BIG] / BIG - 0.5
    slope = random.uniform(-0.25, 0.25, 2)
    pixels = np.asarray(image) * (1 + slope[0] * x + slope[1] * y - 0.35 * (x * x + y * y))[..., None]
    if glare:
        tip = np.array(at(centre, 0.65 * length, reading)) / BIG - 0.5
        light = np.minimum(1, 2.2 * np.exp(-((x - tip[0]) ** 2 + (y - tip[1]) ** 2) / 0.022))[..., None]
        pixels += (255 - pixels) * light
    small = Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).resize((SIDE, SIDE), Image.Resampling.LANCZOS)
    noisy = np.asarray(small.filter(ImageFilter.GaussianBlur(blur))) + random.normal(0, 2.5, (SIDE, SIDE, 3))
    return Image.fromarray(noisy.clip(0, 255).astype(np.uint8))


def with_answer(dial: Image.Image, reading: float, margin: float) -> Image.Image:
    large = dial.resize((BIG, BIG), Image.Resampling.LANCZOS)
    draw, centre, degrees = ImageDraw.Draw(large, "RGBA"), (BIG / 2, BIG / 2), 36 * reading - 90
    draw.pieslice(disc(centre, BIG / 2), degrees - 36 * margin, degrees + 36 * margin, (0, 160, 255, 70))
    draw.line([centre, at(centre, BIG / 2, reading)], (0, 90, 255), 6)
    return large.resize((SIDE, SIDE), Image.Resampling.LANCZOS)


def main(checkpoint: str, out: str) -> None:
    predictor, random = Predictor(checkpoint), np.random.default_rng(0)
    figure = Image.new("RGB", (COLUMNS * (SIDE + 6), len(DIALS) // COLUMNS * (SIDE + CAPTION)), "white")
    for k, style in enumerate(DIALS):
        dial = draw_dial(*style, random)
        result = predictor.capsules(dial)
        reading, margin = result.attributes["reading"], result.margins["reading"]
        left, top = k % COLUMNS * (SIDE + 6) + 3, k // COLUMNS * (SIDE + CAPTION) + 3
        figure.paste(with_answer(dial, reading, margin), (left, top))
        caption = f"read {reading:.2f} ± {margin:.2f}, {result.status}\ndrawn at {style[0]}"
        ImageDraw.Draw(figure).text((left, top + SIDE + 2), caption, "black", font_size=14, spacing=2)
        print(caption.replace("\n", "; "))
    figure.save(out, quality=88)


if __name__ == "__main__":
    main(*sys.argv[1:])
