"""Large JSON replies are compressed for a client that asks, and compressed bodies are inflated."""

import re
import zlib
from collections.abc import Iterator

from starlette.responses import Response

from capsnet.app.settings import KIB
from capsnet.model.errors import CapsnetError

_SMALLEST = 16_000  # bytes. Less leaves in a connection's first packets anyway.
_GZIP = 31  # zlib's name for its largest window, in gzip's wrapping

PIECE = 128 * KIB  # the event loop takes under a millisecond over this much


def quality(header: str, choice: str) -> float:
    """How much an `Accept` or `Accept-Encoding` header that names this choice wants it, from 0 to 1."""
    match = re.search(re.escape(choice) + r"\s*(?:;\s*q=([01](?:\.\d*)?))?", header.lower())
    return float(match[1] or 1) if match else 0


def worth_compressing(response: Response) -> bool:
    return len(response.body) >= _SMALLEST and response.media_type == "application/json"


def compress(response: Response) -> None:
    packer = zlib.compressobj(1, wbits=_GZIP)
    response.body = packer.compress(response.body) + packer.flush()
    response.headers.update({"Content-Encoding": "gzip", "Content-Length": str(len(response.body))})


class Inflater:
    """Inflates a body piece by piece as it arrives, so that it is charged for what it grows to."""

    def __init__(self, encoding: str, limit: int) -> None:
        if encoding not in ("gzip", "deflate"):
            raise CapsnetError(
                f"the content encoding {encoding!r} is not read: use gzip or deflate", "unsupported_format"
            )
        self._encoding, self._limit, self._size = encoding, limit, 0
        self._stream = zlib.decompressobj(zlib.MAX_WBITS | 32)  # either header

    def pieces(self, chunk: bytes, is_last: bool) -> Iterator[bytes]:
        stream = self._stream
        try:
            while not stream.eof and (piece := stream.decompress(chunk, PIECE)):
                chunk, self._size = stream.unconsumed_tail, self._size + len(piece)
                if self._size > self._limit:
                    detail = f"the body inflates to more than {self._limit:,} bytes: send less at once"
                    raise CapsnetError(detail, "too_large")
                yield piece
        except zlib.error as error:
            raise CapsnetError(f"the body is not valid {self._encoding} ({error})", "no_image") from None
        if is_last and not stream.eof:
            raise CapsnetError(f"the {self._encoding} body is cut short", "no_image")
