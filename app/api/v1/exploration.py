"""All that the explorer page shows of one image, from one upload and in few bytes. Only that page may rely on it."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from PIL import Image

from capsnet.model.checkpoint.card import Card
from capsnet.model.images.decode import ImageSource, Opened, Picture, decode
from capsnet.model.options import MAX_PIXELS, Preprocess
from capsnet.model.tasks.base import Model, Task


@dataclass(frozen=True)
class ExploreQuery:
    preprocess: Preprocess
    all_inputs: bool  # or only the strongest supporters of the longest classes

    detail = "explore"
    kind = Card
    couplings = True

    def task(self, model: Model) -> "Explore":
        return Explore(model, self)


@dataclass(frozen=True)
class Exploration:
    preview: dict[str, Any]  # the upload as the service decoded it, which a browser might show otherwise
    answer: dict[str, Any]


@dataclass(frozen=True)
class _ForPreview(Opened):
    for_task: Opened = field(kw_only=True)  # the same upload, which the task takes at a smaller scale


class Explore(Task[Opened, tuple[dict[str, Any], Any], Exploration]):
    def __init__(self, model: Model, query: ExploreQuery) -> None:
        super().__init__(model, query)
        self._query, self._api = query, model.checkpoint.kind.api
        self._task = self._api.explorer_query(query.preprocess).task(model)
        self.heavy, self.kept_side = self._task.heavy, self._task.kept_side

    def open(self, image: ImageSource, max_pixels: int = MAX_PIXELS) -> Opened:
        """The task gets the very pixels that its own route would, even where those are too few for a preview."""
        own = self._task.open(image, max_pixels)
        if own.kept_side >= self.kept_side:
            return own
        shown = super().open(image, max_pixels)
        cost = replace(shown.cost, work=shown.cost.work + own.cost.work)
        if shown.image.size == own.image.size:  # so one decoding serves both
            own = replace(own, image=shown.image)
        return _ForPreview(shown.image, shown.size, shown.kept_side, cost, for_task=own)

    def prepare(self, source: Opened) -> tuple[dict[str, Any], Any]:
        own = source.for_task if isinstance(source, _ForPreview) else source
        return preview(decode(source), self._api.preview_side), self._task.prepare(own)

    def infer(self, inputs: Sequence[tuple[dict[str, Any], Any]]) -> list[Exploration]:
        return [
            Exploration(shown, self._api.explored(self._task, one, self._query.all_inputs)) for shown, one in inputs
        ]

    def advance(self, prepared: tuple[dict[str, Any], Any]) -> bool:
        return self._task.advance(prepared[1])


def preview(picture: Picture, side: int) -> dict[str, Any]:
    image, file = Image.fromarray(picture.pixels), io.BytesIO()
    image.thumbnail((side, side))
    image.save(file, "JPEG", quality=70)
    url = "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
    return {"url": url, "width": picture.width, "height": picture.height}
