"""The parts of a `multipart/form-data` body."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from capsnet.app.api.options import is_near_miss
from capsnet.model.errors import CapsnetError

_MOST_FIELDS = 1000
_LONGEST_FIELD = 4096  # bytes; a field that is no file is cut here


@dataclass(frozen=True)
class Upload:
    content: bytes
    filename: str | None = None


def no_image(detail: str) -> CapsnetError:
    return CapsnetError(detail, "no_image")


class _Enough(Exception):
    pass


class _Parts:
    """Collects the `file` parts in memory.

    Starlette's parser turns a part with no file name into text, and does not notice a body that is cut short.
    It would also add 3% or more to the time of a small request.
    """

    def __init__(self, most: int, kept: Collection[str]) -> None:
        self.most, self.kept = most, kept
        self.files: list[Upload] = []
        self.others: list[tuple[str, object]] = []
        self.misnamed: str | None = None  # a file part such as `file2`, which was surely meant to be read
        self.complete = False
        self.on_part_begin()

    def on_part_begin(self) -> None:
        self.name = self.value = self.disposition = b""
        self.chunks: list[bytes] = []

    def on_header_field(self, data: bytes, start: int, end: int) -> None:
        self.name += data[start:end]

    def on_header_value(self, data: bytes, start: int, end: int) -> None:
        self.value += data[start:end]

    def on_header_end(self) -> None:
        if self.name.lower() == b"content-disposition":
            self.disposition = self.value
        self.name = self.value = b""

    def on_part_data(self, data: bytes, start: int, end: int) -> None:
        self.chunks.append(data[start:end])

    def on_part_end(self) -> None:
        options = {
            key: value.decode(errors="replace") for key, value in parse_options_header(self.disposition)[1].items()
        }
        if options.get(b"name") == "file":
            self.files.append(Upload(b"".join(self.chunks), options.get(b"filename")))
        elif (name := options.get(b"name", "")) in self.kept:
            self.others.append((name, b"".join(self.chunks)))
        else:
            value = b"".join(self.chunks)[:_LONGEST_FIELD].decode(errors="replace")
            self.others.append((name, value))
            if options.get(b"filename") and (name == "image" or is_near_miss(name, "file")):
                self.misnamed = name
        if len(self.files) > self.most or len(self.others) > _MOST_FIELDS:
            raise _Enough

    def on_end(self) -> None:
        self.complete = True


def parse_multipart(
    body: bytes, content_type: str, most: int, kept: Collection[str] = ()
) -> tuple[list[Upload], list[tuple[str, object]]]:
    """The parts named `file`, and the names and values of the others: as text, or as bytes if `kept` names them."""
    parts = _Parts(most, kept)
    callbacks: Any = {name: getattr(parts, name) for name in vars(_Parts) if name.startswith("on_")}
    try:
        if not (boundary := parse_options_header(content_type)[1].get(b"boundary")):
            raise no_image("the multipart content type has no boundary: let your HTTP library set that header")
        MultipartParser(boundary, callbacks).write(body)
    except _Enough:
        parts.complete = len(parts.files) > most
    except (FormParserError, ValueError) as error:
        raise no_image(f"the multipart body is malformed ({error})") from None
    if not parts.files and (strays := [field for field in parts.others if field[0] not in kept]):
        name, _ = max(strays, key=lambda field: len(str(field[1])))  # the likeliest to be the image
        raise no_image(f"the body has a field {name[:80]!r}, but the image must be in one named 'file'")
    if not parts.complete:
        raise no_image("the multipart body is cut short, or has too many fields")
    if not parts.files:
        raise no_image("the multipart body has no image: put the image in a field named 'file'")
    if parts.misnamed:
        raise CapsnetError(f"the part {parts.misnamed!r} would not be read: name every image 'file'")
    return parts.files, parts.others
