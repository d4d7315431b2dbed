"""A checkpoint, run in this process."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from capsnet.model.arrays import Pixels
from capsnet.model.data.form import form_fields
from capsnet.model.images.decode import ImageSource
from capsnet.model.images.pages import pages_of
from capsnet.model.interface import ImageMethods, Result
from capsnet.model.options import Device, EngineName, Ink
from capsnet.model.results import Failure, FormReading
from capsnet.model.tasks.base import Query, run_each
from capsnet.model.tasks.model import load_model
from capsnet.model.tasks.read.field import ReadQuery
from capsnet.model.tasks.read.form import Form, ReadForm
from capsnet.model.tasks.reconstruct import ClassPose, Reconstruct


class Predictor(ImageMethods):
    """`checkpoint` is a folder or a shipped model's name. One predictor may be shared between threads.

    `threads` is how many the engine uses. By default a large model uses all cores.
    """

    def __init__(
        self,
        checkpoint: str | os.PathLike[str] = "digits",
        *,
        engine: EngineName = "auto",
        device: Device = "auto",
        threads: int | None = None,
    ) -> None:
        self._model = load_model(checkpoint, engine, device, threads)

    def _draw(self, source: ClassPose) -> Pixels:
        return Reconstruct(self._model).run(source)

    def _form(
        self, document: ImageSource, fields: Path | bytes, reference: ImageSource | None, ink: Ink
    ) -> FormReading:
        task = ReadForm(self._model, Form.of(form_fields(fields, ReadQuery(ink)), ink, reference))
        pages = [task.read_page(page) for page in pages_of(document)]
        return FormReading(model=self._model.name, model_version=self._model.version, pages=pages)

    def _one(self, image: ImageSource, query: Query, kind: type[Result]) -> Result:
        task = query.task(self._model)
        result: Result = task.run(task.open(image))
        return result

    def _many(self, images: Iterable[ImageSource], query: Query, kind: type[Result]) -> Iterator[Result | Failure]:
        return run_each(query.task(self._model), images)
