"""Pascal VOC: an `.xml` for each picture, and perhaps the lists of `ImageSets/`."""

import math
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from capsnet.model.data.samples import Split, split_named
from capsnet.model.errors import CapsnetError
from capsnet.model.kinds.finder.labels.source import Entry, Source, Thing, blaming, class_name, corners, numbers


def read(source: Source, _: list[Path]) -> Iterator[Entry]:
    splits = _listed_splits(source)
    for file in source.labels(".xml"):
        if (root := _parse(source, file)).tag != "annotation":
            continue
        things = []
        for element in root.iterfind("object"):
            with blaming(f"{file}, line {element.get('line')}"):
                things.append(_thing(element))
        with blaming(file):
            size = numbers([root.findtext(f"size/{side}", "").strip() or 0 for side in ("width", "height")])
        path = source.picture_of(file, root.findtext("filename", "").strip())
        own = splits.get(file.stem, splits.get(path.name, [source.split_of(file)]))
        yield from (Entry(str(file), path, split, things, size) for split in own)


def _listed_splits(source: Source) -> dict[str, list[Split | None]]:
    """For each picture's name. `trainval.txt` adds nothing: a picture in no list is free to be trained on."""
    splits: dict[str, list[Split | None]] = {}
    for file in source.files:
        folders = [part.lower() for part in file.parts[-3:-1]]
        if (folders == ["imagesets", "main"] or folders[-1:] == ["imagesets"]) and (split := split_named(file.stem)):
            for line in source.lines(file):
                splits.setdefault(line.replace("\\", "/").rpartition("/")[2], []).append(split)
    return splits


def _parse(source: Source, file: Path) -> Element:
    """With each element's line, which ElementTree's own parser does not keep."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler = lambda tag, _: builder.start(tag, {"line": str(parser.CurrentLineNumber)})
    parser.EndElementHandler, parser.CharacterDataHandler = builder.end, builder.data
    try:
        parser.Parse(source.text(file) if source.encoding else file.read_bytes(), True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise CapsnetError(f"{file} is not valid XML ({error}): correct it, or name its --encoding") from None
    return builder.close()


def _thing(element: Element) -> Thing:
    def values(box: str, *names: str) -> list[float]:
        texts = {child.tag: child.text for child in element.iterfind(f"{box}/*")}
        return numbers([texts[name] for name in names])

    if element.find("robndbox/cx") is not None:  # roLabelImg's
        x, y, width, height, radians = values("robndbox", "cx", "cy", "w", "h", "angle")
        outline = corners(x - width / 2, y - height / 2, x + width / 2, y + height / 2, math.degrees(radians))
    else:
        degrees = numbers([element.findtext("attributes/attribute[name='rotation']/value") or 0])  # CVAT's
        outline = corners(*values("bndbox", "xmin", "ymin", "xmax", "ymax"), *degrees)
    is_difficult = element.findtext("difficult", "").strip().lower() in ("1", "true")
    return Thing(class_name(element.findtext("name")), outline, ignored=is_difficult)
