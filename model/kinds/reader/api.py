"""A reader's routes, its description, its tensors on /v2, and what the explorer page shows of it."""

from typing import Any

from pydantic import Field

from capsnet.model.kinds.reader.card import ReaderArchitecture
from capsnet.model.kinds.reader.pattern import MAX_DIGITS
from capsnet.model.kinds.reader.results import Reading
from capsnet.model.kinds.reader.task import Read, ReadQuery
from capsnet.model.options import Preprocess
from capsnet.model.results import Grid, fields
from capsnet.model.tasks.api import Api, BoxParameters, ImageRoute, Info, InkParameters, Signature
from capsnet.model.tasks.base import Model, Query
from capsnet.model.tasks.capsules import lifts_of


class ReadParameters(BoxParameters, InkParameters):
    asks = (ReadQuery,)

    digits: str | None = Field(None, description="How many digits the number has, as in `5` or `2-4`.")
    decimals: int | None = Field(
        None, ge=0, le=MAX_DIGITS, description="How many of them follow the separator. `0` drops thousands separators."
    )
    couplings: bool = Field(False, description="Add each character's couplings.")


class FormParameters(InkParameters):
    asks = (ReadQuery,)  # what each field's own query starts from


class ReaderInfo(Info):
    labels: tuple[str, ...] = Field(description="Its capsules: the characters, `?` for any other mark, and nothing.")
    architecture: ReaderArchitecture
    input_grid: Grid


class ReaderApi(Api):
    listed_as, info = "readers", ReaderInfo
    routes = (ImageRoute("read", "One number. For fields, pages or a PDF, see /v1/form", ReadParameters, Reading),)
    preview_side = 1280  # the page zooms in on a number

    def signature(self, model: Model) -> Signature:
        outputs = {"text": None, "status": None, "reason": None, "confidence": ()}
        return Signature({**outputs}, ("ink", "box", "digits", "decimals"), lambda _: ReadParameters)

    def explorer_query(self, preprocess: Preprocess) -> Query:
        return ReadQuery(couplings=True)

    def explored(self, task: Read, prepared: Any, all_inputs: bool) -> dict[str, Any]:
        answer = fields(task.infer([prepared])[0])
        for character in answer["characters"]:
            character["lifts"] = lifts_of(character.pop("couplings"))
        return answer
