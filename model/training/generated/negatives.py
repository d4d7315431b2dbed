"""Pictures of something else, from which a network learns what is not its thing. All are grey or RGB."""

import logging
import string
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont
from tqdm import tqdm

from capsnet.model.arrays import Floats, Raster
from capsnet.model.data.text import printable
from capsnet.model.errors import CapsnetError
from capsnet.model.images.decode import decode, open_image
from capsnet.model.images.files import image_files
from capsnet.model.images.ink.paper import shrink
from capsnet.model.training.generated.glyphs import Points, spline
from capsnet.model.training.generated.wording import pick

log = logging.getLogger(__name__)

_PHOTO_SIDE = 200  # pixels that a photo keeps
_SIDE = 128  # at which they are drawn
_PHOTO_SHARE = 0.3  # of the pictures, where the user gives photos
_HELD_OUT = 1 / 6  # of the pictures, and of the user's photos


def draw_negatives(
    count: int, photos: Sequence[Raster], seed: int, strokes: bool, text: bool = True
) -> tuple[int, Iterator[Raster]]:
    """How many pictures are held out, and those followed by `count` to train on. No photo is in both."""
    random, held = np.random.default_rng([seed, 1]), max(1, round(_HELD_OUT * count))
    order = np.random.default_rng(0).permutation(len(photos))
    parts = [[photos[k] for k in part] for part in np.split(order, [int(_HELD_OUT * len(photos))])]
    rows = tqdm(range(held + count), desc="generating negatives", disable=None)
    return held, (draw_negative(random, parts[row >= held], strokes, text) for row in rows)


def draw_negative(random: Generator, photos: Sequence[Raster] = (), strokes: bool = True, text: bool = True) -> Raster:
    """`photos` show something else too. Without `strokes`, nothing looks like a single written character.

    Without `text`, none has print on it, which may hold digits.
    """
    if photos and random.random() < _PHOTO_SHARE:
        return _part_of(pick(photos, random), random)
    kinds = [*[_objects] * 8, *[_silhouette] * 4, *[_heap] * 4, _texture]
    kinds += [_print] * text + [_strokes] * (3 * strokes)
    picture = pick(kinds, random)(random).clip(0, 255).astype(np.uint8)
    side = pick((_SIDE, int(random.integers(24, 64))), random)
    return cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA)


def load_photos(folder: str) -> list[Raster]:
    """Of something else. Their subfolders mean nothing."""
    if not Path(folder).is_dir():
        raise CapsnetError(f"--negatives {folder} is not a folder")
    photos = []
    for file in image_files(Path(folder)):
        try:
            photos.append(shrink(decode(open_image(file)).pixels, _PHOTO_SIDE))
        except CapsnetError as error:
            log.warning("skipped %s", printable(f"{file}: {error}"))
    if not photos:
        raise CapsnetError(f"--negatives {folder} holds no readable image")
    return photos


def _objects(random: Generator) -> Raster:
    """One to three things on a table, shaded and patterned, or of glass."""
    canvas = np.empty((_SIDE, _SIDE, 3), np.float32)
    canvas[:] = _colour(random, 12, 150) if random.random() < 0.7 else _colour(random, 40)
    canvas *= 1 + _slope(random)[..., None] * random.uniform(0, 0.2)
    for _ in range(pick((1, 1, 1, 2, 3), random)):
        outline, mask = _outline(random), np.zeros((_SIDE, _SIDE), np.float32)
        cv2.fillPoly(mask, [outline], (1,))
        shadow = cv2.blur(np.roll(mask, random.integers(-5, 6, 2), (0, 1)), (7, 7))
        is_glass = random.random() < 0.25
        opacity = random.uniform(0.05, 0.4) if is_glass else 1
        canvas *= 1 - opacity * random.uniform(0, 0.45) * shadow[..., None]
        canvas += opacity * mask[..., None] * (_surface(outline, random) - canvas)
        for _ in range(int(random.integers(1, 4)) if is_glass else pick((0, 0, 1, 2), random)):  # rims and folds
            rim = outline.mean(axis=0) + (outline - outline.mean(axis=0)) * pick((1, random.uniform(0.4, 1)), random)
            shown = np.roll(rim, random.integers(len(rim)), axis=0)[: int(len(rim) * random.uniform(0.4, 1.3)) + 1]
            cv2.polylines(canvas, [shown.astype(np.int32)], False, _colour(random, 15), int(random.integers(1, 3)))
    return cv2.GaussianBlur(canvas, (3, 3), random.uniform(0.4, 1.2))


def _outline(random: Generator) -> Raster:
    """Of a round thing, a box, a bottle or a lump, lying at any angle."""
    kind, length = pick(("round", "box", "bottle", "lump"), random), random.uniform(0.15, 0.6) * _SIDE
    if kind == "round":
        angles = np.linspace(0, 2 * np.pi, 24)
        points = np.stack([np.cos(angles), random.uniform(0.45, 1) * np.sin(angles)], 1)
    elif kind == "box":
        points = (np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) + random.normal(0, 0.06, (4, 2))) * (1, 0.2)
        points[:, 1] *= random.uniform(0.7, 4.5)
    elif kind == "bottle":
        widths = random.uniform(0.15, 0.45) * np.array(
            [0.9, 1, 1, random.uniform(0.5, 1), *[random.uniform(0.3, 1)] * 2]
        )
        side = np.stack([np.linspace(-1, 1, 6), widths], 1)
        points = np.concatenate([side, side[::-1] * (1, -1)])
    else:
        points = _lump(np.array([1, random.uniform(0.25, 1)]), random)
    angle = pick((random.uniform(0, 7), random.normal(np.pi / 2, 0.25)), random)
    turned = points @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return np.asarray(random.normal(_SIDE / 2, _SIDE / 9, 2) + length * turned, np.int32)


def _surface(outline: Raster, random: Generator) -> Floats:
    """A colour with labels on it, and with the light of its curves and creases."""
    surface = np.empty((_SIDE, _SIDE, 3), np.float32)
    surface[:] = _colour(random, 45)
    for _ in range(pick((0, 1, 2, 6), random)):
        centre = outline.mean(axis=0) + random.uniform(0, 0.8) * (pick(list(outline), random) - outline.mean(axis=0))
        _fill(surface, centre + _lump(random.uniform(3, 22, 2), random), _colour(random, 45))
    light = 1 + random.uniform(0.03, 0.3) * _noise(random) + random.uniform(0, 0.4) * _slope(random)
    return np.asarray(surface * light[..., None])


def _silhouette(random: Generator) -> Raster:
    """A filled, textured object on black, often symmetric."""
    mask = np.zeros((_SIDE, _SIDE), np.uint8)
    for _ in range(random.integers(1, 4)):
        _fill(mask, random.normal(_SIDE / 2, _SIDE / 10, 2) + _lump(random.uniform(0.15, 0.6, 2) * _SIDE, random), (1,))
    if random.random() < 0.5:
        mask |= mask[:, ::-1]
    for _ in range(random.choice([0, 0, 1, 2, 4])):  # holes and slits
        radii = np.exp(random.uniform(-3.8, -1, 2)) * _SIDE
        _fill(mask, random.normal(_SIDE / 2, _SIDE / 5, 2) + _lump(radii, random), (0,))
    if mask.any() and random.random() < 0.7:  # long or tall, and filling the picture one way
        x, y, width, height = cv2.boundingRect(mask)
        narrow = int(random.uniform(0.3, 1) * _SIDE)
        size = (narrow, _SIDE) if random.random() < 0.6 else (_SIDE, narrow)
        padding = [((_SIDE - side) // 2, (_SIDE - side + 1) // 2) for side in size[::-1]]
        mask = np.pad(cv2.resize(mask[y : y + height, x : x + width], size), padding)
    surface = random.uniform(40, 230) * (1 + random.uniform(0, 0.45) * _noise(random))
    if random.random() < 0.3:
        surface += random.uniform(10, 60) * _stripes(random)
    if random.random() < 0.3:  # lit at the rim
        surface += random.uniform(20, 120) * (1 - cv2.erode(mask, np.ones((9, 9), np.uint8)))
    side = int(random.integers(24, 56))  # as catalogues' thumbnails are
    return cv2.resize(mask * surface, (side, side), interpolation=cv2.INTER_AREA)


def _heap(random: Generator) -> Raster:
    """Overlapping coloured patches under uneven light, which have the statistics of a photograph."""
    canvas, saturation = np.empty((_SIDE, _SIDE, 3), np.uint8), random.uniform(0, 45)
    canvas[:] = _colour(random, saturation)
    if random.random() < 0.5:
        canvas[random.integers(_SIDE) :] = _colour(random, saturation)
    scatter = random.uniform(0.08, 0.4) * _SIDE
    for size in sorted(random.uniform(0.17, 0.65, random.integers(2, 30)) ** 2, reverse=True):
        lump = _lump(random.uniform(0.3, 1.3, 2) * size * _SIDE, random)
        _fill(canvas, random.normal(_SIDE / 2, scatter, 2) + lump, _colour(random, saturation))
    return np.asarray(canvas + random.uniform(2, 30) * _noise(random)[..., None])


def _texture(random: Generator) -> Raster:
    """Some are plain."""
    pattern = _noise(random) + random.choice([0, 0, 2]) * _stripes(random)
    return np.asarray(_colour(random, 20) + max(0, random.uniform(-15, 60)) * pattern[..., None])


def _print(random: Generator) -> Raster:
    """A few lines of text, as on a label."""
    picture, size = Image.new("RGB", (_SIDE, _SIDE), _colour(random, 20)), int(random.integers(12, 48))
    characters = list(string.ascii_letters + 3 * string.digits + "   -./")
    lines = ("".join(random.choice(characters, 3 * _SIDE // size)) for _ in range(random.integers(2, 6)))
    corner = random.uniform(-10, 25), random.uniform(-10, 40)
    ImageDraw.Draw(picture).text(corner, "\n".join(lines), _colour(random, 20), _font(size), stroke_width=size // 32)
    return np.asarray(
        picture.rotate(random.normal(0, 6), Image.Resampling.BILINEAR, fillcolor=picture.getpixel((0, 0)))
    )


def _strokes(random: Generator) -> Raster:
    """A pen's loops and hooks, light on black or dark on paper."""
    ink = np.zeros((_SIDE, _SIDE), np.uint8)
    path = spline(random.uniform(0, 1, (int(random.integers(3, 8)), 2)))
    path = (path - (path.min(axis=0) + path.max(axis=0)) / 2) / np.ptp(path, axis=0).max() * random.uniform(0.55, 0.8)
    cv2.polylines(ink, [((path + 0.5) * _SIDE).astype(np.int32)], False, (255,), int(random.integers(5, 18)))
    return ink if random.random() < 0.6 else ~ink


def _part_of(photo: Raster, random: Generator) -> Raster:
    """Mirrored, turned and cropped at random."""
    rows, columns = photo.shape[:2]
    angle = pick((random.uniform(0, 360), float(90 * random.integers(4))), random)
    zoom = np.exp(random.uniform(-0.2, 0.7))
    move = cv2.getRotationMatrix2D((random.normal(0.5, 0.08, 2) * (columns, rows)).tolist(), angle, zoom)
    return cv2.warpAffine(photo[:, :: pick((1, -1), random)], move, (columns, rows), borderMode=cv2.BORDER_REPLICATE)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _colour(random: Generator, saturation: float, darkest: int = 10) -> tuple[int, ...]:
    return tuple((random.uniform(darkest, 245) + random.normal(0, saturation, 3)).clip(0, 255).astype(int).tolist())


def _lump(radii: Raster, random: Generator) -> Points:
    """A polygon or a rounded blob around 0."""
    corners = random.integers(3, 10)
    angles = (np.arange(corners) + random.uniform(0, 0.8, corners)) * 2 * np.pi / corners + random.uniform(0, 7)
    outline = radii * np.stack([np.cos(angles), np.sin(angles)], 1) * random.uniform(0.6, 1, (corners, 1))
    return spline(np.concatenate([outline, outline[:1]])) if random.random() < 0.5 else np.asarray(outline)


def _fill(canvas: Raster, outline: Points, colour: tuple[int, ...]) -> None:
    cv2.fillPoly(canvas, [outline.astype(np.int32)], colour)


def _noise(random: Generator) -> Raster:
    """Summed octaves, of deviation 1."""
    roughness = random.uniform(0.5, 1.3)
    total: Raster = np.zeros((2, 2), np.float32)
    for octave in range(4):
        finer: Raster = random.standard_normal((4 << octave,) * 2, np.float32) * roughness**octave
        total = cv2.add(cv2.resize(total, finer.shape, interpolation=cv2.INTER_CUBIC), finer)
    return cv2.resize(total / float(total.std()), (_SIDE, _SIDE), interpolation=cv2.INTER_CUBIC)


def _slope(random: Generator) -> Raster:
    """From about -1 on one side to 1 on the other."""
    return cv2.resize(random.uniform(-1, 1, (2, 2)).astype(np.float32), (_SIDE, _SIDE))


def _stripes(random: Generator) -> Floats:
    y, x = np.ogrid[:_SIDE, :_SIDE]
    return np.asarray(np.sin(random.normal(0, 0.28) * x + random.normal(0, 0.28) * y), np.float32)
