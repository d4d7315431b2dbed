"""Give an image its labels, with as much of the network's working as is asked for. Or draw one from a pose."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from capsnet.model.arrays import Bounds, Floats, Pixels
from capsnet.model.checkpoint.attributes import read_attributes
from capsnet.model.checkpoint.card import Graph
from capsnet.model.errors import CapsnetError, check_choice
from capsnet.model.images.decode import Opened
from capsnet.model.images.preprocess import Prepared, prepare, to_input, to_picture
from capsnet.model.kinds.classifier.card import ClassifierCard
from capsnet.model.kinds.classifier.results import Capsules, Classification, ConvLayer, Explanation, Routing
from capsnet.model.options import POSE_DIM, Ink, Method, Preprocess, check_routing
from capsnet.model.tasks.base import Model, Task
from capsnet.model.tasks.capsules import input_shares, lengths_of

Detail = Literal["classify", "capsules", "routing", "explain"]

# A photo is decoded at a reduced scale. A box in one of up to `_PHOTO_SIDE` pixels keeps twice the network's side,
# and no less than `_LEAST_BOX_SIDE`, in which the digit normaliser can still tell strokes apart.
_PHOTO_SIDE, _LEAST_BOX_SIDE = 8000, 200


@dataclass(frozen=True)
class ClassifyQuery:
    """How to prepare an image, and how much to tell about it."""

    detail: Detail = "classify"
    preprocess: Preprocess = "auto"
    ink: Ink = "auto"
    iterations: int | None = None
    input_poses: bool = False
    box: Bounds | None = None

    kind = ClassifierCard

    @property
    def couplings(self) -> bool:
        return self.detail in ("routing", "explain")

    def task(self, model: Model) -> "Classify":
        return Classify(model, self)


class Classify(Task[Opened | Floats, Prepared, Classification]):
    """A source is an image, or a tensor [C, H, W] that the network takes as it is."""

    def __init__(self, model: Model, query: ClassifyQuery) -> None:
        super().__init__(model, query)
        self.query = query
        self.card = model.checkpoint.card_of(ClassifierCard)
        self.architecture = self.card.architecture
        check_choice("preprocess", query.preprocess, Preprocess)
        check_choice("ink", query.ink, Ink)
        self._method: Method = self.card.preprocess if query.preprocess == "auto" else "resize"
        if query.ink != "auto" and self._method != "digit":
            raise CapsnetError(f"ink={query.ink} is for digit normalisation, but this image is only resized: omit it")
        self._iterations = self.architecture.iterations if query.iterations is None else query.iterations
        check_routing(self._iterations, self.architecture.softmax_over)
        self.heavy, self.batch_size = self.architecture.heavy, model.engine.batch_size
        if box := query.box:
            needed = max(2 * self.architecture.size, _LEAST_BOX_SIDE)
            self.kept_side = max(self.kept_side, _PHOTO_SIDE * needed // min(box[2] - box[0], box[3] - box[1]))

    def prepare(self, source: Opened | Floats) -> Prepared:
        a = self.architecture
        if not isinstance(source, Opened):
            return Prepared(source, (0, 0, a.size, a.size))
        prepared = prepare(source, self._method, a.size, a.channels, self.query.ink, self.query.box)
        if not self.query.box:
            return prepared
        (x, y, _, _), (left, top, right, bottom) = self.query.box, prepared.source_box
        return replace(prepared, source_box=(left + x, top + y, right + x, bottom + y))

    def infer(self, inputs: Sequence[Prepared]) -> list[Classification]:
        size = self.batch_size
        return [result for start in range(0, len(inputs), size) for result in self._batch(inputs[start : start + size])]

    def _batch(self, images: Sequence[Prepared]) -> list[Classification]:
        detail, iterations = self.query.detail, self._iterations
        as_trained = iterations == self.architecture.iterations
        cheapest: Graph = "classify" if detail in ("classify", "capsules") else "trace"
        # The graph `trace10` runs ten iterations. A request for fewer takes the first ones.
        graph: Graph = cheapest if as_trained and cheapest in self.architecture.graphs else "trace10"
        outputs = self.model.engine.run(graph, np.stack([to_input(image.pixels) for image in images]))
        poses = outputs["poses"] if graph == "classify" else outputs["iteration_poses"][:, iterations - 1]
        lengths = lengths_of(poses)
        confidences = self.card.calibration.confidence(lengths).tolist()
        familiarities = outputs["familiarity"].tolist() if "familiarity" in outputs else [None] * len(images)
        results = []
        for b, image in enumerate(images):
            fields = self._verdict(poses[b], lengths[b], confidences[b], familiarities[b], image)
            if detail == "classify":
                results.append(Classification(**fields))
                continue
            fields["poses"] = poses[b]
            if not image.blank:
                familiar = fields["reason"] != "unfamiliar"
                fields |= read_attributes(self.card.attributes, poses[b, fields["label_index"]], familiar)
            if detail == "capsules":
                results.append(Capsules(**fields))
            else:
                trace = {name: output[b] for name, output in outputs.items()}
                trace |= {name: trace[name][:iterations] for name in ("couplings", "iteration_poses")}
                results.append(
                    self._explanation(fields, trace, image) if detail == "explain" else self._routing(fields, trace)
                )
        return results

    def _verdict(
        self, poses: Floats, lengths: Floats, confidence: float, familiarity: float | None, image: Prepared
    ) -> dict[str, Any]:
        values, labels, calibration = lengths.tolist(), self.card.labels, self.card.calibration
        order = sorted(range(len(values)), key=values.__getitem__, reverse=True)
        winner, reason = order[0], calibration.doubt([values[j] for j in order], confidence, familiarity)
        if image.signed and self.card.reads_digits:
            reason = reason or "several_classes"
        if any(a.is_unclear(a.read(poses[winner])[1]) for a in self.card.measures):
            reason = reason or "unclear"
        blank, as_trained = image.blank, self._iterations == self.architecture.iterations
        return {
            "model": self.model.name,
            "model_version": self.model.version,
            "status": "blank" if blank else "uncertain" if reason else "ok",
            "reason": None if blank else reason,
            "label": None if blank else labels[winner],
            "label_index": None if blank else winner,
            "confidence": None if blank or not as_trained else round(confidence, 6),
            "present": () if blank else tuple(labels[j] for j in order if values[j] >= calibration.present),
            "labels": labels,
            "probabilities": lengths,
        }

    def _routing(self, fields: dict[str, Any], trace: dict[str, Floats]) -> Routing:
        a = self.architecture
        return Routing(
            **fields,
            softmax_over=a.softmax_over,
            input_grid=a.input_grid,
            input_lengths=lengths_of(trace["input_poses"]),
            couplings=trace["couplings"],
            iteration_poses=trace["iteration_poses"],
            input_poses=trace["input_poses"] if self.query.input_poses else None,
            conv_layers=[
                ConvLayer(
                    output_grid=a.grids[k + 1],
                    window=layer.kernel,
                    stride=layer.stride,
                    output_lengths=lengths_of(trace[f"conv_layers.{k}.poses"]).ravel(),
                    couplings=trace[f"conv_layers.{k}.couplings"],
                )
                for k, layer in enumerate(a.conv_capsules)
            ],
        )

    def _explanation(self, fields: dict[str, Any], trace: dict[str, Floats], image: Prepared) -> Explanation:
        W = self.model.tensor("classes.W")
        shares = input_shares(trace["input_poses"], W, trace["couplings"], trace["iteration_poses"])
        by_cell = shares.reshape(len(shares), *self.architecture.input_grid, -1).sum(axis=3)
        contributions = np.ascontiguousarray(by_cell.transpose(0, 3, 1, 2))
        winner = int(fields["probabilities"].argmax())
        winning_pose = ClassPose(self.card.labels[winner], fields["poses"][winner])
        left, top, right, bottom = map(round, image.source_box)
        return Explanation(
            **fields,
            input_image=to_picture(image.pixels),
            source_box=(left, top, right, bottom),
            reconstruction=Reconstruct(self.model).run(winning_pose) if self.architecture.decoder else None,
            contributions=contributions[-1],
            iteration_contributions=contributions,
        )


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
