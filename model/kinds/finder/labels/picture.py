"""Pictures with the things that are labelled in them, in one form whatever the format was."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from capsnet.model.arrays import Floats, Integers
from capsnet.model.data.samples import Split


@dataclass(frozen=True)
class Picture:
    """Places are in the upright picture's pixels. It holds N things, and M regions that count neither way."""

    path: Path
    size: tuple[int, int]  # width and height, after the turn that its EXIF asks for
    split: Split | None  # None where the data does not say
    classes: Integers  # [N]
    boxes: Floats  # [N, 4] left, top, right, bottom, clipped to the picture. NaN for a bare point or arrow
    centres: Floats  # [N, 2] of the box, or else of the arrow, or else the point
    arrows: Floats  # [N, 2] head minus tail. NaN for a thing with no direction
    outlines: Floats  # [N, 4, 2] the least rectangle around a turned box or a polygon, or else the box's corners
    ignored: Floats  # [M, 4] as boxes: COCO's crowds and VOC's difficult things
    ignored_classes: Integers | None = None  # [M] the class that each is about. -1 and None mean every class
    checked: bool = True  # False if a label is a model's answer that nobody confirmed, and so no truth to measure by

    @property
    def angles(self) -> Floats:
        """[N] degrees clockwise from straight up. NaN for a thing with no direction."""
        return np.asarray(np.degrees(np.arctan2(*(self.arrows * (1, -1)).T)))


@dataclass(frozen=True)
class Labelled:
    classes: tuple[str, ...]
    pictures: list[Picture]
    left_out: Counter[str] = field(default_factory=Counter)  # by cause, in words that follow the count
