"""The part of an image to read."""

import re
from collections.abc import Sequence

import numpy as np

from capsnet.model.arrays import Bounds
from capsnet.model.errors import CapsnetError


def parse_box(box: str | Sequence[float | str] | None) -> Bounds | None:
    """From "left,top,right,bottom", or from four numbers. They are rounded to whole pixels."""
    if box is None:
        return None
    edges = [str(edge).strip() for edge in (box.split(",") if isinstance(box, str) else np.ravel(box))]
    if len(edges) == 4 and all(re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?", edge) for edge in edges):
        left, top, right, bottom = (round(float(edge)) for edge in edges)
        if left < right and top < bottom:
            return left, top, right, bottom
    raise CapsnetError(
        f"box must be left,top,right,bottom in pixels, with left < right and top < bottom, not {','.join(edges)!r}"
    )
