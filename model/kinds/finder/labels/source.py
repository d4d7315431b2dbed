"""What every format's reader works with: a source's files, and labels as a file gives them."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import unquote

import numpy as np

from capsnet.model.arrays import Floats
from capsnet.model.data.samples import Split, clean_label, split_named
from capsnet.model.data.table import locate
from capsnet.model.data.text import printable
from capsnet.model.errors import CapsnetError
from capsnet.model.images.files import is_named_as_image, visible_files

Point = tuple[float, float]
_LABEL_FOLDERS = ("annotations", "annotation", "labels")  # whose pictures lie beside them, not in them


@dataclass
class Thing:
    label: str
    outline: Floats | None = None  # [K, 2] a box's corners, or a polygon
    keypoints: dict[str, Point | None] = field(default_factory=dict)  # in their order. None is not labelled
    ignored: bool = False  # a region that counts neither way


@dataclass
class Entry:
    """A picture as a label file lists it. It may be missing, and nothing has been checked against it."""

    where: str  # the label file, for messages
    path: Path
    split: Split | None
    things: list[Thing] | None  # None if it is not labelled
    size: Sequence[float] = (0, 0)  # that the label file states, if it does
    fractions: bool = False  # places are in fractions of the width and the height
    checked: bool = True


class Source:
    """A label file, or a folder that holds some."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        if not path.exists():
            raise CapsnetError(f"no data at {str(path)!r}: give a folder, or a .yaml, .json or .csv file of labels")
        self.path, self.encoding = path, encoding
        self.classes: list[str] = []  # in the order that the files declare them
        folder = path if path.is_dir() else path.parent
        is_apart = folder.resolve().name.lower() in _LABEL_FOLDERS and not any(map(is_picture, visible_files(folder)))
        self.root = folder.resolve().parent if is_apart else folder

    @cached_property
    def files(self) -> list[Path]:
        return visible_files(self.root)

    def labels(self, *suffixes: str) -> list[Path]:
        files = self.files if self.path == self.root else visible_files(self.path) or [self.path]
        return [file for file in files if file.suffix.lower() in suffixes]

    def text(self, file: Path) -> str:
        try:
            return file.read_text(self.encoding or "UTF-8").removeprefix("\N{BYTE ORDER MARK}")
        except LookupError:
            raise CapsnetError(f"--encoding {self.encoding!r} is unknown: name one such as windows-1252") from None
        except OSError as error:
            raise CapsnetError(f"cannot read {file}: {error.strerror}") from None
        except UnicodeError:
            raise CapsnetError(
                f"{file} is not {self.encoding or 'UTF-8'} text: save it as UTF-8, or name its encoding with --encoding"
            ) from None

    def lines(self, file: Path) -> list[str]:
        return [line.strip() for line in self.text(file).rstrip().splitlines()]

    def split_of(self, file: Path, among: Sequence[Path] = ()) -> Split | None:
        """By the folders above it, or by a word of its name where it is one `among` several label files."""
        folders = Path(os.path.relpath(file.parent, self.root)).parts
        return split_in(*folders, *(words_of(file) if len(among) > 1 else ()))

    def picture(self, name: str, label_file: Path, split: Split | None = None) -> Path:
        """The picture that a label file names, perhaps by a path of another machine. Or else where it should be."""
        found = locate(name, label_file, split or "train")
        return found if os.path.isfile(found) else self.nearest(name, label_file, split) or found  # noqa: PTH113

    def nearest(self, name: str, label_file: Path, split: Split | None = None) -> Path | None:
        """Of the source's pictures with this file name, the one whose folders agree best with it and its labels."""
        given = PureWindowsPath(name)
        original = re.sub(r"^[0-9a-f]{8}(-|__)", "", unquote(given.name))  # before Label Studio renamed it
        keys = (clean_label(key).casefold() for key in (given.name, given.stem, unquote(given.name), original))
        pictures = next((self._by_name[key] for key in keys if key in self._by_name), [])
        # A picture that is missing from a folder of pictures is not its namesake in another folder.
        if (home := label_file.parent / given.parent.as_posix()) != self.root and home in self.picture_folders:
            pictures = [picture for picture in pictures if picture.parent == home]
        if len(pictures) < 2:
            return pictures[0] if pictures else None

        def agreement(picture: Path) -> tuple[int, ...]:
            ending = sum(picture.parts[-k - 1 : -1] == given.parts[-k - 1 : -1] for k in range(1, len(given.parts)))
            shared = set(picture.absolute().parent.parts) & set(label_file.absolute().parent.parts)
            is_named = picture.parent.name in label_file.stem  # as CVAT's instances_NAME.json and images/NAME/
            return ending, picture.parent == home, self.split_of(picture) == split, len(shared), is_named

        best, second = sorted(pictures, key=agreement, reverse=True)[:2]
        if agreement(best) == agreement(second):
            raise CapsnetError(f"{label_file} could mean {best} or {second}: move one of them away")
        return best

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for picture in filter(is_picture, self.files):
            for name in (picture.name, picture.stem):
                index[clean_label(name).casefold()].append(picture)
        return index

    @cached_property
    def picture_folders(self) -> set[Path]:
        return {file.parent for file in self.files if is_picture(file)}

    def picture_of(self, label_file: Path, name: str) -> Path:
        """For a file that labels one picture. The `name` in it is stale once the two have been renamed."""
        split, name = self.split_of(label_file), name or label_file.stem
        own = label_file.stem + PureWindowsPath(name).suffix
        return self.nearest(own, label_file, split) or self.picture(name, label_file, split)


def is_picture(file: Path) -> bool:
    return bool(file.suffix) and is_named_as_image(file)


def words_of(file: Path) -> list[str]:
    return re.findall(r"[A-Za-z]+", file.stem)


def split_in(*names: str) -> Split | None:
    """The last that is named, also as COCO's `val2017` or CVAT's `obj_train_data`."""
    return next(filter(None, (split_named(re.sub(r"^obj_|20\d\d$", "", name)) for name in names[::-1])), None)


@contextmanager
def blaming(where: object) -> Iterator[None]:
    """Whatever a label lacks, or has in the wrong form, becomes an error that says where it stands."""
    try:
        yield
    except KeyError as error:
        raise CapsnetError(f"{where} has no {error}") from None
    except (ValueError, TypeError, AttributeError, IndexError) as error:
        raise CapsnetError(printable(f"{where}: {error}")) from None


def numbers(values: Sequence[Any], count: int | None = None) -> list[float]:
    """Some tools write numbers as text, with the decimal comma of their machine."""
    try:
        found = [float(str(value).replace(",", ".")) for value in values]
    except (ValueError, TypeError):
        found = [np.nan]
    if not all(abs(number) < 1e9 for number in found) or count not in (None, len(found)):
        raise ValueError(f"{values!r:.100} should be {count or 'only'} numbers")
    return found


def corners(left: float, top: float, right: float, bottom: float, degrees: float = 0) -> Floats:
    """Of a box that is turned clockwise about its centre."""
    if right < left or bottom < top:
        raise ValueError(f"the box from {left:g},{top:g} to {right:g},{bottom:g} has a negative width or height")
    points = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
    cos, sin, centre = np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), points.mean(axis=0)
    return np.asarray((points - centre) @ [[cos, sin], [-sin, cos]] + centre, np.float32)


def polygon(values: Sequence[Any]) -> Floats:
    """From x, y, x, y and so on."""
    return np.array(numbers(values, len(values) + len(values) % 2), np.float32).reshape(-1, 2)


def class_name(value: object) -> str:
    if value is None or not (name := clean_label(str(value))):
        raise ValueError("the class has no name")
    if printable(name) != name:
        raise ValueError(f"the class {name!r} holds a control character or line break: remove it")
    return name
