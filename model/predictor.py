"""A checkpoint, run in this process."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice

from capsnet.model.checkpoint import Checkpoint
from capsnet.model.engines.base import load_engine
from capsnet.model.errors import CapsnetError
from capsnet.model.images.decode import ImageSource, open_image
from capsnet.model.images.preprocess import Prepared
from capsnet.model.inference import Model, Query
from capsnet.model.methods import ImageMethods, Result
from capsnet.model.options import Device, EngineName
from capsnet.model.results import Classification, Failure


class Predictor(ImageMethods):
    """`checkpoint` is a folder or a shipped model's name. One predictor may be shared between threads."""

    def __init__(
        self,
        checkpoint: str | os.PathLike[str] = "digits",
        *,
        engine: EngineName = "auto",
        device: Device = "auto",
    ) -> None:
        self._model = load_model(checkpoint, engine, device)

    def _one(self, image: ImageSource, query: Query, kind: type[Result]) -> Result:
        self._model.check(query)
        [result] = self._model.infer([self._model.prepare(open_image(image), query)], query)
        assert isinstance(result, kind)
        return result

    def _many(self, images: Iterable[ImageSource], query: Query) -> Iterator[Classification | Failure]:
        return infer_each(self._model, images, query)


def load_model(source: str | os.PathLike[str], engine: EngineName = "auto", device: Device = "auto") -> Model:
    checkpoint = Checkpoint.open(source)
    return Model(checkpoint, load_engine(checkpoint, engine, device))


def infer_each(model: Model, images: Iterable[ImageSource], query: Query) -> Iterator[Classification | Failure]:
    """In order, holding one batch at a time."""
    model.check(query)

    def attempt(image: ImageSource) -> Prepared | Failure:
        try:
            return model.prepare(open_image(image), query)
        except CapsnetError as error:
            return Failure.of(error)

    attempts = map(attempt, images)
    while batch := list(islice(attempts, model.engine.batch_size)):
        results = iter(model.infer([item for item in batch if isinstance(item, Prepared)], query))
        yield from (item if isinstance(item, Failure) else next(results) for item in batch)
