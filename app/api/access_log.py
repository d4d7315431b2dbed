"""A line for each request, in the form of the server's other lines."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import orjson

_STANDARD_ERROR = 2


def log_request(fields: dict[str, Any]) -> None:
    """Going through `logging` would add 4% to the cost of a small request. One write keeps the workers' lines whole."""
    entry = {"time": datetime.now(UTC), "level": "info", "pid": os.getpid(), "message": "request", **fields}
    with suppress(OSError):  # a full disk or a closed pipe must not fail the request
        os.write(_STANDARD_ERROR, orjson.dumps(entry, option=orjson.OPT_APPEND_NEWLINE))
