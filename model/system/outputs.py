"""No output replaces an input, or a file that capsnet did not write.

A command calls `check_outputs` before its work, and `write_output` after it. A hidden file in the output's folder
records the SHA-256 of what was written, so this serves any format, and a file that was edited since is the user's.
"""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from capsnet.model.errors import CapsnetError
from capsnet.model.system.atomic import check_writable, write_atomically

RECORD = ".capsnet-outputs"


def check_outputs(
    outputs: Iterable[Path],
    inputs: Iterable[str | Path | None] = (),
    is_recognised: Callable[[Path], bool] = lambda _: False,
) -> None:
    """`is_recognised` knows an output by its content, where its folder has no record of it. It may raise on junk."""
    read = {_identity(file) for file in inputs if file and os.path.exists(file)}  # noqa: PTH110 (`Path` may raise)
    records, writable = cache(_read_record), cache(check_writable)
    for output in outputs:
        file = _real(output)
        writable(file.parent)
        if not file.exists():
            continue
        if _identity(file) in read:
            raise CapsnetError(f"the output would overwrite the input {output}: write to another place")
        written = records(file.parent).get(ascii(file.name))
        if file.is_file() and (
            not file.stat().st_size  # as `mktemp` leaves it
            or (sha256_of(file) in written if written else _recognises(is_recognised, file))
        ):
            continue
        whose = "has changed since capsnet wrote it" if written else "capsnet has no record of writing"
        raise CapsnetError(f"the output would overwrite {output}, which {whose}: move it, or write to another place")


def write_output(output: Path, data: bytes) -> None:
    file = _real(output)
    record_outputs(file.parent, {file.name: data})
    write_atomically(file, data)


def record_outputs(folder: Path, files: Mapping[str, bytes]) -> None:
    """Call it before they are written. Lines are only added, so neither a kill nor another command loses any."""
    if not files:
        return
    lines = "".join(f"\n{hashlib.sha256(data).hexdigest()} {name!a}" for name, data in files.items())
    with suppress(OSError):  # without a record, the worst outcome is a refusal
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / RECORD).open("a") as record:
            record.write(lines)


def sha256_of(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _read_record(folder: Path) -> dict[str, set[str]]:
    digests: dict[str, set[str]] = {}
    with suppress(OSError):
        for line in (folder / RECORD).read_text("ascii", "replace").splitlines():
            digest, _, name = line.partition(" ")
            digests.setdefault(name, set()).add(digest)
    return digests


def _recognises(is_recognised: Callable[[Path], bool], file: Path) -> bool:
    try:
        return is_recognised(file)
    except Exception:  # each library has its own errors for a file that is not in its format
        return False


def _real(path: Path) -> Path:
    """Through any links. `Path.resolve` raises on a loop of them."""
    return Path(os.path.realpath(path))


def _identity(file: str | Path) -> tuple[int, int]:
    """The same for every link to a file, and every spelling of its path."""
    status = Path(file).stat()
    return status.st_dev, status.st_ino
