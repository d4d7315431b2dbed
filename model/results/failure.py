"""What stands in for a result."""

from dataclasses import dataclass
from typing import Literal, Self

from capsnet.model.errors import CapsnetError
from capsnet.model.results.schema import documented


@documented
@dataclass(frozen=True, kw_only=True)
class Failure:
    """In place of the result for one unreadable image of many."""

    status: Literal["error"] = "error"
    code: str
    detail: str

    @classmethod
    def of(cls, error: CapsnetError) -> Self:
        return cls(code=error.code, detail=str(error))
