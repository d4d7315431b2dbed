"""What a caller knows about a number beforehand."""

import re
from dataclasses import dataclass
from typing import Self

from capsnet.model.errors import CapsnetError

MAX_DIGITS = 20
SEPARATOR = "."
_WHOLE = r"([0-9]+|[1-9][0-9]{0,2}(\.[0-9]{2,3})*\.[0-9]{3})"  # in groups of three digits, or of two as in India
_BEGINNING = re.compile(r"-?[0-9.]*")


@dataclass(frozen=True)
class Pattern:
    digits: range | None = None  # the allowed counts of digits, on both sides of the separator together
    decimals: int | None = None

    @classmethod
    def parse(cls, digits: int | str | None, decimals: int | str | None) -> Self:
        """`digits` is a count such as 5, or a span such as "2-4"."""
        counts = None
        if digits is not None:
            span = re.fullmatch(r"([0-9]{1,2})(?:-([0-9]{1,2}))?", str(digits))
            if not span or not 1 <= int(span[1]) <= int(span[2] or span[1]) <= MAX_DIGITS:
                raise CapsnetError(f"digits must be a count from 1 to {MAX_DIGITS}, as in 5 or 2-4, not {digits!r}")
            counts = range(int(span[1]), int(span[2] or span[1]) + 1)
        most = counts[-1] if counts else MAX_DIGITS
        if decimals is not None and str(decimals) not in map(str, range(most + 1)):
            raise CapsnetError(f"decimals must be from 0 to {most}, the most digits, not {decimals!r}")
        return cls(counts, None if decimals is None else int(decimals))

    def fits(self, text: str) -> bool:
        """Whether `text`, as a network spells it, is such a number. A closing point is no part of it."""
        fraction = {None: r"(\.[0-9]+)?", 0: ""}.get(self.decimals, rf"\.[0-9]{{{self.decimals}}}")
        counts = self.digits or range(1, MAX_DIGITS + 1)
        return sum(map(str.isdigit, text)) in counts and bool(re.fullmatch(rf"-?{_WHOLE}?{fraction}\.?", text))

    def shape_so_far(self, text: str) -> tuple[int, int] | None:
        """What decides how the start of a text must go on: its digits, and those since its last separator.

        None if it cannot go on to fit.
        """
        count = sum(map(str.isdigit, text))
        if count > (self.digits[-1] if self.digits else MAX_DIGITS) or not _BEGINNING.fullmatch(text):
            return None
        after = len(text) - text.rfind(SEPARATOR) if SEPARATOR in text and self.decimals is not None else 0
        return count if self.digits else 0, after

    def kept(self, text: str) -> list[int]:
        """The indices of the characters to report: the digits, a leading minus, and the separators before a digit.

        With `decimals` known, thousands separators are left out.
        """
        digits = [k for k, mark in enumerate(text) if mark.isdigit()]
        points = [k - 1 for k in digits if text[:k].endswith(SEPARATOR)]
        if self.decimals is not None:
            points = points[-1:] if self.decimals else []
        return sorted([0] * (text.startswith("-") and bool(digits)) + digits + points)

    def spell(self, text: str) -> str:
        return "".join(text[k] for k in self.kept(text))
