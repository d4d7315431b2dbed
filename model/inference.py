"""A loaded checkpoint: prepared images in, results out. `Predictor` and the service both stand on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from capsnet.model.architecture import POSE_DIM, check_routing
from capsnet.model.arrays import Floats, Pixels
from capsnet.model.checkpoint import Checkpoint
from capsnet.model.contributions import input_shares
from capsnet.model.engines.base import Engine, Graph
from capsnet.model.errors import CapsnetError
from capsnet.model.images.decode import Opened
from capsnet.model.images.preprocess import Prepared, prepare, to_input
from capsnet.model.options import Ink, Method, Preprocess
from capsnet.model.results import Capsules, Classification, ConvLayer, Explanation, Routing

Detail = Literal["classify", "capsules", "routing", "explain"]


@dataclass(frozen=True)
class Query:
    """What to do with an image. Images with equal queries can share a batch."""

    detail: Detail = "classify"
    preprocess: Preprocess = "auto"
    ink: Ink = "auto"
    iterations: int | None = None
    input_poses: bool = False


class Model:
    def __init__(self, checkpoint: Checkpoint, engine: Engine) -> None:
        self.checkpoint = checkpoint
        self.engine = engine
        self.name = checkpoint.name
        self.card = checkpoint.card
        self.architecture = checkpoint.card.architecture
        self.version = checkpoint.sha256[:12]

    @cached_property
    def W(self) -> Floats:
        return self.checkpoint.tensors()["classes.W"]

    def check(self, query: Query) -> None:
        for name, value, choices in (("preprocess", query.preprocess, Preprocess), ("ink", query.ink, Ink)):
            if value not in get_args(choices):
                raise CapsnetError(f"{name} must be one of {', '.join(get_args(choices))}, not {value!r}")
        if query.ink != "auto" and self._method(query) != "digit":
            raise CapsnetError(f"ink={query.ink} is for digit normalisation, but this image is only resized: omit it")
        if query.iterations is not None:
            check_routing(query.iterations, self.architecture.softmax_over)

    def prepare(self, opened: Opened, query: Query) -> Prepared:
        return prepare(opened, self._method(query), self.architecture.size, self.architecture.channels, query.ink)

    def infer(self, images: Sequence[Prepared], query: Query) -> list[Classification]:
        iterations = query.iterations or self.architecture.iterations
        graph: Graph = "classify" if query.detail in ("classify", "capsules") else "trace"
        if iterations != self.architecture.iterations:
            graph = "trace10"  # an iteration does not depend on those that follow it
        results = []
        for start in range(0, len(images), self.engine.batch_size):
            batch = images[start : start + self.engine.batch_size]
            outputs = self.engine.run(graph, np.stack([to_input(image.pixels) for image in batch]))
            poses = outputs["poses"] if graph == "classify" else outputs["iteration_poses"][:, iterations - 1]
            lengths = _lengths(poses)
            confidences = self.card.calibration.confidence(lengths).tolist()
            for b, image in enumerate(batch):
                fields = self._verdict(lengths[b], None if graph == "trace10" else confidences[b], image.blank)
                if query.detail == "classify":
                    results.append(Classification(**fields))
                elif query.detail == "capsules":
                    results.append(Capsules(**fields, poses=poses[b]))
                else:
                    trace = {name: output[b] for name, output in outputs.items()}
                    trace |= {name: trace[name][:iterations] for name in ("couplings", "iteration_poses")}
                    fields["poses"] = poses[b]
                    explain = query.detail == "explain"
                    results.append(
                        self._explanation(fields, trace, image) if explain else self._routing(fields, trace, query)
                    )
        return results

    def reconstruct(self, label_index: int, pose: Floats) -> Pixels:
        masked = np.zeros((1, self.architecture.classes, POSE_DIM), np.float32)
        masked[0, label_index] = pose
        return _picture(np.rint(255 * self.engine.run("decoder", masked)["images"][0]))

    def _method(self, query: Query) -> Method:
        return self.card.preprocess if query.preprocess == "auto" else "resize"

    def _verdict(self, lengths: Floats, confidence: float | None, blank: bool) -> dict[str, Any]:
        values = lengths.tolist()
        longest, second = sorted(values, reverse=True)[:2]
        winner, calibration = values.index(longest), self.card.calibration
        reason = (
            "no_class" if longest < calibration.present else "several_classes" if second > calibration.rival else None
        )
        return {
            "model": self.name,
            "model_version": self.version,
            "status": "blank" if blank else "uncertain" if reason else "ok",
            "reason": None if blank else reason,
            "label": None if blank else self.card.labels[winner],
            "label_index": None if blank else winner,
            "confidence": None if blank or confidence is None else round(confidence, 6),
            "labels": self.card.labels,
            "probabilities": lengths,
        }

    def _routing(self, fields: dict[str, Any], trace: dict[str, Floats], query: Query) -> Routing:
        a = self.architecture
        return Routing(
            **fields,
            softmax_over=a.softmax_over,
            input_grid=a.input_grid,
            input_lengths=_lengths(trace["input_poses"]),
            couplings=trace["couplings"],
            iteration_poses=trace["iteration_poses"],
            input_poses=trace["input_poses"] if query.input_poses else None,
            conv_layers=[
                ConvLayer(
                    output_grid=a.grids[k + 1],
                    window=layer.kernel,
                    stride=layer.stride,
                    output_lengths=_lengths(trace[f"conv_layers.{k}.poses"]).ravel(),
                    couplings=trace[f"conv_layers.{k}.couplings"],
                )
                for k, layer in enumerate(a.conv_capsules)
            ],
        )

    def _explanation(self, fields: dict[str, Any], trace: dict[str, Floats], image: Prepared) -> Explanation:
        shares = input_shares(trace["input_poses"], self.W, trace["couplings"], trace["iteration_poses"])
        by_cell = shares.reshape(len(shares), *self.architecture.input_grid, -1).sum(axis=3)
        contributions = np.ascontiguousarray(by_cell.transpose(0, 3, 1, 2))
        winner = int(fields["probabilities"].argmax())
        left, top, right, bottom = map(round, image.source_box)
        return Explanation(
            **fields,
            input_image=_picture(image.pixels),
            source_box=(left, top, right, bottom),
            reconstruction=self.reconstruct(winner, fields["poses"][winner]) if self.architecture.decoder else None,
            contributions=contributions[-1],
            iteration_contributions=contributions,
        )


def _lengths(capsules: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("...e,...e->...", capsules, capsules))
    return np.minimum(lengths, 1)  # rounding can carry a saturated capsule just past it


def _picture(planes: Pixels | Floats) -> Pixels:
    """[C, H, W] to [H, W] or [H, W, 3]."""
    return (planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0)).astype(np.uint8, order="C")
