"""The exception that a user's mistake raises, and the one for work that is stopped from outside."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import get_args


class CapsnetError(Exception):
    """Bad input. The message names the cause; `code` is stable, and is the one the service replies with."""

    def __init__(self, detail: str, code: str = "bad_parameter") -> None:
        super().__init__(detail)
        self.code = code


def check_choice(name: str, value: object, choices: object) -> None:
    """`choices` is a `Literal` type."""
    if value not in get_args(choices):
        raise CapsnetError(f"{name} must be one of {', '.join(get_args(choices))}, not {value!r}")


def require_train_extra(purpose: str, *modules: str) -> None:
    if missing := [module for module in modules if not find_spec(module)]:
        raise CapsnetError(
            f"{purpose} needs {missing[0]}: install the `train` extra, with pip install '.[train]' in a clone"
        )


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
