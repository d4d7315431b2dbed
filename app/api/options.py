"""Tell a request's options from the fields that a client sends for purposes of its own."""

from collections.abc import Collection, Iterable, Mapping
from difflib import SequenceMatcher

from capsnet.model.errors import CapsnetError

Options = tuple[tuple[str, str], ...]  # names and values, as in a query string

_LONGEST_VALUE = 500
_ALIKE = 0.75  # by difflib's ratio, `boxes` is a near miss of `box`, and `model_name` is none of `model`


def options_among(
    fields: Iterable[tuple[str, object]], taken: Collection[str], elsewhere: Mapping[str, str]
) -> Options:
    """The fields that `taken` names. Any other is ignored, unless it was plainly meant as an option.

    `elsewhere` gives, for each option of any route, where it is taken. An empty field says nothing, since an HTML
    form sends those that were left blank.
    """
    options = []
    for name, value in fields:
        if value in (None, ""):
            continue
        if name in taken:
            options.append((name, _as_in_a_query(name, value)))
        elif advice := advice_on(name, taken, elsewhere):
            raise CapsnetError(f"{name!r} would have no effect here: {advice}")
    return tuple(options)


def advice_on(name: str, taken: Collection[str], elsewhere: Mapping[str, str]) -> str | None:
    """For a name that is not taken. None if it is like no option."""
    if name in elsewhere:
        return f"it is an option of {elsewhere[name]}"
    return next((f"did you mean {known!r}?" for known in taken if is_near_miss(name, known)), None)


def is_near_miss(name: str, known: str) -> bool:
    """A slip seldom changes the first letter, so `link` is not taken for `ink`."""
    name = name.strip().lower()
    if name[:1] != known[0] or len(name) > 2 * len(known):
        return False
    return sorted(name) == sorted(known) or SequenceMatcher(None, name, known).ratio() >= _ALIKE


def _as_in_a_query(name: str, value: object) -> str:
    text = ",".join(map(str, value[:_LONGEST_VALUE])) if isinstance(value, list) else str(value)
    if len(text) > _LONGEST_VALUE:
        raise CapsnetError(f"the value of {name} is over {_LONGEST_VALUE} characters long")
    return text.lower() if isinstance(value, bool) else text
