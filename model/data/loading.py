"""Decode samples at the network's input size."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
from tqdm import tqdm

from capsnet.model.data.dataset import Dataset, catalogue
from capsnet.model.data.samples import Sample
from capsnet.model.data.text import printable
from capsnet.model.errors import CapsnetError
from capsnet.model.images.decode import decode, open_image
from capsnet.model.images.preprocess import Prepared, prepare
from capsnet.model.options import Method
from capsnet.model.system.cores import usable_cores

log = logging.getLogger(__name__)


def survey(samples: list[Sample]) -> tuple[int, int]:
    """The median longer side, and 3 channels if any image has colour, from images spread over the set."""
    sides, channels = [], 1
    for sample in samples[:: max(1, len(samples) // 100)]:
        with suppress(CapsnetError):  # `prepare_all` reports it
            picture = decode(open_image(sample.source))
            sides.append(max(picture.width, picture.height))
            channels = 3 if picture.pixels.ndim == 3 else channels
    return int(np.median(sides or [0])), channels


def prepare_all(
    samples: list[Sample], method: Method, size: int, channels: int, purpose: str = "reading"
) -> Iterator[tuple[Sample, Prepared]]:
    """In order. Unreadable images are logged and left out."""

    def attempt(sample: Sample) -> Prepared | str:
        try:
            return prepare(open_image(sample.source), method, size, channels)
        except CapsnetError as error:
            return str(error)

    skipped = 0
    with (
        ThreadPoolExecutor(usable_cores()) as pool,
        tqdm(total=len(samples), desc=purpose, disable=None) as bar,
    ):
        for start in range(0, len(samples), 256):
            chunk = samples[start : start + 256]
            # Arrays are small and need no decoding, so threads would only contend for the interpreter.
            outcomes = (pool.map if isinstance(chunk[0].source, Path) else map)(attempt, chunk)
            for sample, outcome in zip(chunk, outcomes, strict=True):
                if isinstance(outcome, str):
                    log.warning("skipped %s", printable(f"{sample.path}: {outcome}"))
                    skipped += 1
                else:
                    yield sample, outcome
                bar.update()
    if skipped:
        log.warning("left out %d of the %d images, which could not be read", skipped, len(samples))


def load(samples: list[Sample], method: Method, size: int, channels: int, kept_labels: tuple[str, ...] = ()) -> Dataset:
    images = np.empty((len(samples), channels, size, size), np.uint8)

    def stored() -> Iterator[tuple[Sample, Prepared]]:
        for row, (sample, prepared) in enumerate(prepare_all(samples, method, size, channels)):
            images[row] = prepared.pixels
            yield sample, prepared

    found = catalogue(stored(), kept_labels)
    images, parts = images[: len(found.samples)], None
    if any(sample.parts for sample in found.samples):
        parts = np.zeros((*found.all_targets.shape, channels, size, size), np.uint8)
        for row, sample in enumerate(found.samples):
            for k, part in enumerate(sample.parts):
                parts[row, k] = prepare(open_image(part), method, size, channels).pixels
    return Dataset(**vars(found), images=images, parts=parts)
