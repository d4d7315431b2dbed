"""What a generated field says."""

import string
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from numpy.random import Generator

from capsnet.model.options import NOTHING, OTHER
from capsnet.model.training.generated.mark_paths import MARKS, UNLIKE_DIGITS

T = TypeVar("T")
Kind = Literal["digit", "point", "minus", "other", "struck", "raised", "sideways", "scribble", "ignored", "space"]

MAX_DIGITS = 20
_LENGTHS = (1, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4, 5, 5, 6)  # short strips teach as much for each pixel as long ones
# In print, even a letter that resembles a digit differs from it. Only O, o, I and l may not.
_PRINTED_LETTERS = "".join(sorted(set(string.ascii_letters) - set("OoIl"))) + "BBDDGSSZEQbgs" * 4
_UNITS = ("%", "%", "%", "°", "°C", "g", "g", "g", "g", "kg", "s", "s", "s", "m", "k", "x", "h", "mm", "V", "CR")
_BETWEEN_DIGITS = "/////:::--x+"


@dataclass(frozen=True)
class Token:
    kind: Kind
    character: str = ""

    @property
    def label(self) -> str:
        """What a reader should make of it."""
        labels = {"digit": self.character, "point": ".", "minus": "-", "ignored": NOTHING, "space": NOTHING}
        return labels.get(self.kind, OTHER)


_MINUS, _SPACE, _CROSS = Token("minus", "-"), Token("space"), Token("ignored", "X")


def digit_token(digit: int) -> Token:
    return Token("digit", str(digit))


def pick(choices: Sequence[T], random: Generator) -> T:
    return choices[int(random.random() * len(choices))]


def free_field(printed: bool, random: Generator) -> list[Token]:
    """Mostly a number, but also a date, a code or the like, a word, a scribble, or nothing."""
    chance = random.random()
    if chance < 0.025:
        return word(random)
    if chance < 0.035:
        return [Token("sideways", pick(string.digits, random)) if printed else Token("scribble")]
    if chance < 0.055:
        return [_SPACE] * int(random.integers(1, 5))
    if chance < (0.075 if printed else 0.115):
        return _corrected(random)
    if chance < (0.085 if printed else 0.135):
        return _queried(random)
    if chance < (0.52 if printed else 0.2):
        return _with_marks(printed, random)
    tokens = number(random)
    if random.random() < (0.2 if printed else 0.04):  # a currency, or what guards an amount against additions
        tokens.insert(0, Token("ignored", pick("$$$$€€££¥+#*=" if printed else "$$#=X", random)))
    if random.random() < (0.14 if printed else 0.06):
        tokens.insert(int(tokens[0].kind == "ignored" and random.random() < 0.3), _MINUS)
    if random.random() < (0.1 if printed else 0.2):  # a pen's closing dash is no minus
        tokens.append(Token("ignored", pick("€€€$..,*=" if printed else '......,,,----==#X:"€', random)))
    return tokens


def ones(random: Generator) -> list[Token]:
    """Mostly nothing but 1s."""
    return [digit_token(pick((1,) * 40 + tuple(range(10)), random)) for _ in range(pick((1, 1, 2, 2, 3, 4), random))]


def boxed_field(random: Generator) -> list[Token]:
    """One token for each box. Unused boxes are empty or crossed out."""
    used = digits(random) if random.random() < 0.78 else []
    if used and random.random() < 0.04:
        used = _struck(used)
    if len(used) > 2 and random.random() < 0.08:
        used.insert(-int(random.integers(1, 3)), _point(random))
    if used and random.random() < 0.05:
        used.insert(0, _MINUS)
    spare = [pick((_CROSS, _CROSS, _SPACE), random)] * pick((0, 0, 0, 1, 1, 2) if used else (1, 2, 3, 4), random)
    return spare + used if random.random() < 0.8 else used + spare


def number(random: Generator) -> list[Token]:
    tokens, chance = digits(random), random.random()
    if chance < 0.3 and len(tokens) > 1:
        point = len(tokens) - min(pick((1, 1, 2, 2, 2, 3), random), len(tokens) - 1)
        tokens.insert(point, _point(random))
    elif chance > 0.988:
        tokens.insert(point := 0, _point(random))
    else:
        point = len(tokens)
    if random.random() < 0.35:
        thousands = pick((_point(random), _point(random), _SPACE), random)
        for place in range(point - 3, 0, -3):
            tokens.insert(place, thousands)
    return tokens


def _corrected(random: Generator) -> list[Token]:
    """A number that is struck out, perhaps with the right one beside it. Or only one of its digits is."""
    wrong, right, chance = _struck(digits(random)[:4]), digits(random)[:4], random.random()
    if chance < 0.4:
        return wrong
    if chance < 0.85:
        return [*wrong, _SPACE, *right][:: pick((1, 1, 1, -1), random)]
    place = int(random.integers(len(right) + 1))
    return [*right[:place], wrong[0], *right[place:]]


def _struck(tokens: list[Token]) -> list[Token]:
    return [Token("struck", token.character) for token in tokens]


def _queried(random: Generator) -> list[Token]:
    """A question mark, alone or among digits."""
    tokens = digits(random)[: pick((0, 0, 0, 1, 2, 3), random)]
    tokens.insert(pick((len(tokens), int(random.integers(len(tokens) + 1))), random), Token("other", "?"))
    return tokens


def _with_marks(printed: bool, random: Generator) -> list[Token]:
    """Digits that must not pass for a number."""
    tokens, chance = number(random), random.random()

    def short() -> list[Token]:
        return digits(random)[: pick((1, 2, 2, 2, 4), random)]

    if chance < (0.22 if printed else 0.55):  # a date, a time, a fraction or a range
        mark = pick(_BETWEEN_DIGITS, random)
        parts = [[_MINUS if mark == "-" else Token("other", mark), *short()] for _ in range(pick((1, 1, 1, 2), random))]
        return short() + [token for part in parts for token in part]
    if chance < (0.34 if printed else 0.65):
        return short() + [Token("raised", token.character) for token in short()[:2]]
    if chance < (0.52 if printed else 0.75):
        unit = pick(_UNITS if printed else ("%", "%", "kg", "m", "k"), random)
        return tokens[:5] + [_SPACE] * (random.random() < 0.3) + [Token("other", letter) for letter in unit]
    if chance < 0.92 or not printed:
        letter = Token("other", pick(_PRINTED_LETTERS if printed else UNLIKE_DIGITS, random))
        place = pick((0, 5, int(random.integers(5))), random)
        return [*tokens[:place], letter, *tokens[place:5]]
    return [*tokens, _MINUS] if chance < 0.97 else [Token("other", "("), *tokens, Token("other", ")")]


def _point(random: Generator) -> Token:
    return Token("point", pick("...,,", random))


def digits(random: Generator) -> list[Token]:
    """Round amounts and doubled digits are commoner than chance would make them."""
    length = pick(_LENGTHS, random) if random.random() < 0.97 else int(random.triangular(7, 7, MAX_DIGITS + 1))
    text = [pick(string.digits, random) for _ in range(length)]
    if length > 1 and random.random() < 0.1:
        place = int(random.integers(1, length))
        text[place] = text[place - 1]
    if length > 2 and random.random() < 0.12:
        zeros = min(pick((2, 3), random), length - 1)
        text[-zeros:] = "0" * zeros
    return [Token("digit", digit) for digit in text]


def word(random: Generator) -> list[Token]:
    capitals = random.random() < 0.3
    first = pick([letter for letter in UNLIKE_DIGITS if letter.isupper() or not capitals], random)
    others = [letter for letter in MARKS if letter.isalpha() and letter != "X" and letter.isupper() == capitals]
    letters = [first, *(pick(others, random) for _ in range(random.integers(6)))]
    if random.random() < 0.5:
        letters = [letters[index] for index in random.permutation(len(letters))]
    return [Token("other", letter) for letter in letters]
