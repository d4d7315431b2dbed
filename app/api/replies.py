"""Results as JSON, or as a NumPy archive."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson
from starlette.requests import Request
from starlette.responses import Response

from capsnet.app.api.npz import to_npz
from capsnet.app.service.compression import quality
from capsnet.model.tasks.base import Query

NPZ = "application/x-npz"
_MOST_SHOWN = 500_000  # bytes of JSON; /docs freezes for seconds on more
_WORK_PER_COUPLINGS = 500_000  # one image's are a megabyte of JSON, which takes as long as decoding this many pixels


def reply_work(query: Query, images: int) -> int:
    """What encoding the results costs, beyond the first. One image's reply is always cheap enough."""
    return _WORK_PER_COUPLINGS * (images - 1) * query.couplings


def to_json(document: object) -> bytes:
    return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)


def json_reply(document: object, status: int = 200) -> Response:
    return Response(to_json(document), status, media_type="application/json")


def negotiated_reply(document: dict[str, Any], request: Request) -> Response:
    accept = request.headers.get("accept", "")
    if NPZ not in accept or quality(accept, NPZ) < max(quality(accept, "application/json"), 0.001):
        reply = json_reply(document)
        return _as_a_file(reply, "reply.json") if len(reply.body) > _MOST_SHOWN else reply
    return _as_a_file(Response(to_npz(_flatten(document, "")), media_type=NPZ), "reply.npz")


def _as_a_file(reply: Response, name: str) -> Response:
    """/docs then offers it as a download, and does not show it as text."""
    reply.headers["Content-Disposition"] = f'attachment; filename="{name}"'
    return reply


def _flatten(document: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in document.items():
        if isinstance(value, list):
            for index, item in enumerate(value):
                yield from _flatten(item, f"{prefix}{name}.{index}.")
        elif isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        elif isinstance(value, tuple) and not value:
            yield prefix + name, np.array([], str)
        elif value is not None:
            yield prefix + name, value
