"""Draw an image from one class's pose."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from capsnet.model.arrays import Floats, Pixels
from capsnet.model.errors import CapsnetError
from capsnet.model.images.preprocess import to_picture
from capsnet.model.kinds.classifier.card import ClassifierCard
from capsnet.model.options import POSE_DIM
from capsnet.model.tasks.base import Task
from capsnet.model.tasks.model import Model


@dataclass(frozen=True)
class ClassPose:
    label: str
    pose: Floats | Sequence[float]


@dataclass(frozen=True)
class ReconstructQuery:
    detail = "reconstruct"
    kind = ClassifierCard
    couplings = False

    def task(self, model: Model) -> "Reconstruct":
        return Reconstruct(model)


class Reconstruct(Task[ClassPose, Floats, Pixels]):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.card = model.checkpoint.card_of(ClassifierCard)
        if not self.card.architecture.decoder:
            raise CapsnetError(f"the model {model.name!r} has no decoder: train one with --decoder")

    def prepare(self, source: ClassPose) -> Floats:
        """[J, 16], with every other class's pose zero."""
        labels = self.card.labels
        if source.label not in labels:
            raise CapsnetError(f"unknown label {source.label!r}: the known ones are {', '.join(labels)}")
        masked = np.zeros((len(labels), POSE_DIM), np.float32)
        masked[labels.index(source.label)] = source.pose
        return masked

    def infer(self, inputs: Sequence[Floats]) -> list[Pixels]:
        return [to_picture(np.rint(255 * self.model.engine.run("decoder", one[None])["images"][0])) for one in inputs]
