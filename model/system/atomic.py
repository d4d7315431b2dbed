"""Write files so that a kill, a full disk or a power cut leaves the old ones or the new ones, whole."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from capsnet.model.errors import CapsnetError, Stopped

_INCOMING = ".incoming"  # a complete set of new files, on its way into the folder above it


def check_writable(folder: Path) -> None:
    """Refuse, before any long work, a folder that cannot be made or written to."""
    with _naming(folder, CapsnetError):
        tempfile.TemporaryFile(dir=next(path for path in (folder, *folder.absolute().parents) if path.exists())).close()


def write_atomically(path: Path, data: bytes) -> None:
    partial = path.with_name(f".{path.name}.partial")
    with _naming(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            _write(partial, data)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_together(folder: Path, files: Mapping[str, bytes]) -> None:
    """Replace several files at one moment, for those who read them through `current`.

    That moment is the renaming of a complete subfolder. The files then move up from it, which takes no space.
    """
    partial = folder / f"{_INCOMING}.partial"
    settle(folder)
    with _naming(folder):
        shutil.rmtree(partial, ignore_errors=True)
        try:
            partial.mkdir(parents=True)
            for name, data in files.items():
                _write(partial / name, data)
            _sync(partial)
            partial.replace(folder / _INCOMING)
            _sync(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    settle(folder)


def current(folder: Path, name: str) -> Path:
    """Where the newest version of a file is, even if `write_together` was interrupted."""
    incoming = folder / _INCOMING / name
    return incoming if incoming.exists() else folder / name


def settle(folder: Path) -> None:
    """Finish what `write_together` began, if it was interrupted."""
    if (incoming := folder / _INCOMING).is_dir():
        with _naming(folder):
            for file in sorted(incoming.iterdir()):
                file.replace(folder / file.name)
            _sync(folder)
            incoming.rmdir()


@contextmanager
def _naming(path: Path, kind: type[CapsnetError] = Stopped) -> Iterator[None]:
    """The error of a full disk names no file."""
    try:
        yield
    except OSError as error:
        raise kind(f"cannot write {path}: {error.strerror}") from None


def _write(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _sync(folder: Path) -> None:
    """Make a folder's entries durable. Windows cannot open a folder."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
