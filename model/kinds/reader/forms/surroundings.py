"""Whether a field's writing goes on outside its box, or was written again beside it. The cut field shows neither."""

from functools import partial

import cv2
import numpy as np

from capsnet.model.arrays import Integers, Raster
from capsnet.model.images.ink.marks import connected_marks
from capsnet.model.images.ink.paper import grey_of, share_absorbed, square
from capsnet.model.kinds.reader.forms.geometry import corners_of, moved, scaling

# Lengths are in pixels of a view, which shows the box upright at this height, unless it would be wider than this.
_HEIGHT, _WIDEST = 48, 1200
_AROUND = 64  # the paper that the view shows on each side
_WIDEST_STROKE = 15
_SLACK = 3  # by which print may miss its place
_CUT = 9  # the gap in a stroke that crosses a printed line, once the line is taken out
_LEVEL_LINE, _UPRIGHT_LINE = 61, 41  # longer than a digit's strokes
_PRINTED, _WRITTEN = 25, 50  # of 255: the least ink of each
_AS_DARK = 0.5  # a mark with this share of the darkest ink in the box is from a pen, and no watermark
_SMALLEST_DIGIT, _USUAL_DIGIT = 9, 24  # heights. The usual one is assumed where the box is empty.
# In heights of the writing in the box:
_DIGIT, _PIECE = 0.5, 0.25  # the least height of a digit, and the least length of a sign or a part of one
_GAP, _GAP_TO_A_CELL = 0.9, 0.4  # the widest within one number. A neighbouring cell may hold another, close by.
_CAPTION_HEIGHT, _GAP_TO_A_CAPTION = 0.7, 0.6  # on the reference, a mark that is lower or further away is print
_STRUCK = 1.3  # a mark this wide is digits that a stroke has joined


class Surroundings:
    """The print around the box at `corners` [4, 2] of the reference. `boxes` [N, 4, 2] are all of the form's."""

    def __init__(self, reference: Raster, corners: Raster, boxes: Raster, is_light: bool) -> None:
        self._is_light = is_light  # the ink
        width, height = corners[2] - corners[0]
        scale = min(_HEIGHT / height, _WIDEST / width)
        self._box = _AROUND, _AROUND, _AROUND + max(1, round(scale * width)), _AROUND + max(1, round(scale * height))
        ink = self._view(reference, corners)
        printed = (ink > _PRINTED).astype(np.uint8)
        opened = partial(cv2.morphologyEx, printed, cv2.MORPH_OPEN, borderValue=(0,))
        level, upright = np.ones((1, _LEVEL_LINE), np.uint8), np.ones((_UPRIGHT_LINE, 1), np.uint8)
        lines = _grown(cv2.max(opened(level), opened(upright)))
        self._fields, boxes = np.zeros_like(ink), moved(boxes, self._to_view(corners)).round().astype(np.int32)
        for left, top, right, bottom in boxes[:, [0, 2]].reshape(-1, 4).clip(0).tolist():
            self._fields[top:bottom, left:right] = 1
        # Writing that lies beyond a line, or in another field, may belong to something else.
        self._ruling = lines | self._fields
        self._ruling[self._within(3 * _SLACK)] = 0

        inside, outside, size = self._writing(ink, lines)
        printed[self._fields > 0] = 0
        # A filled reference may be overrun too, and what continues its writing is no print.
        is_writing = _continue(outside, inside, _CAPTION_HEIGHT * size, _GAP_TO_A_CAPTION * size)
        for left, top, right, bottom in outside[is_writing]:
            printed[max(0, top - 1) : bottom + 1, max(0, left - 1) : right + 1] = 0
        self._print = lines | _grown(printed)

    def are_written_on(self, page: Raster, corners: Raster) -> bool:
        inside, outside, size = self._writing(self._view(page, corners), self._print)
        looks_struck = (inside[:, 2] - inside[:, 0] > _STRUCK * size).any()
        for mark in outside:
            left, top, right, bottom = mark.tolist()
            x, y = (left + right) // 2, (top + bottom) // 2
            is_free, is_beside = self._is_free(mark), self._box[1] < y < self._box[3]
            gap = size * (_GAP if is_free else _GAP_TO_A_CELL)
            if _continue(mark[None], inside, _PIECE * size, gap)[0]:
                return True
            is_a_digit = bottom - top >= _DIGIT * size and not self._fields[y, x]
            is_over_or_under = not is_beside and self._box[0] < right and left < self._box[2]
            if is_a_digit and (looks_struck or (is_free and (is_over_or_under or (is_beside and not len(inside))))):
                return True
        return False

    def _is_free(self, mark: Integers) -> bool:
        """Whether no line or other field lies level with the mark, or between it and the box."""
        left, top, right, bottom = self._box
        x, y = (mark[:2] + mark[2:]) // 2
        if top < y < bottom:
            columns = np.s_[x:left] if x < left else np.s_[right : x + 4 * _SLACK]
            return not self._ruling[top - _SLACK : bottom + _SLACK, columns].any()
        return not self._ruling[np.s_[y : top + _SLACK] if y <= top else np.s_[bottom - _SLACK : y]].any()

    def _writing(self, ink: Raster, printed: Raster) -> tuple[Integers, Integers, int]:
        """The bounds [N, 4] of the marks that reach into the box, and of those beyond it, and the digits' height."""
        ink = np.where(printed, 0, ink)
        written = (ink > max(_WRITTEN, _AS_DARK * ink[self._within(0)].max())).astype(np.uint8)
        inside = np.zeros_like(written)
        inside[self._within(0)] = written[self._within(0)]
        written[self._within(_SLACK)] = 0
        marks, beyond = connected_marks(inside)[1], connected_marks(written)[1]
        size = int((marks[:, 3] - marks[:, 1]).max(initial=0))
        if size < _SMALLEST_DIGIT:
            return marks[:0], beyond, _USUAL_DIGIT
        return marks[(marks[:, 2:] - marks[:, :2]).max(axis=1) >= _SLACK], beyond, size

    def _within(self, margin: int) -> tuple[slice, slice]:
        left, top, right, bottom = self._box
        return np.s_[top - margin : bottom + margin, left - margin : right + margin]

    def _to_view(self, corners: Raster) -> Raster:
        return cv2.getPerspectiveTransform(corners.astype(np.float32), corners_of(self._box).astype(np.float32))

    def _view(self, page: Raster, corners: Raster) -> Raster:
        """How much darker than its paper each pixel is, from 0 to 255."""
        size = self._box[2] + _AROUND, self._box[3] + _AROUND
        double = 2 * size[0], 2 * size[1]  # or thin strokes would fall between the pixels
        matrix = scaling(size, double) @ self._to_view(corners)
        large = cv2.warpPerspective(page, matrix, double, borderMode=cv2.BORDER_REPLICATE)
        view = grey_of(cv2.resize(large, size, interpolation=cv2.INTER_AREA))
        return share_absorbed(cv2.bitwise_not(view) if self._is_light else view, _WIDEST_STROKE)


def _grown(mask: Raster) -> Raster:
    return cv2.dilate(mask, square(2 * _SLACK - 1))


def _continue(marks: Integers, writing: Integers, length: float, gap: float) -> Raster:
    """[N]: whether each mark continues the writing: it is long and near enough, or a piece that the frame cut off."""
    if not len(writing):
        return np.zeros(len(marks), bool)
    (left, top), (right, bottom) = writing[:, :2].min(axis=0), writing[:, 2:].max(axis=0)
    middles, gaps = (marks[:, 1] + marks[:, 3]) / 2, np.maximum(left - marks[:, 2], marks[:, 0] - right)
    lengths = (marks[:, 2:] - marks[:, :2]).max(axis=1)
    is_near = ((lengths >= length) & (gaps <= gap)) | ((lengths >= _SLACK) & (gaps <= _CUT))
    return np.asarray((top <= middles) & (middles <= bottom) & is_near)
