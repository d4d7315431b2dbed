"""What is printed on the reference, and whether a fitted page shows the same."""

from collections.abc import Mapping

import cv2
import numpy as np

from capsnet.model.arrays import Raster
from capsnet.model.images.ink.paper import share_absorbed, square
from capsnet.model.kinds.reader.forms.geometry import size_of
from capsnet.model.kinds.reader.forms.matching import Sightings

# Lengths are in pixels of the reference, at the size at which it is aligned.
_WIDEST_STROKE = 13
_FAINTEST = 45  # of 255. Contrast is evened out, but what is fainter than this stays faint.
_INSET = 4  # a traced box may reach this far over its frame
_SHORTEST_LINE = 25  # longer than a letter's stroke, and shorter than a box's side
_PRINTED, _VISIBLE = 110, 40  # the ink of a line of the reference, and the least that shows it on a page
_SLACK = 2  # by which a line may miss its place
_BEND_STEP = 50
_LITTLE_LINE = 60  # fewer pixels of line than this prove nothing
_FEW_WORDS, _ENOUGH_WORDS = 10, 15  # landmarks away from the lines: too few to judge by, and too many for chance
_EDGE = 15  # a scan's margin, where the paper's edge and the scanner's shadow lie
# The shares that a page must show. A filled reference has writing among its landmarks, which no other page shows.
_LANDMARKS, _WORDS, _LINES, _LINES_AT_A_BOX = 0.25, 0.25, 0.7, 0.6
# An end of the form holds the share `_END` of its landmarks. It is missing if the page shows less than `_GONE` of it.
_END, _GONE = 0.2, 0.2


def ink_of(grey: Raster) -> Raster:
    """From 0 for paper to 255 for the darkest print nearby, so that faint, bold and shaded pages compare."""
    ink = share_absorbed(cv2.GaussianBlur(grey, (0, 0), 1), _WIDEST_STROKE)
    darkest = cv2.blur(cv2.dilate(ink, square(2 * _WIDEST_STROKE + 1)), (_WIDEST_STROKE, _WIDEST_STROKE))
    return cv2.divide(ink, np.maximum(darkest, _FAINTEST), scale=255)


class Printing:
    """`boxes` holds each field's corners. What is written inside them is left out."""

    def __init__(self, ink: Raster, boxes: Mapping[str, Raster]) -> None:
        self.outside_boxes, teeth = np.zeros_like(ink), np.zeros_like(ink)
        self.outside_boxes[_EDGE:-_EDGE, _EDGE:-_EDGE] = 255
        self._surroundings = {}
        for name, corners in boxes.items():
            left, top, right, bottom = corners[[0, 2]].round().astype(int).ravel().clip(0).tolist()
            inside = np.s_[top + _INSET : max(0, bottom - _INSET), left + _INSET : max(0, right - _INSET)]
            self.outside_boxes[inside] = 0
            teeth[inside] = 255 * (ink[inside] > _VISIBLE).all(axis=0)  # of a comb: they cross the whole box
            reach = max(min(bottom - top, right - left), _SHORTEST_LINE)
            self._surroundings[name] = np.s_[max(0, top - reach) : bottom + reach, max(0, left - reach) : right + reach]
        self.known = self.outside_boxes | cv2.dilate(teeth, square(2 * _SLACK + 1))  # where nobody writes
        self.ink = ink & self.known
        self._lines = (np.stack(_lines(ink)) > _PRINTED) & (self.outside_boxes > 0)
        self._near_lines = cv2.dilate(self._lines.max(axis=0).astype(np.uint8), square(9)) > 0

    def fault(self, ink: Raster, seen: Sightings) -> str | None:
        """Why a page is not this form, if it is not. Its `ink` is laid on the reference."""
        if seen.found.mean() < _LANDMARKS:
            return "it is of another form, or only a part of this one"
        shown = self._shown_lines(ink, seen)
        if _share(shown, self._lines) < _LINES or self._lacks_an_end(shown, seen):
            return "a part of the form is missing, or has other lines"
        x, y = seen.points.astype(int).T
        words = seen.found[~self._near_lines[y, x]]
        if len(words) >= _FEW_WORDS and words.sum() < min(_WORDS * len(words), _ENOUGH_WORDS):
            return (
                "it has the form's lines but not its words. If it is the same form, give a blank one as the reference"
            )
        for name, part in self._surroundings.items():
            if any(_share(a[part], b[part]) < _LINES_AT_A_BOX for a, b in zip(shown, self._lines, strict=True)):
                return f"the lines around the field {name!r} are not in their place"
        return None

    def share_of_lines(self, ink: Raster, seen: Sightings) -> float:
        """How much of the printed lines the page shows."""
        return _share(self._shown_lines(ink, seen), self._lines)

    def _lacks_an_end(self, shown: Raster, seen: Sightings) -> bool:
        """Whether the page was torn, folded or cropped.

        Both the landmarks and the lines of an end must be gone. Landmarks alone may be a filled reference's writing.
        """
        x, y = seen.points.T
        (left, top), (right, bottom) = np.quantile(seen.points, [_END, 1 - _END], axis=0).astype(int)
        ends = (
            (x <= left, np.s_[..., :left]),
            (x >= right, np.s_[..., right:]),
            (y <= top, np.s_[:, :top]),
            (y >= bottom, np.s_[:, bottom:]),
        )
        return any(max(seen.found[there].mean(), _share(shown[end], self._lines[end])) < _GONE for there, end in ends)

    def _shown_lines(self, ink: Raster, seen: Sightings) -> Raster:
        near = [cv2.dilate(lines, square(2 * _SLACK + 1)) for lines in _lines(_flattened(ink, seen))]
        return np.asarray(self._lines & (np.stack(near) > _VISIBLE))


def _share(shown: Raster, printed: Raster) -> float:
    count = np.count_nonzero(printed)
    return float(np.count_nonzero(shown) / count) if count > _LITTLE_LINE else 1


def _lines(ink: Raster) -> list[Raster]:
    """The level lines, and the upright ones."""
    level = np.ones((1, _SHORTEST_LINE), np.uint8)
    return [cv2.morphologyEx(ink, cv2.MORPH_OPEN, kernel) for kernel in (level, level.T)]


def _flattened(ink: Raster, seen: Sightings) -> Raster:
    """With the paper's bends taken out."""
    width, height = size_of(ink)
    columns, rows = -(-width // _BEND_STEP), -(-height // _BEND_STEP)
    x, y = (np.arange(columns) + 0.5) * width / columns, (np.arange(rows) + 0.5) * height / rows
    bends = seen.bend(np.stack(np.meshgrid(x, y), axis=2).reshape(-1, 2)).reshape(rows, columns, 2)
    field = cv2.resize(bends.astype(np.float32), (width, height))
    return cv2.remap(ink, field[..., 0], field[..., 1], cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP)
