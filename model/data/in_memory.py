"""Images and targets that a program holds as arrays."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from capsnet.model.arrays import Pixels
from capsnet.model.data.samples import ONLY_CLASS, Sample, Split, clean_label
from capsnet.model.errors import CapsnetError
from capsnet.model.images.decode import decode, open_image

Arrays = Sequence[Any]  # images, targets, and perhaps each image's separate pictures


def array_labels(arrays: Arrays, labels: Sequence[object] | None) -> tuple[str, ...]:
    """The names that the targets are indices of. By default, the indices themselves."""
    if labels is None:
        targets = _targets(arrays)
        labels = (
            [ONLY_CLASS] if arrays[1] is None else range(targets.shape[1] if targets.ndim == 2 else targets.max() + 1)
        )
    names = tuple(clean_label(str(label)) for label in labels)
    if isinstance(labels, str) or len(set(names)) < len(names) or "" in names:
        raise CapsnetError("labels must be a list of different names, none of them empty")
    return names


def array_samples(arrays: Arrays, labels: tuple[str, ...], split: Split) -> list[Sample]:
    targets = _targets(arrays)
    if targets.ndim == 2 and targets.shape[1] != len(labels):
        raise CapsnetError(f"the targets have {targets.shape[1]} columns, but there are {len(labels)} labels")
    if targets.min() < 0 or targets.max() >= len(labels):
        raise CapsnetError(f"targets must be from 0 to {len(labels) - 1}, not from {targets.min()} to {targets.max()}")
    samples = []
    for row, (image, target) in enumerate(zip(arrays[0], targets, strict=True)):
        present = np.flatnonzero(target) if targets.ndim == 2 else [target]
        pixels = _pixels(image)
        sample = Sample.of(pixels, [labels[j] for j in present], split)
        if arrays[2:]:
            parts = tuple(map(_pixels, arrays[2][row][: len(present)]))
            if [part.shape for part in parts] != [pixels.shape] * len(present):
                raise CapsnetError(f"image {row} needs {len(present)} separate pictures of its own shape")
            sample = replace(sample, parts=parts)
        samples.append(sample)
    return samples


def with_values(samples: list[Sample], values: Mapping[str, Any]) -> list[Sample]:
    for name, given in values.items():
        try:
            numbers = np.asarray(_plain(given), float)
        except (TypeError, ValueError):
            numbers = np.zeros(0)
        if numbers.shape != (len(samples),) or np.isinf(numbers).any():
            raise CapsnetError(f"the values of {name!r} must be {len(samples)} numbers, one for each image, or NaN")
        cells = [None if np.isnan(number) else number for number in numbers.tolist()]
        samples = [replace(one, values={**one.values, name: cell}) for one, cell in zip(samples, cells, strict=True)]
    return samples


def name_of(samples: list[Sample], labels: tuple[str, ...]) -> str:
    """It stands where a path would, so that a run is not taken for one on other arrays."""
    digest = hashlib.sha256(repr((labels, [(sample.labels, sample.split) for sample in samples])).encode())
    for sample in samples:
        digest.update(repr(sample.values).encode() if sample.values else b"")
        for pixels in (sample.source, *sample.parts):
            digest.update(np.asarray(pixels).tobytes())
    return f"arrays-{digest.hexdigest()[:12]}"


def _targets(arrays: Arrays) -> NDArray[np.int64]:
    if not isinstance(arrays, tuple | list) or len(arrays) not in (2, 3):
        raise CapsnetError("arrays come as (images, targets), or (images, targets, separate pictures)")
    if arrays[1] is None:
        return _targets((arrays[0], np.zeros(len(arrays[0]))))
    if len(counts := {len(array) for array in arrays}) > 1 or 0 in counts:
        raise CapsnetError(f"there must be a target for each image, but the lengths are {[*map(len, arrays)]}")
    rows = [_plain(row) for row in _plain(arrays[1])]
    if len({np.shape(row) for row in rows}) > 1:
        raise CapsnetError("the targets differ in length: for several labels, give a row with 0 or 1 for each class")
    targets = np.asarray(rows)
    is_whole = targets.dtype.kind in "biuf" and (targets == targets.round()).all()
    if not is_whole or not (targets.ndim == 1 or (targets.ndim == 2 and np.isin(targets, (0, 1)).all())):
        raise CapsnetError("targets must be a class's index for each image, or a row with 0 or 1 for each class")
    return targets.astype(np.int64)


def _plain(array: Any) -> Any:
    """NumPy cannot take a torch tensor that needs a gradient, lies on a GPU or is in bfloat16."""
    if not hasattr(array, "detach"):
        return array
    return (array.float() if "bfloat16" in str(array.dtype) else array).numpy(force=True)


def _pixels(image: Any) -> Pixels:
    """[H, W], [H, W, C] or [C, H, W], as bytes or as floats from 0 to 1."""
    if isinstance(image, Image.Image):  # its palette, colour space and transparency are dealt with as in an upload
        return decode(open_image(image)).pixels
    pixels = np.asarray(_plain(image))
    if pixels.ndim == 3 and len(pixels) in (1, 3) and pixels.shape[2] > 4:
        pixels = pixels.transpose(1, 2, 0)
    if pixels.ndim != 2 and pixels.shape[2:] not in ((1,), (3,), (4,)):
        raise CapsnetError(f"an image must be [H, W], [H, W, C] or [C, H, W], not {list(pixels.shape)}")
    if pixels.dtype != np.uint8:
        if pixels.dtype.kind not in "biuf" or not 0 <= pixels.min() <= pixels.max() <= 1:
            raise CapsnetError(
                "images must be uint8, or floats from 0 to 1, as the service gives them to a network: "
                "do not standardise them"
            )
        pixels = np.rint(255 * pixels).astype(np.uint8)
    return pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
