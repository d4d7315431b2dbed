"""COCO's JSON, read and written: boxes, and perhaps polygons and keypoints."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from capsnet.model.errors import CapsnetError
from capsnet.model.kinds.finder.labels.picture import Picture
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


def read_json(source: Source, file: Path) -> dict[str, Any]:
    """Empty for JSON that is not an object."""
    with blaming(f"{file} is not valid JSON"):
        return content if isinstance(content := json.loads(source.text(file)), dict) else {}


def read(source: Source, found: list[Path]) -> Iterator[Entry]:
    """A listed picture with no annotation is empty."""
    contents = {file: read_json(source, file) for file in source.labels(".json")}
    files = [file for file, content in contents.items() if "images" in content and "categories" in content]
    if not files:
        raise CapsnetError(
            f"{found[0]} has no 'images' and 'categories': export the labels as COCO, YOLO or Pascal VOC"
        )
    for file in files:
        content, split, entries = contents[file], source.split_of(file, among=files), dict[str, Entry]()
        with blaming(f"an image or a category of {file}"):
            categories = {str(category["id"]): category for category in content["categories"]}
            source.classes += [class_name(category["name"]) for category in categories.values()]
            for image in content["images"]:
                where, path = f"{file}, image {image['id']}", source.picture(image["file_name"], file, split)
                size = numbers([image.get("width") or 0, image.get("height") or 0])
                things: list[Thing] | None = [] if "annotations" in content else None
                entry = Entry(where, path, split, things, size, checked=image.get("checked", True))
                if entries.setdefault(str(image["id"]), entry) is not entry:
                    raise CapsnetError(f"{where} has the id of an earlier image: give each its own")
            for number, annotation in enumerate(content.get("annotations", []), 1):
                with blaming(f"{file}, annotation {annotation.get('id', number)}"):
                    thing = _thing(annotation, _referred(categories, annotation, "category_id"))
                    _referred(entries, annotation, "image_id").things.append(thing)
        yield from entries.values()


def _referred(table: dict[str, Any], annotation: dict[str, Any], key: str) -> Any:
    if str(annotation[key]) not in table:
        raise ValueError(f"its {key} is {annotation[key]!r}, which the file does not list")
    return table[str(annotation[key])]


def _thing(annotation: dict[str, Any], category: dict[str, Any]) -> Thing:
    thing = Thing(
        class_name(category["name"]), ignored=bool(int(annotation.get("iscrowd") or annotation.get("ignore") or 0))
    )
    if points := annotation.get("keypoints"):
        names = category.get("keypoints") or range(len(points) // 3)
        for name, (x, y, visible) in zip(names, np.reshape(numbers(points, 3 * len(names)), (-1, 3)), strict=True):
            thing.keypoints[str(name)] = (x, y) if visible > 0 else None
    parts = annotation.get("segmentation")
    if isinstance(parts, list) and any(parts):  # a mask is a mapping, and its box stands for it
        thing.outline = np.concatenate([polygon(part) for part in (parts if isinstance(parts[0], list) else [parts])])
    attributes = annotation.get("attributes")
    (degrees,) = numbers([attributes.get("rotation") or 0 if isinstance(attributes, dict) else 0])  # CVAT's
    if annotation.get("bbox") or (thing.outline is None and not points):
        x, y, width, height = numbers(annotation["bbox"], 4)
        box = corners(x, y, x + width, y + height, degrees)
        # A polygon is kept only as a finer outline of the same box. One that was left behind by an edit is not.
        if thing.outline is None or not np.allclose(_bounds(thing.outline), _bounds(box), atol=2):
            thing.outline = box
    return thing


def _bounds(points: Any) -> Any:
    return points.min(axis=0), points.max(axis=0)


def coco_json(pictures: Iterable[Picture], classes: Sequence[str], folder: Path) -> bytes:
    """For a file in `folder`. A direction is the keypoints `tail` and `head`, and a bare point is `centre`."""
    pictures = list(pictures)
    directed = any(np.isfinite(picture.arrows).any() for picture in pictures)
    names = ["tail", "head"] if directed else ["centre"] * any(np.isnan(picture.boxes).any() for picture in pictures)
    skeleton = {"keypoints": names, "skeleton": [[1, 2]] * directed} if names else {}
    images, annotations = [], list[dict[str, Any]]()
    for number, picture in enumerate(pictures, 1):
        name, (width, height) = Path(os.path.relpath(picture.path, folder)).as_posix(), picture.size
        # A labelling tool does not keep `checked`, so its export counts as a person's word.
        images.append({"id": number, "file_name": name, "width": width, "height": height, "checked": picture.checked})
        for j, box, centre, arrow in zip(picture.classes, picture.boxes, picture.centres, picture.arrows, strict=True):
            bbox = _rounded([*centre, 0, 0] if np.isnan(box).any() else [*box[:2], *(box[2:] - box[:2])])
            annotation = {"id": len(annotations) + 1, "image_id": number, "category_id": int(j) + 1, "bbox": bbox}
            annotation |= {"area": round(bbox[2] * bbox[3], 2), "iscrowd": 0, "segmentation": []}
            if names:
                points = [centre - arrow / 2, centre + arrow / 2] if directed else [centre]
                if directed and np.isnan(arrow).any():
                    points = [centre, arrow] if np.isnan(box).any() else points
                marks = [[*_rounded(point), 2] if np.isfinite(point).all() else [0, 0, 0] for point in points]
                annotation |= {
                    "keypoints": [v for m in marks for v in m],
                    "num_keypoints": sum(m[2] > 0 for m in marks),
                }
            annotations.append(annotation)
    categories = [{"id": j, "name": name, "supercategory": "", **skeleton} for j, name in enumerate(classes, 1)]
    content = {"info": {"description": "Written by capsnet"}, "licenses": [], "categories": categories}
    return json.dumps(content | {"images": images, "annotations": annotations}).encode()


def _rounded(values: Iterable[Any]) -> list[float]:
    return [round(float(value), 2) for value in values]
