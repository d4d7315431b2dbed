"""The output of `capsnet find`."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from capsnet.app.commands.output.table import start_table
from capsnet.app.commands.pages import Place
from capsnet.model.arrays import Bounds
from capsnet.model.data.text import printable, spreadsheet_text
from capsnet.model.errors import CapsnetError
from capsnet.model.images.decode import decode
from capsnet.model.images.pages import Page
from capsnet.model.kinds.finder.drawing import Mark, drawn
from capsnet.model.kinds.finder.labels import Picture, write_coco
from capsnet.model.kinds.finder.labels.placing import upright_size
from capsnet.model.kinds.finder.results import Finding, Thing
from capsnet.model.options import MAX_PIXELS
from capsnet.model.results import Failure
from capsnet.model.system.outputs import write_output

Rows = Iterator[tuple[Place, Finding | Failure]]

_COLUMNS = ["path", "label", "status", "probability", "x", "y", "left", "top", "right", "bottom"]
_OF_A_DIRECTION = ["tail_x", "tail_y", "head_x", "head_y", "angle", "length"]
_DRAWN_SIDE = 4000
_COLOURS = "#1c7ed6", "#e03131", "#2b8a3e", "#9c36b5", "#e8590c", "#0c8599", "#d6336c", "#5c940d", "#3b5bdb", "#8a5a00"


def print_lines(rows: Rows) -> None:
    for place, result in rows:
        if isinstance(result, Failure):
            answer = f"error: {result.detail}"
        else:
            kinds = [f"{count} x {label}" for label, count in result.counts.items() if count]
            doubt = f", of which {doubted} uncertain" if (doubted := int(result.uncertain.sum())) else ""
            answer = f"{result.count} found{doubt}" + (f": {', '.join(kinds)}" if kinds else "")
        print(printable(f"{place}: {answer}"))


def print_things(rows: Rows, directed: bool, box: Bounds | None) -> None:
    """An empty picture's row has a status too, so that it is not taken for a person's word that nothing is there."""
    print_row = start_table(header := _COLUMNS + _OF_A_DIRECTION * directed, box)
    for place, result in rows:
        things = [] if isinstance(result, Failure) else [_cells(thing) for thing in result.objects]
        for cells in things or [["", result.status, *[""] * (len(header) - 3)]]:
            print_row([spreadsheet_text(str(place)), *cells])


def _cells(thing: Thing) -> list[str]:
    numbers = [round(thing.probability, 3), thing.x, thing.y, *thing.box]
    if thing.attributes:
        ends = np.outer([-0.5, 0.5], thing.arrow) + np.array([thing.x, thing.y])
        numbers += [*ends.round(1).ravel().tolist(), round(thing.attributes["angle"], 1), thing.attributes["length"]]
    return [spreadsheet_text(thing.label), thing.status, *map(str, numbers)]


def print_counts(rows: Rows, labels: Sequence[str]) -> None:
    fixed = ["path", "status", "count", "uncertain", "error"]
    print_row = start_table(
        map(spreadsheet_text, fixed + [f"class {label}" if label in fixed else label for label in labels])
    )
    for place, result in rows:
        cells: list[object]
        if isinstance(result, Failure):
            cells = ["", "", spreadsheet_text(result.detail), *[""] * len(labels)]
        else:
            cells = [result.count, int(result.uncertain.sum()), "", *result.counts.values()]
        print_row([spreadsheet_text(str(place)), result.status, *cells])


def drawing_files(places: Sequence[Place], paths: Sequence[Path], folder: Path) -> dict[Place, Path]:
    """They lie in `folder` as the pictures do in theirs. Namesakes, such as a.jpg and a.png, keep their suffixes."""
    for path in paths:
        if path.is_dir() and Path(os.path.realpath(folder)).is_relative_to(os.path.realpath(path)):
            raise CapsnetError(
                f"drawings in {folder} would be taken for pictures of {path}: choose a folder outside it"
            )
    files = {place: Path(os.path.abspath(place.path)) for place in places}  # noqa: PTH100 (a link keeps its own name)
    root = os.path.commonpath([file.parent for file in files.values()])
    stems = Counter(str(file.with_suffix("")).casefold() for file in set(files.values()))
    for place, file in files.items():
        name = file.stem if stems[str(file.with_suffix("")).casefold()] == 1 else file.name
        files[place] = folder / file.parent.relative_to(root) / f"{name}{f'.page{place.page}' * (place.page > 1)}.jpg"
    return files


def drawing(rows: Rows, pages: Sequence[Page], files: dict[Place, Path]) -> Rows:
    """Passes each row on, once its picture is written. A doubted thing has a question mark."""
    for (place, result), page in zip(rows, pages, strict=True):
        if isinstance(result, Finding):
            marks, is_one_class = [], len(result.counts) == 1
            for thing, j in zip(result.objects[::-1], result.label_indices[::-1], strict=True):
                text = ("" if is_one_class else printable(thing.label)) + "?" * bool(thing.reason)
                marks.append(Mark.of(thing, _COLOURS[j % len(_COLOURS)], text))
            write_output(files[place], drawn(decode(page.open(MAX_PIXELS, _DRAWN_SIDE)), marks, _DRAWN_SIDE))
        yield place, result


def writing_coco(rows: Rows, labels: Sequence[str], file: Path) -> Rows:
    """Passes each row on, and writes the file after the last."""
    pictures = []
    for place, result in rows:
        if isinstance(result, Finding):
            arrows = np.array([thing.arrow for thing in result.objects], np.float32).reshape(-1, 2)
            outlines, ignored = result.boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]], np.empty((0, 4), np.float32)
            things = result.label_indices, result.boxes, result.centres, arrows, outlines, ignored
            pictures.append(Picture(place.path, upright_size(place.path)[0], None, *things, checked=False))
        yield place, result
    write_coco(file, pictures, labels)
