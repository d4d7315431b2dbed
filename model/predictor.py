"""A checkpoint, run in this process."""

import os
from pathlib import Path
from typing import Any

from capsnet.model.arrays import Floats, Pixels
from capsnet.model.images.decode import ImageSource
from capsnet.model.images.pages import pages_of
from capsnet.model.interface import ImageMethods, Images, Question, Result
from capsnet.model.kinds.classifier.task import ClassPose, Reconstruct
from capsnet.model.kinds.reader.forms.boxes import form_fields
from capsnet.model.kinds.reader.forms.task import Form, ReadForm
from capsnet.model.kinds.reader.results import FormReading
from capsnet.model.kinds.reader.task import ReadQuery
from capsnet.model.options import Device, EngineName, Ink
from capsnet.model.results import Failure
from capsnet.model.system.opencv_threads import one_opencv_thread
from capsnet.model.tasks.api import image_routes
from capsnet.model.tasks.base import Task, load_model, run_each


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

    def _draw(self, label: str, pose: Floats) -> Pixels:
        return Reconstruct(self._model).run(ClassPose(label, pose))

    def _form(
        self, document: ImageSource, fields: Path | bytes, reference: ImageSource | None, ink: Ink
    ) -> FormReading:
        task = ReadForm(self._model, Form.of(form_fields(fields, ReadQuery(ink)), ink, reference))
        pages = [task.read_page(page) for page in pages_of(document)]
        return FormReading(model=self._model.name, model_version=self._model.version, pages=pages)

    def _one(self, image: ImageSource, question: Question[Result]) -> Result:
        task = self._task(question)
        with one_opencv_thread():
            return task.run(task.open(image))

    def _many(self, images: Images, question: Question[Result]) -> list[Result | Failure]:
        task = self._task(question)
        with one_opencv_thread():
            return list(run_each(task, question.listed(images)))

    def _task(self, question: Question[Result]) -> Task[Any, Any, Result]:
        return image_routes()[question.route].parameters.query_of(**question.options).task(self._model)
