"""LabelMe: a `.json` for each picture, with areas, lines from tail to head, and points."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from capsnet.model.data.samples import ONLY_CLASS, in_natural_order
from capsnet.model.errors import CapsnetError
from capsnet.model.kinds.finder.labels.coco import read_json
from capsnet.model.kinds.finder.labels.source import (
    Entry,
    Source,
    Thing,
    blaming,
    class_name,
    corners,
    numbers,
    polygon,
)

_SLACK = 0.1  # of a box's size, by which a keypoint may lie outside it


@dataclass
class _Shape:
    thing: Thing  # a line or a point has keypoints and no outline
    group: object
    is_polygon: bool
    holders: list[Thing] = field(default_factory=list)  # the areas that a line or a point may belong to

    @property
    def kind(self) -> tuple[str, int]:
        return self.thing.label, len(self.thing.keypoints)


def read(source: Source, _: list[Path]) -> Iterator[Entry]:
    """Lines or points of one label are keypoints if most of them lie in areas, and otherwise things of their own."""
    files = {}
    for file in source.labels(".json"):
        if "shapes" in (content := read_json(source, file)):
            with blaming(file):
                path = source.picture_of(file, content.get("imagePath") or "")
                size = numbers([content.get("imageWidth") or 0, content.get("imageHeight") or 0])
                files[file] = path, size, _shapes(content["shapes"], file)
    votes = Counter[tuple[str, int]]()
    for shape in (shape for *_, shapes in files.values() for shape in shapes):
        votes[shape.kind] += 1 if shape.holders else -1
    parts = {kind for kind, count in votes.items() if count >= 0}
    names = in_natural_order(label for label, points in parts if points == 1)
    for file, (path, size, shapes) in files.items():
        things = [shape.thing for shape in shapes if shape.kind not in parts]
        for thing in things:
            thing.keypoints = thing.keypoints or dict.fromkeys(names)
        _attach([shape for shape in shapes if shape.kind in parts], things)
        yield Entry(str(file), path, source.split_of(file), things, size)


def _shapes(given: list[dict[str, Any]], file: Path) -> list[_Shape]:
    shapes = []
    for number, drawn in enumerate(given, 1):
        with blaming(f"{file}, shape {number}"):
            shapes.append(_Shape(_thing(drawn), drawn.get("group_id"), drawn.get("shape_type") in (None, "polygon")))
    shapes = _joined(shapes, file)
    areas = [(shape, shape.thing.outline) for shape in shapes if shape.thing.outline is not None]
    low, high = (np.reshape([end(outline, axis=0) for _, outline in areas], (-1, 2)) for end in (np.min, np.max))
    for shape in shapes:
        if shape.thing.outline is None:
            points = np.reshape(np.array(list(shape.thing.keypoints.values())), (-1, 1, 2))
            inside = (np.abs(points - (low + high) / 2) <= (0.5 + _SLACK) * (high - low)).all(axis=(0, 2))
            grouped = [area.thing for area, _ in areas if area.group == shape.group] if shape.group is not None else []
            shape.holders = grouped if len(grouped) == 1 else [areas[k][0].thing for k in np.flatnonzero(inside)]
    return shapes


def _joined(shapes: list[_Shape], file: Path) -> list[_Shape]:
    """A group's polygons of one label are the pieces of one thing. So are its tail and head, if it has no area."""
    with_area = {shape.group for shape in shapes if shape.thing.outline is not None}
    points = {shape.thing.label.lower() for shape in shapes if shape.kind[1] == 1}
    joined: dict[object, _Shape] = {}
    ends = {"tail", "head"} if {"tail", "head"} <= points else set()  # heads alone are things, as in a crowd
    for k, shape in enumerate(shapes):
        thing, is_end = shape.thing, shape.thing.label.lower() in ends and shape.kind[1] == 1
        if is_end and not with_area and shape.group is None:
            raise CapsnetError(f"{file}, shape {k + 1}: give each tail and its head one group id, or draw a line")
        is_piece = shape.group is not None and (shape.is_polygon or (is_end and shape.group not in with_area))
        thing.label = ONLY_CLASS if is_piece and is_end else thing.label
        if (first := joined.setdefault((shape.group, thing.label) if is_piece else k, shape).thing) is not thing:
            first.keypoints |= thing.keypoints
            if first.outline is not None and thing.outline is not None:
                first.outline = np.concatenate([first.outline, thing.outline])
    return list(joined.values())


def _attach(shapes: list[_Shape], things: list[Thing]) -> None:
    """Each goes to the one area that could hold it and has none like it yet. Where that is in doubt, it is dropped."""
    for shape in sorted(shapes, key=lambda shape: len(shape.holders)):
        free = [thing for thing in shape.holders if not any(map(thing.keypoints.get, shape.thing.keypoints))]
        if len(free) == 1:
            free[0].keypoints |= shape.thing.keypoints
        elif not free and len(shape.thing.keypoints) == 2:  # a line is a whole thing, with or without a box
            things.append(shape.thing)


def _thing(shape: dict[str, Any]) -> Thing:
    label, kind = class_name(shape["label"]), shape.get("shape_type") or "polygon"
    points = polygon([value for point in shape["points"] for value in numbers(point, 2)])
    first, last = (tuple(point) for point in points[[0, -1]].tolist())
    if kind == "point":
        return Thing(label, keypoints={label: first})
    if kind in ("line", "linestrip"):
        return Thing(label, keypoints={"tail": first, "head": last})
    if kind == "circle":
        (x, y), radius = first, math.dist(first, last)
        return Thing(label, corners(x - radius, y - radius, x + radius, y + radius))
    if len(points) == 2:  # a rectangle or a mask's box, from any corner to the opposite one
        points = corners(*points.min(axis=0), *points.max(axis=0))
    return Thing(label, points, ignored=label == "__ignore__")
