"""Check each entry against its picture, and give its things their places in pixels."""

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags

from capsnet.model.data.samples import in_natural_order
from capsnet.model.data.text import listed, printable
from capsnet.model.errors import CapsnetError
from capsnet.model.images.decode import open_image, read_file, reading
from capsnet.model.images.files import is_hidden
from capsnet.model.images.headers import cut_exif
from capsnet.model.kinds.finder.labels.picture import Labelled, Picture
from capsnet.model.kinds.finder.labels.source import Entry, Thing, corners, is_picture

log = logging.getLogger(__name__)

_LeftOut = dict[str, list[object]]  # for each cause, where it was met
_NOWHERE = np.full(2, np.nan)


def placed(entries: Sequence[Entry], declared: Sequence[str], direction: str | None) -> Labelled:
    """The classes that have things come in the `declared` order, and then by name."""
    left_out: _LeftOut = defaultdict(list)
    ends, kept = _ends(entries, direction), []
    for entry in entries:
        if entry.things is None:
            left_out["pictures with no labels"].append(entry.path)
        elif not os.path.isfile(entry.path):  # noqa: PTH113 (`Path` raises if a name is too long)
            left_out["pictures that are missing"].append(entry.path)
        elif size := _size(entry, left_out):
            kept.append((entry, size, _rows(entry, size, ends, left_out)))
    known = {os.path.abspath(entry.path) for entry in entries}  # noqa: PTH100
    for folder in sorted({Path(os.path.abspath(entry.path)).parent for entry, *_ in kept}):  # noqa: PTH100
        for file in sorted(folder.iterdir()):
            if is_picture(file) and not is_hidden(file.name) and str(file) not in known:
                left_out["pictures with no labels"].append(file)
    causes = [f"{len(places)} {cause}: {listed(dict.fromkeys(places))}" for cause, places in left_out.items()]
    if not kept:
        raise CapsnetError(f"no picture has labels. {'. '.join(causes)}".strip())
    for cause in causes:
        log.warning("left out %s", cause)
    used = {thing.label for *_, rows in kept for thing, _ in rows if not thing.ignored}
    classes = tuple(name for name in dict.fromkeys([*declared, *in_natural_order(used)]) if name in used)
    pictures = [_picture(*parts, {name: j for j, name in enumerate(classes)}) for parts in kept]
    if classes and all((picture.centres <= 1).all() for picture in pictures):
        raise CapsnetError(f"{kept[0][0].where}: the places seem to be fractions of the picture: give them in pixels")
    undirected = np.concatenate([np.isnan(picture.arrows[:, 0]) for picture in pictures])
    if undirected.any() and not undirected.all():
        log.warning("%d of the %d things have no direction", undirected.sum(), len(undirected))
    return Labelled(classes, pictures, Counter({cause: len(places) for cause, places in left_out.items()}))


def _ends(entries: Sequence[Entry], direction: str | None) -> list[str]:
    """The names or indices of the tail and the head."""
    marked = [thing for entry in entries for thing in entry.things or () if thing.keypoints]
    layouts = list({tuple(thing.keypoints): thing for thing in marked if len(thing.keypoints) > 1}.values())
    ends = [end.strip() for end in ("tail,head" if direction is None else direction).split(",")]
    keys = [{_key(thing, end) for end in ends} for thing in layouts]
    if len(ends) == 2 and any(len(pair - {None}) == 2 for pair in keys):
        return ends
    names = listed(dict.fromkeys(name for thing in layouts for name in thing.keypoints))
    if direction is not None:
        has = f"has the keypoints {names}" if layouts else "has no pairs of keypoints"
        raise CapsnetError(f"--direction {direction!r} must be two keypoints, by name or index from 0. The data {has}")
    if layouts:
        log.warning("the keypoints %s are not read: to learn a direction, name two with --direction TAIL,HEAD", names)
    return ends


def _key(thing: Thing, end: str) -> str | None:
    names = list(thing.keypoints)
    named = [name for name in names if name == end] or [name for name in names if name.strip().lower() == end.lower()]
    return named[0] if named else names[int(end)] if end.isdecimal() and int(end) < len(names) else None


def upright_size(path: Path) -> tuple[tuple[int, int], bool]:
    """From its header, and whether that turns it by a quarter."""
    opened = open_image(content := read_file(path))
    with reading():
        image = opened.image
        cut_exif(image)
        # Pillow gives a TIFF's size upright, and would decode a whole PNG to look for an orientation.
        skip = image.format == "TIFF" or (image.format == "PNG" and not re.search(rb"eXIf|type exif|\.xmp", content))
        is_turned = not skip and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return opened.size[::-1] if is_turned else opened.size, is_turned


def _size(entry: Entry, left_out: _LeftOut) -> tuple[int, int] | None:
    """Of the upright picture. None if it cannot be read."""
    try:
        (width, height), is_turned = upright_size(entry.path)
    except CapsnetError as error:
        log.warning("skipped %s", printable(f"{entry.path}: {error}"))
        left_out["pictures that are unreadable"].append(entry.path)
        return None
    if all(entry.size) and not np.allclose(entry.size, (width, height), rtol=0, atol=1):
        cure = "Use the picture that was labelled, or correct the size if the places are right for this one"
        if is_turned and tuple(entry.size) == (height, width):
            cure = (
                "Its EXIF turns it, and the labelling tool may not have. If the labels fit the picture unturned, "
                "remove its EXIF orientation. If they fit it upright, swap the width and height in the labels"
            )
        raise CapsnetError(
            f"{entry.where} is for a picture of {entry.size[0]:g}x{entry.size[1]:g} pixels, "
            f"but {entry.path} is {width}x{height}. {cure}"
        )
    return width, height


def _rows(entry: Entry, size: tuple[int, int], ends: list[str], left_out: _LeftOut) -> list[tuple[Thing, Any]]:
    """Each thing that is kept, with 16 numbers: its box, centre, arrow and outline."""
    rows, scale = {}, np.array(size if entry.fractions else (1, 1))
    for thing in entry.things or ():
        points = {name: np.multiply(point, scale) for name, point in thing.keypoints.items() if point}
        tail, head = (points.get(_key(thing, end) or "", _NOWHERE) for end in ends)
        arrow = head - tail if (head != tail).any() else _NOWHERE
        if thing.outline is not None and np.ptp(thing.outline, axis=0).all():
            outline = (thing.outline * scale).astype(np.float32)
            box = np.clip([outline.min(axis=0), outline.max(axis=0)], 0, size)
            is_inside = (box[1] > box[0]).all()
            is_upright = len(outline) == 4 and all(len(set(values)) == 2 for values in outline.T.tolist())
            outline = corners(*box.flat) if is_upright else np.float32(cv2.boxPoints(cv2.minAreaRect(outline)))
            centre = box.mean(axis=0)
        elif points and not thing.ignored:
            box, outline = np.full((2, 2), np.nan), np.full((4, 2), np.nan)
            centre = (tail + head) / 2 if np.isfinite(arrow).all() else np.mean(list(points.values()), axis=0)
            is_inside = ((centre >= 0) & (centre <= size)).all()
        else:
            left_out["boxes with no size"].append(entry.where)
            continue
        row = np.concatenate([box, centre, arrow, outline], axis=None, dtype=np.float32)
        if not is_inside or (key := (thing.label, thing.ignored, row.tobytes())) in rows:
            left_out["things labelled twice" if is_inside else "things outside their picture"].append(entry.where)
        else:
            rows[key] = thing, row
    return list(rows.values())


def _picture(entry: Entry, size: tuple[int, int], rows: list[tuple[Thing, Any]], indices: dict[str, int]) -> Picture:
    classes = np.array([indices.get(thing.label, -1) for thing, _ in rows], np.int64)
    ignored = np.array([thing.ignored for thing, _ in rows], bool)
    table = np.array([row for _, row in rows], np.float32).reshape(-1, 16)
    boxes, centres, arrows, outlines = np.split(table[~ignored], [4, 6, 8], axis=1)
    things = classes[~ignored], boxes, centres, arrows, outlines.reshape(-1, 4, 2)
    return Picture(entry.path, size, entry.split, *things, table[ignored, :4], classes[ignored], entry.checked)
