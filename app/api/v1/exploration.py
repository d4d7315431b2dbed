"""All that the explorer page shows of one image, from one upload and in few bytes. Only that page may rely on it."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from capsnet.app.api.replies import fields
from capsnet.model.arrays import Floats
from capsnet.model.checkpoint.card import Card
from capsnet.model.images.decode import Opened, Picture, decode
from capsnet.model.kinds.classifier.results import Explanation, Routing
from capsnet.model.kinds.classifier.task import ClassifyQuery
from capsnet.model.kinds.reader.card import ReaderCard
from capsnet.model.kinds.reader.results import Reading
from capsnet.model.kinds.reader.task import ReadQuery
from capsnet.model.options import Preprocess
from capsnet.model.tasks.base import Task
from capsnet.model.tasks.capsules import input_shares, lengths_of
from capsnet.model.tasks.model import Model

_PREVIEW_SIDE, _READER_PREVIEW_SIDE = 480, 1280  # the page zooms in on a number
_CLASSES_SHOWN, _INPUTS_SHOWN = 10, 12  # as the page shows them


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


class Explore(Task[Opened, tuple[dict[str, Any], Any], Exploration]):
    def __init__(self, model: Model, query: ExploreQuery) -> None:
        super().__init__(model, query)
        self._query = query
        reads = isinstance(model.checkpoint.card, ReaderCard)
        self._task: Task[Any, Any, Any] = (
            ReadQuery(couplings=True) if reads else ClassifyQuery("explain", query.preprocess)
        ).task(model)
        self._preview_side = _READER_PREVIEW_SIDE if reads else _PREVIEW_SIDE
        self.heavy, self.kept_side = self._task.heavy, self._task.kept_side

    def prepare(self, source: Opened) -> tuple[dict[str, Any], Any]:
        return preview(decode(source), self._preview_side), self._task.prepare(source)

    def infer(self, inputs: Sequence[tuple[dict[str, Any], Any]]) -> list[Exploration]:
        return [Exploration(preview, self._answer(prepared)) for preview, prepared in inputs]

    def _answer(self, prepared: Any) -> dict[str, Any]:
        [result] = self._task.infer([prepared])
        if isinstance(result, Reading):
            answer = fields(result)
            for character in answer["characters"]:
                character["lifts"] = _lifts(character.pop("couplings"))
            return answer
        traced = ClassifyQuery("routing", self._query.preprocess, input_poses=True)
        [routing] = traced.task(self.model).infer([prepared])
        assert isinstance(result, Explanation) and isinstance(routing, Routing)
        return fields(result) | {
            "contributions": None,
            "iteration_contributions": result.iteration_contributions.round(4),
            "iteration_lengths": lengths_of(routing.iteration_poses).round(4),
            "inputs": self._inputs(routing),
        }

    def _inputs(self, routing: Routing) -> dict[str, Any]:
        assert routing.input_poses is not None
        W, c, v = self.model.tensor("classes.W"), routing.couplings[-1:], routing.poses[None]
        [shares] = input_shares(routing.input_poses, W, c, v)  # [I, J]
        indices = np.arange(len(shares))
        if not self._query.all_inputs:
            longest = np.argsort(-routing.probabilities)[:_CLASSES_SHOWN]
            indices = np.unique(np.argsort(-shares[:, longest], axis=0)[:_INPUTS_SHOWN])
        return {
            "indices": indices,
            "lengths": routing.input_lengths[indices].round(2),
            "shares": shares[indices].round(4),
            "lifts": _lifts(routing.couplings.take(indices, axis=1)),
        }


def _lifts(couplings: Floats) -> Floats:
    """Couplings [T, I, J] as multiples of the uniform one that routing starts from."""
    lifts: Floats = couplings / couplings[0, 0, 0]
    return lifts.round(2)


def preview(picture: Picture, side: int) -> dict[str, Any]:
    image, file = Image.fromarray(picture.pixels), io.BytesIO()
    image.thumbnail((side, side))
    image.save(file, "JPEG", quality=70)
    url = "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
    return {"url": url, "width": picture.width, "height": picture.height}
