"""Large JSON replies are compressed for a client that asks."""

import re
import zlib

from starlette.responses import Response

_SMALLEST = 16_000  # bytes. Less leaves in a connection's first packets anyway.
_GZIP = 31  # zlib's name for its largest window, in gzip's wrapping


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
