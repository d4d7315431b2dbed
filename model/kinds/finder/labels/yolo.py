"""YOLO's text files of boxes, oriented boxes, polygons or keypoints, with or without a `.yaml`."""

import logging
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from capsnet.model.data.samples import Split, split_named
from capsnet.model.data.text import listed
from capsnet.model.errors import CapsnetError, require_train_extra
from capsnet.model.images.files import visible_files
from capsnet.model.kinds.finder.labels.source import (
    Entry,
    Source,
    Thing,
    blaming,
    class_name,
    corners,
    is_picture,
    numbers,
    polygon,
)

log = logging.getLogger(__name__)

FIRST_LINE = rb"\A\W*\d+(\.0*)?([ \t]+-?[\d.,]+([eE]-?\d+)?){4}"
_NAMES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")  # labelImg and Label Studio, CVAT, Roboflow


def read_described(source: Source, files: list[Path]) -> list[Entry]:
    """Of the `.yaml`, only the paths, the names and the keypoints are read. So its `download` is never run."""
    require_train_extra("reading YOLO's .yaml", "yaml")
    import yaml

    if len(files) > 1:
        raise CapsnetError(f"{source.path} holds several data sets, {listed(files)}: give one of those files")
    file = files[0]
    try:  # This loader builds only text, lists and mappings, so the classes `no` and `007` keep their names.
        keys = yaml.load(source.text(file), yaml.BaseLoader) or {}
    except yaml.YAMLError as error:
        raise CapsnetError(f"{file} is not valid YAML: {error}") from None
    with blaming(file):
        keys = {key: value for key, value in keys.items() if value not in ("", "null", "~", "None")}
        given = keys.get("names", [])
        given = source.lines(file.parent / given) if isinstance(given, str) else given
        numbered = given.items() if isinstance(given, dict) else enumerate(given)
        names = {int(k): class_name(name) for k, name in numbered}
        source.classes += [names[k] for k in sorted(names)]
        entries = [_entry(source, picture, split, names, keys) for picture, split in _pictures(source, file, keys)]
    # By YOLO's rule an empty picture needs no file. Empty files, or too few files, show that this set is not done.
    bare = [entry for entry in entries if entry.things is None]
    if bare and 2 * len(bare) < len(entries) and not any(entry.things == [] for entry in entries):
        paths = listed(entry.path for entry in bare)
        log.warning("%d pictures have no label file, which in YOLO means that they are empty: %s", len(bare), paths)
        entries = [replace(entry, things=entry.things or []) for entry in entries]
    return [*entries, *_orphans(entries)]


def read_bare(source: Source, _: list[Path]) -> list[Entry]:
    """The classes are named by the list nearest to each picture, or else by their numbers."""
    lists = {file: dict(enumerate(source.lines(file))) for file in source.files if file.name in _NAMES}
    source.classes += [class_name(name) for names in lists.values() for name in names.values() if name]
    entries = []
    for picture in filter(is_picture, source.files):
        above = [file for file in lists if file.parent in picture.parents]
        above = above or [file for file in lists if file.parent.parent in picture.parents] or list(lists)
        names = lists[max(above, key=lambda file: len(file.parts))] if lists else {}
        entries.append(_entry(source, picture, None, names, {}))
    return [*entries, *_orphans(entries)]


def _orphans(entries: list[Entry]) -> Iterator[Entry]:
    """The label files among those that were read whose pictures are missing."""
    for labels, pictures in {Path(e.where).parent: e.path.parent for e in entries if e.fractions}.items():
        stems = {file.stem for file in pictures.glob("*") if is_picture(file)} | {e.path.stem for e in entries}
        for file in sorted(labels.glob("[!.]*.txt")):
            if file.stem not in stems and re.match(FIRST_LINE, file.read_bytes()):
                yield Entry(str(file), pictures / f"{file.stem}.*", None, [])


def _pictures(source: Source, file: Path, keys: dict[str, Any]) -> Iterator[tuple[Path, Split | None]]:
    splits = {key: split for key in keys if (split := split_named(key))}
    if not splits:
        yield from ((picture, None) for picture in source.files if is_picture(picture))
    for key, split in splits.items():
        for given in keys[key] if isinstance(keys[key], list) else [keys[key]]:
            if not (place := _place(file, keys.get("path", ""), given)):
                missing = f"{file}: `{key}: {given}` is not there"
                if split == "train":
                    raise CapsnetError(f"{missing}. Nothing is downloaded: put the pictures there, or correct the path")
                log.warning("%s, so it is passed over", missing)  # Roboflow names all three splits, even empty ones
            elif place.is_dir():
                yield from ((picture, split) for picture in visible_files(place) if is_picture(picture))
            else:
                yield from ((source.picture(line, place, split), split) for line in source.lines(place) if line)


def _place(file: Path, root: str, given: str) -> Path | None:
    """Where `path` leads, if anywhere. Otherwise the longest ending of the path that is found near the `.yaml`."""
    folder, path = file.parent, PureWindowsPath(root, given)
    parts = [part for part in path.parts if part not in (path.anchor, "..")]  # Roboflow writes ../train for ./train
    stated, endings = folder / path.as_posix(), [folder.joinpath(*parts[start:]) for start in range(len(parts))]
    places = [endings[0] if parts else folder, stated, *endings]
    if root:  # Ultralytics also looks from the working directory, and in a folder `datasets`
        places = [stated, *endings, *(base / path.as_posix() for base in (folder / "..", Path(), Path("datasets")))]
        places.append(folder / given)
    return next((place for place in places if place.exists()), None)


def _label_file(picture: Path) -> Path | None:
    """With `labels` in the place of a folder above the picture, the nearest first, or else beside it."""
    parts = Path(os.path.abspath(picture)).with_suffix(".txt").parts  # noqa: PTH100 (pictures may be links)
    folders = [k for k in range(len(parts) - 1) if parts[k].lower() in ("images", "jpegimages", "imgs", "img")]
    places = [Path(*parts[:k], name, *parts[k + 1 :]) for k in folders[::-1] for name in ("labels", "Labels")]
    places += [Path(*parts), Path(*parts[:-1], "labels", parts[-1])]
    return next((place for place in places if place.is_file()), None)


def _entry(source: Source, picture: Path, split: Split | None, names: dict[int, str], keys: Any) -> Entry:
    if not (file := _label_file(picture)):
        return Entry(str(picture), picture, split, None)
    things = []
    for number, line in enumerate(source.lines(file), 1):
        if line:
            with blaming(f"{file}, line {number}"):
                things.append(_thing(numbers(line.split()), names, keys))
    return Entry(str(file), picture, split, things, fractions=True)


def _thing(line: list[float], names: dict[int, str], keys: dict[str, Any]) -> Thing:
    index, values = int(line[0]), line[1:]
    if index != line[0] or index < 0 or (names and index not in names):
        raise ValueError(f"there is no class {line[0]:g}" + (f": the last is {max(names)}" if names else ""))
    thing = Thing(class_name(names[index] if names else index))
    count, step = map(int, keys.get("kpt_shape", (0, 2)))
    if count and len(values) == 4 + count * step:
        titles = keys.get("kpt_names", {})
        titles = titles.get(str(index), titles.get(thing.label)) if isinstance(titles, dict) else titles
        for k, title in zip(range(4, len(values), step), titles or range(count), strict=True):
            x, y, *visible = values[k : k + step]
            thing.keypoints[str(title)] = (x, y) if (visible[0] > 0 if visible else x > 0 or y > 0) else None
        values = values[:4]
    if len(values) != 4 and (count or len(values) < 6 or len(values) % 2):
        wanted = f"{count} keypoints of {step}" if count else "keypoints need `kpt_shape` in a .yaml"
        raise ValueError(
            f"{len(values)} numbers follow the class, where a box has 4, a polygon has pairs, and {wanted}"
        )
    if not all(-1 < value < 2 for value in values):
        raise ValueError("places must be fractions of the picture's size, and keypoints need `kpt_shape` in a .yaml")
    x, y, width, height = values[:4]
    thing.outline = (
        polygon(values) if values[4:] else corners(x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    )
    return thing
