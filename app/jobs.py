"""One request's work, as the scheduler's threads see it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from starlette.responses import Response

from capsnet.model.errors import CapsnetError
from capsnet.model.images.preprocess import Prepared
from capsnet.model.inference import Model, Query
from capsnet.model.results import Classification, Failure


class Job(ABC):
    """Both methods run off the event loop. A `CapsnetError` from either becomes the reply."""

    def __init__(self, model: Model, query: Query) -> None:
        self.model = model
        self.query = query

    @abstractmethod
    def unpack(self, body: bytes) -> Sequence[bytes | Prepared]:
        """The encoded files, or the ready tensors, in the body. May settle `self.query`."""

    @abstractmethod
    def encode(self, results: list[Classification | Failure]) -> Response:
        """`results` has an item for each that `unpack` returned."""


def check_count(count: int, most: int, remedy: str) -> None:
    if count > most:
        raise CapsnetError(f"the request has more than {most} images: {remedy}", "too_large")
