"""Tell the user what a run takes the data to be."""

import logging
import os

import numpy as np

from capsnet.model.checkpoint.folder import SPLITS
from capsnet.model.data.dataset import BLANK, NO_CLASS, Catalogue
from capsnet.model.data.seen import splits_csv
from capsnet.model.data.text import listed, printable

log = logging.getLogger(__name__)


def announce(data: Catalogue) -> None:
    counts = [data.count(split) for split in data.splits.values()]
    rows = [(*data.splits, "class"), *zip(*counts, map(printable, data.labels), strict=True)]
    if any(classless := [np.sum(data.targets[split] == NO_CLASS) for split in data.splits.values()]):
        rows.append((*classless, "(images of no class)"))
    rows.append((*map(len, data.splits.values()), f"in all {len(data.labels)} classes"))
    log.info("\n".join("{:>7} {:>10} {:>7}  {}".format(*row) for row in rows))
    if data.several:
        log.info(
            "an image has up to %d labels, so the answer will be all the classes present", data.all_targets.shape[1]
        )
    if all(data.samples[row].split == "train" for row in data.validation):
        log.info("the validation images are held out of the training images")
    originals = _originals(data)
    if copies := [_name(data, row) for rows in data.uncounted.values() for row in rows if row in originals]:
        log.warning("the column copy_of in %s will give the original of each copy: %s", SPLITS, listed(copies))
    labels = [set(sample.labels) for sample in data.samples]
    if disputed := [_name(data, row) for row, first in originals.items() if labels[row] != labels[first]]:
        log.warning("%d images are copies of training images of another class: %s", len(disputed), listed(disputed))


def splits_table(data: Catalogue) -> bytes:
    """Every image with its split. The table is itself a source for the commands that take data."""
    originals = _originals(data)
    measures = list(dict.fromkeys(name for sample in data.samples for name in sample.values))
    one_each = all(len(sample.labels) == 1 for sample in data.samples)
    header, rows = ("path", *(["label"] if one_each else data.labels), *measures, "split", "copy_of"), []
    for split, members in (*data.splits.items(), *data.uncounted.items()):
        for row in members:
            original = _name(data, originals[row]) if row in originals else ""
            own = data.samples[row].labels
            cells = own if one_each else ["1" if label in own else "0" for label in data.labels]
            values = ("" if (value := data.samples[row].values.get(name)) is None else repr(value) for name in measures)
            rows.append((data.samples[row], (_name(data, row), *cells, *values, split, original)))
    return splits_csv(header, rows)


def _name(data: Catalogue, row: int) -> str:
    path = data.samples[row].path
    return os.path.realpath(path) if path else f"image {row}"


def _originals(data: Catalogue) -> dict[int, int]:
    """For each image that the network cannot tell from a training image, the first of those."""
    first = {data.digests[row]: row for row in data.train[::-1].tolist() if data.digests[row] != BLANK}
    return {row: first[digest] for row, digest in enumerate(data.digests) if first.get(digest, row) != row}
