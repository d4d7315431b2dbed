"""Work that is stopped from outside says how far it got."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from capsnet.model.errors import CapsnetError


class Stopped(CapsnetError):
    """No fault of the input: a disk is full, a pipe has closed, or a worker has died."""


@contextmanager
def saying_how_far(how_far: Callable[[], str]) -> Iterator[None]:
    """Adds a note to the exception, which the command prints after the cause."""
    try:
        yield
    except (Stopped, KeyboardInterrupt) as error:
        error.add_note(how_far())
        raise
