"""Batches of generated and real fields, made anew from the seed and the step."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from capsnet.model.kinds.reader.card import CHARACTERS
from capsnet.model.kinds.reader.training.generated import LabelledStrip, generate_strip
from capsnet.model.training.generated.sources import Sources
from capsnet.model.training.loader import BatchGroups

# The fields of this many batches are made together and sorted by width, so that little of a batch is padding.
_GROUP = 16
# The widest strips differ most in width, so a group's last batches hold only these shares of the batch size.
_WIDEST_BATCHES = 0.75, 0.375, 0.25
# Generating a field costs a quarter of training on it, so each is used twice, this many groups apart. Workers take
# the groups in turn, and every number of them divides this one, so the same worker makes both groups.
_REUSED_AFTER = 24
# A batch's width is a multiple of this, or of four times this if it is wide. With few distinct widths, the
# convolutions reuse their plans.
_WIDTH_STEP = 8

Batch = dict[str, NDArray[Any]]  # the arguments of `ReaderObjective`


class ReaderBatches(BatchGroups[Batch]):
    size = _GROUP

    def __init__(
        self,
        real: Sequence[LabelledStrip],
        real_share: float,
        sources: Sources,
        height: int,
        size: int,
        seed: Sequence[int],
    ) -> None:
        self._real, self._real_share, self._sources = real, real_share, sources
        self._height, self._batch_size, self._seed = height, size, seed
        self._kept: dict[int, list[LabelledStrip]] = {}

    def __getitem__(self, group: int) -> list[Batch]:
        random = np.random.default_rng([*self._seed, group, 1])
        count = _GROUP * self._batch_size
        chosen = random.integers(len(self._real), size=round(self._real_share * count))
        fields = [distorted(self._real[index], random) for index in chosen]
        half = math.ceil((count - len(fields)) / 2)
        reused = self._kept.pop(group, None) or self._generated(group, half)
        self._kept[group + _REUSED_AFTER] = fresh = self._generated(group + _REUSED_AFTER, half)
        fields = sorted([*fields, *reused, *fresh][:count], key=lambda field: field.strip.shape[1])
        last = [math.ceil(share * self._batch_size) for share in _WIDEST_BATCHES]
        first = np.linspace(0, count - sum(last), _GROUP - len(last) + 1).astype(int)
        edges = [*first, *(first[-1] + np.cumsum(last))]
        return [collate(fields[edges[k] : edges[k + 1]]) for k in random.permutation(_GROUP).argsort()]

    def _generated(self, index: int, count: int) -> list[LabelledStrip]:
        random = np.random.default_rng([*self._seed, index, 2])
        return [generate_strip(self._sources, self._height, random) for _ in range(count)]


def collate(fields: Sequence[LabelledStrip]) -> Batch:
    widest = max(field.strip.shape[1] for field in fields)
    step = _WIDTH_STEP * (1 if widest < 16 * _WIDTH_STEP else 4)
    width = step * math.ceil(widest / step)
    longest = max(1, *(len(field.text) for field in fields))
    strips = np.zeros((len(fields), 1, len(fields[0].strip), width), np.float32)
    texts, boxes = np.full((len(fields), longest), -1), np.zeros((len(fields), longest, 4), np.float32)
    for row, field in enumerate(fields):
        strips[row, 0, :, : field.strip.shape[1]] = field.strip
        texts[row, : len(field.text)] = [CHARACTERS.index(character) for character in field.text]
        if field.boxes is not None:
            boxes[row, : len(field.text)] = field.boxes
    located = np.array([field.boxes is not None for field in fields])
    text_lengths = np.array([len(field.text) for field in fields])
    return {"strips": strips / 255, "texts": texts, "text_lengths": text_lengths, "boxes": boxes, "located": located}


def distorted(field: LabelledStrip, random: Generator) -> LabelledStrip:
    """A real field as another hand might have written it: stretched, slanted, bent, bolder, fainter or blurred."""
    height, width = field.strip.shape
    stretch, zoom = np.exp(random.normal((0, -0.04), (0.15, 0.08)))
    slant, tilt = random.normal(0, (0.15, min(0.04, 2 / width)))
    columns = round(width * stretch * zoom + abs(slant) * height / 2)
    y, x = np.mgrid[:height, :columns].astype(np.float32)
    x, y = (x - columns / 2) / zoom, (y - height / 2) / zoom + random.normal(0, 0.035 * height)
    coarse = random.normal(0, 0.03 * height, (4, 2 + columns // 10, 2))
    bends = cv2.resize(coarse, (columns, height), interpolation=cv2.INTER_CUBIC)
    source = np.stack([(x + slant * y) / stretch + width / 2, y + tilt * x + height / 2], axis=2) + bends
    source[..., 1] = source[..., 1].clip(0, height - 1)  # a rule that ended inside the strip would look like a 1
    from_x, from_y = cv2.split(source.astype(np.float32))
    strip = cv2.remap(field.strip, from_x, from_y, cv2.INTER_CUBIC)
    chance = random.random()
    if chance < 0.35:
        restroked = (cv2.dilate if chance < 0.22 else cv2.erode)(strip, np.ones((2, 2), np.uint8))
        strip = cv2.addWeighted(strip, 0.5, restroked, 0.5, 0)
    elif chance < 0.55:
        strip = cv2.convertScaleAbs(cv2.GaussianBlur(strip, (0, 0), random.uniform(0.5, 0.9)), alpha=1.15)
    if random.random() < 0.5:
        pressure = random.normal(1, 0.2, (5, 2 + columns // 6)).clip(0.4)
        strip = cv2.convertScaleAbs(strip * cv2.resize(pressure, (columns, height)))
    curve = (np.arange(256) / 200) ** np.exp(random.normal(0, 0.25)) * 200 * random.uniform(0.75, 1.2)
    return LabelledStrip(cv2.LUT(strip, curve.clip(0, 255).astype(np.uint8)), field.text)
