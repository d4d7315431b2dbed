"""A mixture of generated digits and non-digits, preprocessed like any other image."""

import string

import cv2
import numpy as np
from numpy.random import Generator
from tqdm import tqdm

from capsnet.model.arrays import Integers, Pixels, Raster
from capsnet.model.data.dataset import NO_CLASS, Dataset
from capsnet.model.errors import CapsnetError
from capsnet.model.images.decode import open_image
from capsnet.model.images.preprocess import Prepared, prepare
from capsnet.model.training.generated.digits import compounds, surroundings
from capsnet.model.training.generated.digits.drawing import drawn
from capsnet.model.training.generated.fonts import Fonts
from capsnet.model.training.generated.hand import Hand
from capsnet.model.training.generated.sources import Sources
from capsnet.model.training.generated.wording import digit_token

_SHARES = {
    **{"forms": 0.17, "font": 0.05, "segments": 0.03},  # a digit alone, in a hand of that style
    **{"cell": 0.13, "box": 0.03, "meter": 0.18, "crop": 0.06},  # in `surroundings`
    **{"several": 0.13, "halfway": 0.02, "signed": 0.08},  # in `compounds`
    **{"struck_out": 0.05, "sign": 0.05, "scribble": 0.02},
}
# A digit among other things keeps its label if this share of its ink comes through normalisation, and makes up
# that share of what does.
_KEPT, _PROMINENT = 0.9, 0.36
_LOST = 0.3  # with less of its ink, the picture has no class
_INKED = 64  # of 255


def generate(count: int, data: Dataset, fonts: Fonts, seed: int) -> tuple[Pixels, Integers]:
    """Images of the shape of those in `data`, and their targets."""
    if data.labels != tuple(string.digits):
        raise CapsnetError("--generate draws digits, so the classes must be named 0 to 9")
    _, channels, size, _ = data.images.shape
    images, targets = np.empty((count, channels, size, size), np.uint8), np.empty(count, np.int64)
    random = np.random.default_rng(seed)
    own = {
        label: list(data.images[data.train[data.targets[data.train] == j], 0]) for j, label in enumerate(data.labels)
    }
    sources = Sources(fonts, own)
    kinds = random.choice(list(_SHARES), count, p=list(_SHARES.values()))
    for row, kind in enumerate(tqdm(kinds, desc="generating", disable=None)):
        target = None
        while target is None:
            picture, shown, ink = _one(kind, sources, random)
            prepared = prepare(open_image(picture), "digit", size, channels)
            target = NO_CLASS if prepared.blank else shown if ink is None else _what_is_left(shown, prepared, ink)
        images[row], targets[row] = prepared.pixels, target
    return images, targets


def _one(kind: str, sources: Sources, random: Generator) -> tuple[Raster, int, Raster | None]:
    """A picture, its target, and the ink that decides the target, if the picture holds more."""
    digit = int(random.integers(10))
    if hasattr(surroundings, kind):
        picture, ink = getattr(surroundings, kind)(digit, sources, random)
        return picture, digit, ink
    if kind == "signed":
        picture = compounds.signed(sources, random)
        return picture, NO_CLASS, _smallest_mark(picture)
    if hasattr(compounds, kind):
        return getattr(compounds, kind)(sources, random), NO_CLASS, None
    return _coarsen(np.pad(drawn([digit_token(digit)], Hand(sources, random, kind), random), 10), random), digit, None


def _smallest_mark(picture: Raster) -> Raster:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(picture)
    return np.where(labels == stats[:, cv2.CC_STAT_AREA].argmin(), picture, 0).astype(np.uint8)


def _coarsen(drawing: Raster, random: Generator) -> Raster:
    """Some become small, and some of those black and white, as cheap scans are."""
    if random.random() < 0.6:
        return drawing
    zoom = random.uniform(24, 44) / max(drawing.shape)
    small = cv2.resize(drawing, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    return small if random.random() < 0.5 else cv2.threshold(small, int(small.max()) // 3, 255, cv2.THRESH_BINARY)[1]


def _what_is_left(target: int, prepared: Prepared, ink: Raster) -> int | None:
    """Normalisation may have lost a stroke, or taken paper for ink. None if the rest could be read either way."""
    left, top, right, bottom = prepared.source_box
    x, y = (side / prepared.pixels.shape[-1] for side in (right - left, bottom - top))
    back = np.array([[x, 0, left + (x - 1) / 2], [0, y, top + (y - 1) / 2]])
    seen = cv2.warpAffine(prepared.pixels[0], back, ink.shape[::-1]) > _INKED
    digit = ink > ink.max() // 2
    near_digit = cv2.dilate(digit.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
    kept = (seen & digit).sum() / max(digit.sum(), 1)
    if target == NO_CLASS:  # without its sign, it is a digit like any other
        return NO_CLASS if kept > _LOST else None
    if kept < _LOST:
        return NO_CLASS
    return target if kept > _KEPT and (seen & near_digit).sum() > _PROMINENT * seen.sum() else None
