"""Pictures for the tests, made from the fixture digits."""

import colorsys
import io
import struct
import zlib
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

FIXTURES = Path(__file__).parent / "fixtures"
DIGIT_FILES = sorted((FIXTURES / "digits").glob("*/*.png"))
SEVEN = FIXTURES / "digits/7/0.png"
TINY = FIXTURES / "format-1/checkpoint"

SHAPE_LABELS = [
    "=1+2",
    "<img src=x onerror=alert(1)>",
    "a label, with a comma and rather more words than any column has room for",
    "красный",
    "青",
    "$x^$",
    "path",
    *(f"hue {k}" for k in (1, 2, 3, 10, 11)),
]


def digit(label, index=0):
    return Image.open(io.BytesIO((FIXTURES / f"digits/{label}/{index}.png").read_bytes()))


def encoded(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def png_header(width, height):
    """A PNG that claims this size, and holds no pixels."""
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n\0\0\0\x0d" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT"


@cache
def _enlarged(label, index):
    large = digit(label, index).resize((560, 560), Image.Resampling.BICUBIC).point(lambda v: 255 * (v > 140))
    return large.crop(large.getbbox())


def ink_of(label, height, index=0):
    """A digit's coverage, cropped to its edges."""
    large = _enlarged(label, index)
    scale = height / max(large.size)
    return large.resize((max(1, round(large.width * scale)), round(large.height * scale)), Image.Resampling.BOX)


def written(label, paper, height, at=(0.5, 0.5), colour=(20, 20, 40), index=0):
    """`paper`, with a digit centred `at` those shares of its width and height."""
    ink, paper = ink_of(label, height, index), paper.copy()
    paper.paste(colour, (round(at[0] * paper.width - ink.width / 2), round(at[1] * paper.height - ink.height / 2)), ink)
    return paper


def sheet(size=(300, 300), colour="white"):
    return Image.new("RGB", size, colour)


def ruled(size=(400, 300), pitch=45, squared=False, colour=(120, 150, 200), width=2, tilt=0.0):
    paper = sheet(size, (245, 243, 235))
    draw = ImageDraw.Draw(paper)
    for start in range(-5 * pitch + 17, max(size) + 5 * pitch, pitch):
        draw.line((0, start, size[0], start + tilt * size[0]), colour, width)
        if squared:
            draw.line((start, 0, start - tilt * size[1], size[1]), colour, width)
    return paper


def boxed(size=(200, 260), margin=25, width=3):
    paper = sheet(size)
    ImageDraw.Draw(paper).rectangle((margin, margin, size[0] - 1 - margin, size[1] - 1 - margin), None, "black", width)
    return paper


def photographed(image, noise=4.0, shade=0.45, edge=0.03, seed=0):
    """Under uneven light, with a shadow's edge across it and a sensor's noise."""
    pixels = np.asarray(image, np.float32)
    y, x = np.ogrid[0 : 1 : pixels.shape[0] * 1j, 0 : 1 : pixels.shape[1] * 1j]
    light = (0.9 - 0.15 * y) * (1 - shade / (1 + np.exp((0.7 - x - 0.35 * y) / edge)))
    grain = np.random.default_rng(seed).standard_normal(pixels.shape, np.float32) * noise
    return Image.fromarray((pixels * light[..., None].astype(np.float32) + grain).clip(0, 255).astype(np.uint8))


def write_shapes(folder, labels, per_class):
    """Class folders of discs of any size and place, whose hue is their class."""
    random = np.random.default_rng(0)
    for j, label in enumerate(labels):
        (folder / label).mkdir(parents=True)
        for k in range(per_class):
            image = sheet(tuple(random.integers(24, 60, 2)), "black")
            box = np.tile(image.size, 2) * random.uniform((0, 0, 0.8, 0.8), (0.2, 0.2, 1, 1))
            colour = tuple(int(255 * value) for value in colorsys.hsv_to_rgb(j / len(labels), 1, 1))
            ImageDraw.Draw(image).ellipse(box.tolist(), colour)
            image.save(folder / label / f"{k}.png")


def marked(pixels, mark):
    """An MNIST digit on paper, with a "minus" or a "point" before it, or a "stop" or a "comma" after it."""
    ink = Image.fromarray(np.pad(Image.fromarray(pixels).resize((84, 84), Image.Resampling.BICUBIC), [[20], [40]]))
    left, top, right, bottom = ink.point(lambda value: value > 128).getbbox()
    draw, middle = ImageDraw.Draw(ink), (top + bottom) // 2
    if mark == "minus":
        draw.line((left - 34, middle, left - 12, middle), 255, 5)
    elif mark == "comma":
        draw.line((right + 16, bottom - 6, right + 11, bottom + 8), 255, 5)
    else:
        x = {"point": left - 14, "stop": right + 14}[mark]
        draw.ellipse((x - 4, bottom - 8, x + 4, bottom), 255)
    return ImageOps.invert(ink)
