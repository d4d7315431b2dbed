"""The files in a request's body: multipart, JSON with base64, or the raw bytes."""

import base64
import re
import string
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import AnyStr

import orjson

from capsnet.app.api.multipart import Upload, no_image, parse_multipart
from capsnet.model.errors import CapsnetError

# Parsed JSON takes up to 50 times the memory of its text, so its parts are counted first.
_MOST_JSON_VALUES = 2_000_000
_MOST_JSON_CONTAINERS = 100_000
# One call on a long text would keep the interpreter from the event loop, and so from the probes, until it returned.
_PIECE = 1 << 18  # characters; a multiple of base64's four


@dataclass(frozen=True)
class Unpacked:
    files: list[Upload]
    fields: list[tuple[str, object]] = field(default_factory=list)  # all else that the body holds
    parts: dict[str, bytes] = field(default_factory=dict)  # the other files that the route takes, by name


def may_hold_options(content_type: str) -> bool:
    return _media_type(content_type) in ("multipart/form-data", "application/json")


def unpack(body: bytes, content_type: str, most: int, part_names: Collection[str] = ()) -> Unpacked:
    """At least one file. Parsing stops at `most` + 1, for the caller to refuse."""
    if not body:
        raise no_image("the body is empty: send an image, as with curl -F file=@7.png")
    if not may_hold_options(content_type):
        return Unpacked([Upload(body)])
    is_json = _media_type(content_type) == "application/json"
    files, fields = _json(body) if is_json else parse_multipart(body, content_type, most, part_names)
    parts: dict[str, bytes] = {}
    for name, value in fields:
        if isinstance(value, bytes) and parts.setdefault(name, value) != value:
            raise CapsnetError(f"{name} is given twice, with different files")
    return Unpacked(files, [(name, value) for name, value in fields if name not in parts], parts)


def check_json_size(text: bytes) -> None:
    if len(text) > _MOST_JSON_CONTAINERS and (
        _count(text, b",") > _MOST_JSON_VALUES or _count(text, b'[{"') > _MOST_JSON_CONTAINERS
    ):
        raise CapsnetError("the JSON holds too many values: send fewer images at once, or send binary", "too_large")


def check_count(count: int, most: int, remedy: str) -> None:
    if count > most:
        raise CapsnetError(f"the request has more than {most} images: {remedy}", "too_large")


def from_base64(text: str) -> bytes:
    """Either alphabet, padded or not, wrapped or not, alone or in a data URL."""
    if prefix := re.match(r"\s*data:[^,]*,", text):
        text = text[prefix.end() :]
    if text.startswith(("http://", "https://")):
        raise no_image("the service fetches no URLs: send the image itself, in base64")
    try:
        spaces = string.whitespace.encode()
        packed = b"".join(piece.encode("ascii").translate(None, spaces) for piece in _pieces(text)).rstrip(b"=")
        padded = (piece + b"=" * (-len(piece) % 4) for piece in _pieces(packed))
        return b"".join(base64.b64decode(piece, altchars="-_", validate=True) for piece in padded)
    except ValueError:
        raise no_image("the image is not valid base64") from None


def _pieces(text: AnyStr) -> Iterator[AnyStr]:
    return (text[start : start + _PIECE] for start in range(0, len(text), _PIECE))


def _count(text: bytes, characters: bytes) -> int:
    return sum(piece.count(character) for piece in _pieces(text) for character in characters)


def _media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def _json(body: bytes) -> tuple[list[Upload], list[tuple[str, object]]]:
    check_json_size(body)
    try:
        document = orjson.loads(body.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        raise no_image(f"the content type is JSON, but the body is not ({error})") from None
    if not isinstance(document, dict) or not isinstance(document.get("image"), str):
        raise no_image('the JSON body must be {"image": "<base64, or a data URL>"}')
    return [Upload(from_base64(document["image"]))], list(document.items())
