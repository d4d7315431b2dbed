"""Find the images in a folder."""

import os
from pathlib import Path

_SUFFIXES = {
    *(".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".gif", ".bmp", ".webp", ".tif", ".tiff"),
    *(".avif", ".heic", ".heif", ".pbm", ".pgm", ".ppm", ".pnm", ""),
}


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def image_files(folder: Path) -> list[Path]:
    """At any depth, sorted. A name with no extension counts; hidden files and other extensions do not."""
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := Path(parent).resolve()) in seen:  # a link back up the tree
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        found += [Path(parent, n) for n in names if not is_hidden(n) and Path(n).suffix.lower() in _SUFFIXES]
    return sorted(found)
