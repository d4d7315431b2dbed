"""Tell ink from paper, whatever their colours and the lighting."""

import cv2
import numpy as np

from capsnet.model.arrays import Raster
from capsnet.model.images.ink.crops import is_two_toned
from capsnet.model.options import Ink

FAINTEST_INK = 14  # grey levels
_COLOUR_SIDE = 256  # pixels, of the thumbnail in which the colours are compared
_BLUR_FROM = 100  # pixels a side; blurring a smaller picture would cost more ink than noise
_ABOVE_NOISE = 6  # standard deviations by which ink stands out from the paper's grain
_NEVER_GRAIN = 40  # grey levels. Dense writing and hatched paper seem all grain, yet so strong a mark is not blank
# Whatever is dark and narrower than these shares of the picture's side is ink.
_BROAD_WINDOW, _NARROW_WINDOW = 0.45, 1 / 8
_SAME_EDGES = 0.9  # the narrow window is used if it keeps this share of the strong edges,
_FINE_STROKE = 1 / 24  # and the strokes are thinner than this share of the picture's side
_DEEPEST_SHADOW = 0.6  # paper darker than this share of the usual is not brightened further
_SURELY_INK = 0.3  # the share of a mark at the border that must still stand out when the border is extended
_GRAIN_QUANTILE, _STEP_AT_QUANTILE = 0.4, 0.74  # that quantile of the steps between pixels, for a deviation of 1
_SECOND_DIFFERENCE = np.array([1, -2, 1]) / 18**0.25  # along both axes, it magnifies grain as a step does
_SOFTEST_GRAIN = 2  # blurred or compressed grain is at most this many times what second differences show
_MOST_GRAIN = 8  # grey levels; more in a two-toned picture is the strokes' own edges


def square(side: float) -> Raster:
    """An odd-sided structuring element."""
    return cv2.getStructuringElement(cv2.MORPH_RECT, (int(side) | 1,) * 2)


def peak_of(grey: Raster) -> int:
    """On a small picture, NumPy's `max` takes several times as long."""
    return int(cv2.norm(grey, cv2.NORM_INF))


def shrink(pixels: Raster, side: int) -> Raster:
    height, width = pixels.shape[:2]
    scale = side / max(height, width)
    if scale >= 1:
        return pixels
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def grey_of(pixels: Raster) -> Raster:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels


def darker_than_paper(grey: Raster, window: float, extend: bool = False) -> Raster:
    """In grey levels. A closing wipes out whatever is dark and narrower than its window, which leaves the paper.

    With `extend`, what is dark at the border is taken to go on beyond it, as a shadow or a desk does.
    """
    if not extend:
        return cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, square(window))
    pad = int(window / 2)
    extended = cv2.copyMakeBorder(grey, pad, pad, pad, pad, cv2.BORDER_REPLICATE)
    return np.ascontiguousarray(darker_than_paper(extended, window)[pad:-pad, pad:-pad])


def share_absorbed(grey: Raster, window: float) -> Raster:
    """How much of the paper's light the ink absorbs, from 0 to 255. A shadow does not change it."""
    strength = darker_than_paper(grey, window)
    return cv2.divide(strength, cv2.add(grey, strength), scale=255)


def ink_strength(grey: Raster, is_light: bool) -> tuple[Raster, float]:
    """How far each pixel stands out from the paper around it, and the least that is surely no noise."""
    if is_light:
        grey = cv2.bitwise_not(grey)
    side = max(grey.shape)
    if side > _BLUR_FROM:
        grey = cv2.GaussianBlur(grey, (3, 3), 0)

    strength = _without_shadows(grey, _BROAD_WINDOW * side + 2)
    step = square(3 + side // 128)
    edges = cv2.morphologyEx(strength, cv2.MORPH_GRADIENT, step)
    noise = _noise(grey)
    floor = max(FAINTEST_INK, _ABOVE_NOISE * noise)
    if edges.max() < min(floor, _NEVER_GRAIN):  # shading has no sharp edge
        return np.zeros_like(grey), floor
    narrow, sharp = _without_shadows(grey, _NARROW_WINDOW * side + 2), edges > edges.max() // 2
    narrow_edges = cv2.morphologyEx(narrow, cv2.MORPH_GRADIENT, step)
    if narrow_edges[sharp].mean() > _SAME_EDGES * edges[sharp].mean() and _is_fine(narrow, side):
        strength = narrow  # which leaves out broad, soft shadows too
    paper = cv2.add(grey, strength)
    # The closing takes the brightest specks of noise for the paper, so all the paper seems slightly inked.
    lift = min(float(np.median(strength[::2, ::2])), 5 * noise + 2)
    strength = cv2.subtract(strength, np.full_like(strength, lift))
    if not is_light:  # a shadow scales the contrast of dark ink down with the paper
        usual = max(float(np.median(paper[::2, ::2])), 1)
        strength = cv2.divide(strength, np.maximum(paper, np.uint8(_DEEPEST_SHADOW * usual + 1)), scale=usual)
    return strength, min(floor, max(_NEVER_GRAIN, 0.8 * peak_of(strength)))


def _without_shadows(grey: Raster, window: float) -> Raster:
    """The ink's strength. A mark at the border is ink only if much of it stands out when the border is extended."""
    enclosed = darker_than_paper(grey, window)
    level = max(FAINTEST_INK // 2, int(enclosed.max()) // 4)
    if max(enclosed[[0, -1]].max(), enclosed[:, [0, -1]].max()) <= level:
        return enclosed
    certain = darker_than_paper(grey, window, extend=True)
    marked = enclosed > level
    count, labels = cv2.connectedComponents(marked.view(np.uint8))
    kept, total = (np.bincount(labels[marked], plane[marked], count) for plane in (certain, enclosed))
    is_ink = cv2.dilate((kept > _SURELY_INK * total).view(np.uint8).take(np.asarray(labels, np.int32)), square(3))
    return cv2.max(certain, enclosed * is_ink)


def stroke_width(strength: Raster) -> float:
    """Twice the ink's area over its outline's length, which the summed steps along both axes overstate by 4 / pi."""
    padded = cv2.copyMakeBorder(strength, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    steps = cv2.norm(padded[1:], padded[:-1], cv2.NORM_L1) + cv2.norm(padded[:, 1:], padded[:, :-1], cv2.NORM_L1)
    return 2 * cv2.sumElems(strength)[0] / (max(steps, 1) * np.pi / 4)


def _is_fine(strength: Raster, side: int) -> bool:
    return (
        stroke_width(cv2.threshold(strength, int(strength.max()) // 2, 1, cv2.THRESH_BINARY)[1]) < _FINE_STROKE * side
    )


def on_clean_canvas(grey: Raster, ink: Ink) -> Raster | None:
    """A drawing whose border, and most of whose area, is exactly one colour needs no estimate of the paper."""
    paper = int(grey[0, 0])
    strength = cv2.absdiff(grey, np.full_like(grey, paper))
    marked = cv2.countNonZero(strength)
    if 2 * marked > grey.size or min(grey.shape) < 3 or marked != cv2.countNonZero(strength[1:-1, 1:-1]):
        return None
    low, high, _, _ = cv2.minMaxLoc(grey)
    side = "light" if low == paper else "dark" if high == paper else None
    return strength if side and ink in ("auto", side) else None


def _noise(grey: Raster) -> float:
    """The paper's grain, as a standard deviation. The lower quantile ignores the strokes' edges."""
    if min(grey.shape) < 4:
        return 0.0
    noise = _deviation(cv2.absdiff(grey[2::2, 2::2], grey[:-2:2, :-2:2]))
    if max(grey.shape) <= _BLUR_FROM:
        # Soft strokes leave no flat paper in a small crop. Unlike grain, their slopes vanish in second differences.
        curvature = cv2.sepFilter2D(grey, cv2.CV_32F, _SECOND_DIFFERENCE, _SECOND_DIFFERENCE)
        noise = min(noise, _SOFTEST_GRAIN * _deviation(np.abs(curvature)))
    return _MOST_GRAIN if noise > _MOST_GRAIN and is_two_toned(grey) else noise


def _deviation(steps: Raster) -> float:
    rank = int(_GRAIN_QUANTILE * steps.size)
    return float(np.partition(steps.ravel(), rank)[rank]) / _STEP_AT_QUANTILE


def most_contrast(rgb: Raster) -> Raster:
    """Project colours on the direction in which fine detail differs most, so that hue alone can be ink."""
    small = shrink(rgb, _COLOUR_SIDE)
    detail = cv2.subtract(small, cv2.blur(small, (9, 9)), dtype=cv2.CV_32F).reshape(-1, 3)
    energy = np.einsum("nc,nc->n", detail, detail)
    strongest = detail[energy >= 0.25 * energy.max()]
    direction = np.linalg.eigh(strongest.T @ strongest)[1][:, -1]
    direction = direction / np.abs(direction).sum() * (1 if direction @ (0.3, 0.59, 0.11) >= 0 else -1)
    offset = -255 * direction[direction < 0].sum()
    return cv2.transform(rgb, np.append(direction, offset)[None])
