"""Fit a page to the reference, and refuse a fit that the print does not bear out."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import cv2
import numpy as np

from capsnet.model.arrays import Bounds, Raster
from capsnet.model.errors import CapsnetError
from capsnet.model.images.decode import Picture
from capsnet.model.images.ink.paper import grey_of
from capsnet.model.images.ink.polarity import ink_is_light
from capsnet.model.kinds.reader.forms.geometry import corners_of, fit_pairs, moved, scaling, shift, size_of, with_area
from capsnet.model.kinds.reader.forms.matching import Features, Landmarks, Sightings
from capsnet.model.kinds.reader.forms.printing import Printing, ink_of
from capsnet.model.options import Ink

_AREA = 700_000  # pixels of the reference, which for A4 is 85 dpi. All lengths here are at that size.
_PAGE_AREA = 1_600_000  # more, since a photo shows a desk around the page
_FEWEST_LANDMARKS = 6
_PROMISING = 0.15  # the share of the landmarks from which a rough fit is worth refining
_SURELY_FOUND = 0.5  # the share of the landmarks from which no further rough fit is tried
_TOLERANCE = 2  # by which a landmark may miss a refined fit
_COARSE = 4  # rival fits are looked for in pictures reduced by this
_RIVALS, _AS_GOOD = 4, 0.7  # the most rival fits, and the share of the best correlation that each needs
_SAME_PLACE = 10  # fits that differ by less are one
_DECISIVE = 2  # of the landmarks that only one of two fits finds, the right fit has this many times as many
_MORE_LINES = 0.01  # a rival fit casts doubt if it shows this much more of the printed lines than the best fit
_TURNED = 0.95  # weighs a half turn, so that a form that looks the same upside down is first tried upright
_ROOM_FOR_TWO = 0.5  # a form that covers less than this share of its page may have another beside it,
_PRINT_OF_ANOTHER = 0.3  # if there is this much ink outside it, for the ink within
_MARGIN = 12  # from the outermost landmarks to the end of the print


@dataclass(frozen=True)
class _Fit:
    matrix: Raster  # from the reference to the page
    ink: Raster  # the page's, laid on the reference
    sightings: Sightings

    def beats(self, other: "_Fit") -> bool:
        ours, theirs = self.sightings.found, other.sightings.found
        return bool((ours & ~theirs).sum() > max(1, _DECISIVE * (theirs & ~ours).sum()))


def mismatch(cause: str) -> CapsnetError:
    return CapsnetError(f"the page does not match the reference: {cause}", "page_mismatch")


class Reference:
    """A page of the form, blank or filled, with the fields' boxes in its own pixels."""

    def __init__(self, picture: Picture, boxes: Mapping[str, Bounds], ink: Ink) -> None:
        grey = with_area(grey_of(picture.pixels), _AREA)
        self.is_light = ink == "light" or (ink == "auto" and min(grey.shape) > 3 and ink_is_light(grey))
        self._grey = cv2.bitwise_not(grey) if self.is_light else grey
        to_grey = scaling((picture.width, picture.height), size_of(grey))
        self._boxes = {name: moved(corners_of(box), to_grey) for name, box in boxes.items()}
        self._printing = Printing(ink_of(self._grey), self._boxes)
        self._landmarks = Landmarks(self._printing.ink, self._printing.known)

    @property
    def has_print(self) -> bool:
        """Whether there is enough to fit a page by."""
        return len(self._landmarks.points) >= _FEWEST_LANDMARKS

    def locate(self, page: Raster) -> dict[str, Raster]:
        """Each box's corners [4, 2] in the page's pixels. A page that does not match is refused."""
        if not self.has_print:
            raise mismatch("that has too little print to align pages by")
        grey = with_area(grey_of(page), _PAGE_AREA)
        grey = cv2.bitwise_not(grey) if self.is_light else grey
        fit = self._fit(grey)
        if self._shows_another(grey, fit):
            raise CapsnetError("the page shows more than one copy of the form: scan each by itself", "page_mismatch")
        return self._boxes_on(page, scaling(size_of(grey), size_of(page)) @ fit.matrix, fit.sightings)

    def _fit(self, grey: Raster) -> _Fit:
        best, cause = 0.0, "it is blank, or of another form"
        for attempt, matrix in enumerate(self._rough_fits(grey)):
            if matrix is None or (fit := self._refined(grey, matrix)) is None:
                continue
            fit, is_clear = self._against_rivals(grey, fit)
            fault = self._printing.fault(fit.ink, fit.sightings)
            if is_clear and not fault:
                return fit
            if (share := fit.sightings.found.mean()) > best:
                best, cause = share, fault or "it fits in two ways, as a table does one row off or upside down"
            if attempt and best > _SURELY_FOUND:
                break
        raise mismatch(cause)

    def _shows_another(self, grey: Raster, fit: _Fit) -> bool:
        """Whether the form is found again once the copy that was fitted is wiped out."""
        margins = corners_of((-_MARGIN, -_MARGIN, _MARGIN, _MARGIN))
        outline = cv2.convexHull(
            moved(self._landmarks.points[:, None] + margins, fit.matrix).reshape(-1, 2).astype(np.int32)
        )
        if cv2.contourArea(outline) > _ROOM_FOR_TWO * grey.size:
            return False
        covered, ink = cv2.fillConvexPoly(np.zeros_like(grey), outline, (1,)) > 0, ink_of(grey)
        if (ink[~covered] > 127).sum() < _PRINT_OF_ANOTHER * (ink[covered] > 127).sum():
            return False
        rest = np.where(covered, np.median(grey[covered]), grey).astype(np.uint8)
        matrices = chain((move @ fit.matrix for move in _moves_to_a_copy(ink, covered)), self._rough_fits(rest))
        fits = (self._refined(rest, matrix) for matrix in matrices if matrix is not None)
        return any(
            other.sightings.found.mean() > _SURELY_FOUND or not self._printing.fault(other.ink, other.sightings)
            for other in fits
            if other
        )

    def _boxes_on(self, page: Raster, matrix: Raster, seen: Sightings) -> dict[str, Raster]:
        bends = seen.bend(np.array([box.mean(axis=0) for box in self._boxes.values()]))
        boxes = {name: moved(box + bend, matrix) for (name, box), bend in zip(self._boxes.items(), bends, strict=True)}
        slack = _TOLERANCE * math.sqrt(math.prod(size_of(page)) / _AREA)
        for name, corners in boxes.items():
            if corners.min() < -slack - 1 or (corners > np.add(size_of(page), slack)).any():
                raise mismatch(f"the field {name!r} lies beyond its edge")
        return boxes

    @cached_property
    def _features(self) -> Features:
        return Features.of(self._grey, self._printing.outside_boxes)

    def _rough_fits(self, grey: Raster) -> Iterator[Raster | None]:
        """The cheapest first: most scans are only shifted, or on their side."""
        (width, height), (page_width, page_height) = size_of(self._grey), size_of(grey)
        as_it_lies = np.diag([min(page_width, page_height) / min(width, height)] * 2 + [1])
        if (width < height) != (page_width < page_height):
            as_it_lies = np.array([[0, -1, page_width - 1], [1, 0, 0], [0, 0, 1]]) @ as_it_lies
        yield next((as_it_lies @ move for move in self._moves(self._laid(grey, as_it_lies))), None)
        # SIFT takes 250 bytes a pixel, so the closer look is only at the middle, where a distant page lies.
        whole, x, y = with_area(grey, _AREA), page_width // 6, page_height // 6
        views = (
            (whole, scaling(size_of(whole), size_of(grey))),
            (grey[y : page_height - y, x : page_width - x], shift(x, y)),
        )
        for view, to_page in views:
            matrix = self._features.fit(Features.of(view))
            yield None if matrix is None else to_page @ matrix

    def _laid(self, grey: Raster, matrix: Raster) -> Raster:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return ink_of(cv2.warpPerspective(grey, matrix, size_of(self._grey), flags=flags, borderValue=(0,)))

    def _tried(self, grey: Raster, matrix: Raster) -> _Fit:
        ink = self._laid(grey, matrix)
        return _Fit(matrix, ink, self._landmarks.sight(ink))

    def _refined(self, grey: Raster, matrix: Raster) -> _Fit | None:
        """Each round brings more landmarks within reach, until they lie where the fit puts them."""
        fit = self._tried(grey, matrix)
        for _ in range(3):
            seen = fit.sightings
            points, offsets = seen.points[seen.found], seen.offsets[seen.found]
            if seen.count < _PROMISING * len(seen.points):
                return None
            if (step := fit_pairs(points, points + offsets, _TOLERANCE)) is None:
                return None
            if np.abs(moved(seen.points, step) - seen.points).max() < _TOLERANCE:
                break
            fit = self._tried(grey, fit.matrix @ step)
        return fit

    def _against_rivals(self, grey: Raster, fit: _Fit) -> tuple[_Fit, bool]:
        """A table also fits one row off, or upside down. Returns the best fit, and whether it is clearly so."""
        points = self._landmarks.points
        moves = (move for move in self._moves(fit.ink) if np.abs(moved(points, move) - points).max() > _SAME_PLACE)
        rivals = [self._tried(grey, fit.matrix @ move) for move in moves]
        if not rivals:
            return fit, True
        best, *others = sorted([fit, *rivals], key=lambda one: -one.sightings.count)
        # The heading may speak for one fit and the table for another, as on a version with a row inserted.
        lines = self._printing.share_of_lines(best.ink, best.sightings) + _MORE_LINES
        is_disputed = lines < 1 and any(self._printing.share_of_lines(one.ink, one.sightings) > lines for one in others)
        return best, all(map(best.beats, others)) and not is_disputed

    def _moves(self, ink: Raster) -> list[Raster]:
        """The shifts, with or without a half turn, that best lay the reference's print on `ink`. The best is first."""
        printed, page = _coarse(self._printing.ink), _coarse(ink)
        height, width = printed.shape
        x, y = width // 3, height // 3
        peaks = []
        for turn, turned in ((np.eye(3), page), (_half_turn(ink), _TURNED * page[::-1, ::-1])):
            scores = cv2.matchTemplate(np.pad(turned, ((y, y), (x, x))), printed - printed.mean(), cv2.TM_CCORR)
            rows, columns = np.nonzero((scores == cv2.dilate(scores, np.ones((5, 5), np.uint8))) & (scores > 0))
            for k in np.argsort(-scores[rows, columns])[: _RIVALS + 1]:
                move = shift(_COARSE * (columns[k] - x), _COARSE * (rows[k] - y))
                peaks.append((scores[rows[k], columns[k]], turn @ move))
        peaks.sort(key=lambda peak: -peak[0])
        return [move for score, move in peaks[: _RIVALS + 1] if score > _AS_GOOD * peaks[0][0]]


def _moves_to_a_copy(ink: Raster, covered: Raster) -> Iterator[Raster]:
    """The shifts, without and with a half turn, that best lay the covered ink on the rest."""
    own, rest = _coarse(ink * covered), _coarse(ink * ~covered)
    x, y, width, height = cv2.boundingRect((own > 0).astype(np.uint8))
    patch, pad = own[y : y + height, x : x + width], max(width, height) // 2  # the copy may be partly off the page
    for turn, turned in ((np.eye(3), rest), (_half_turn(ink), rest[::-1, ::-1])):
        column, row = cv2.minMaxLoc(cv2.matchTemplate(np.pad(turned, pad), patch, cv2.TM_CCOEFF))[3]
        yield turn @ shift(_COARSE * (column - pad - x), _COARSE * (row - pad - y))


def _half_turn(picture: Raster) -> Raster:
    return shift(picture.shape[1] - 1, picture.shape[0] - 1) @ np.diag([-1, -1, 1])


def _coarse(ink: Raster) -> Raster:
    """Blurred, so that a thin line correlates as well when it falls between two pixels."""
    blurred = cv2.GaussianBlur(ink, (0, 0), 0.7 * _COARSE)
    return cv2.resize(blurred, None, fx=1 / _COARSE, fy=1 / _COARSE, interpolation=cv2.INTER_AREA).astype(np.float32)
