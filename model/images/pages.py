"""The pages of a document. Each can be opened alone, in any order and in any process."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from capsnet.model.images import pdf
from capsnet.model.images.decode import ImageSource, Opened, open_image, read_file, reading
from capsnet.model.images.formats import READERS, SIGNATURE_BYTES, format_of
from capsnet.model.images.tiff import MappedFile, Tiff


@dataclass(frozen=True)
class Page:
    number: int  # from 1
    open: Callable[[int, int], Opened]  # given the most pixels and the side to keep, as `open_image` is


def pages_of(source: ImageSource) -> list[Page]:
    """Those of a PDF or a TIFF. Any other file, a Pillow image or an array is one page."""
    if isinstance(source, np.ndarray | Image.Image):
        return [Page(1, partial(open_image, source))]
    is_on_disk = isinstance(source, str | os.PathLike) and os.path.isfile(source)  # noqa: PTH113 (`Path` may raise)
    file = source if isinstance(source, bytes) else Path(source) if is_on_disk else read_file(source)
    kind = format_of(file if isinstance(file, bytes) else read_file(file, SIGNATURE_BYTES))
    if kind == "PDF":
        openers = [partial(pdf.open_page, file, index) for index in range(pdf.count_pages(file))]
    elif kind == "TIFF":
        with reading():
            openers = [partial(_open_tiff_page, file, page) for page in _tiff(file).pages()]
    else:
        if kind not in READERS:
            open_image(file)  # which says what the file is
        openers = [partial(open_image, file)]
    return [Page(number, opener) for number, opener in enumerate(openers, 1)]


def _tiff(file: Path | bytes) -> Tiff:
    return Tiff(file if isinstance(file, bytes) else MappedFile.of(file))


def _open_tiff_page(file: Path | bytes, page: int, max_pixels: int, kept_side: int) -> Opened:
    with reading():
        return open_image(_tiff(file).alone(page), max_pixels, kept_side)
