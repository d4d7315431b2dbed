"""However a command is stopped, it leaves whole rows, and says why and how far it got."""

import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from functools import partial
from typing import Any

from capsnet.model.errors import Stopped

_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_GRACE_SECONDS = 1  # for a row that is being written. It takes longer only if nothing reads the pipe

_held: list[threading.Timer] | None = None  # within `uninterrupted`: a timer that will repeat a signal, if one came


class Signalled(KeyboardInterrupt):
    """Libraries clean up after a `KeyboardInterrupt`. Its argument is the signal's number."""


class Ended(Exception):
    """The line to print, and the exit status."""


class _WholeRows(io.StringIO):
    """Standard output, which writes all that was printed since the last `flush`, or none of it."""

    def __init__(self) -> None:
        super().__init__()
        self._file: Any = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)

    def isatty(self) -> bool:
        return bool(self._file.isatty())

    def flush(self) -> None:
        data, sent = self.getvalue().encode(), 0
        self.seek(0)
        self.truncate()
        try:
            while sent < len(data):
                sent += self._file.write(data[sent:]) or 0
        except OSError as error:
            if sent:
                with suppress(OSError):  # a pipe cannot take anything back
                    self._file.truncate(self._file.seek(-sent, os.SEEK_CUR))
            raise Stopped(f"cannot write the output: {error.strerror}") from None


@contextmanager
def stoppable() -> Iterator[None]:
    """Around a command. What it prints is written when it flushes, or when it ends."""
    for number in _SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under `nohup`
            signal.signal(number, _on_signal)
    try:
        with redirect_stdout(_WholeRows()):
            yield
            sys.stdout.flush()
    except (Stopped, Signalled) as error:
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        how_far = ", and ".join(getattr(error, "__notes__", ["no result was written"]))
        if isinstance(error, Stopped):
            raise Ended(f"{error}; {how_far}", 1) from None
        number = signal.Signals(error.args[0])
        raise Ended(f"stopped by {number.name}; {how_far}", 128 + number) from None


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A signal waits for the end of this, so that a row is written and counted as one step."""
    global _held
    timers: list[threading.Timer] = []
    _held = timers
    try:
        yield
    finally:
        _held = None
        for timer in timers:
            timer.cancel()
    if timers:
        raise Signalled(*timers[0].args)


def _on_signal(number: int, _: object) -> None:
    if isinstance(sys.exception(), Signalled):  # the command is stopping already
        return
    if _held is None or _held:
        raise Signalled(number)
    _held.append(threading.Timer(_GRACE_SECONDS, partial(os.kill, os.getpid()), [number]))
    _held[0].start()
