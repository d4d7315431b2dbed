"""A compressed body, inflated piece by piece as it arrives, so that it is charged for what it grows to."""

import zlib
from collections.abc import Iterator

from capsnet.app.settings import KIB
from capsnet.model.errors import CapsnetError

PIECE = 128 * KIB  # the event loop takes under a millisecond over this much


class Inflater:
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
