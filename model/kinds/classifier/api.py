"""A classifier's routes, its description, its tensors on /v2, and what the explorer page shows of it."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field

from capsnet.model.checkpoint.attributes import Attribute
from capsnet.model.images.preprocess import Prepared
from capsnet.model.kinds.classifier.architecture import Architecture, ReceptiveField
from capsnet.model.kinds.classifier.card import ClassifierArchitecture, ClassifierCard
from capsnet.model.kinds.classifier.results import Capsules, Classification, Explanation, Routing
from capsnet.model.kinds.classifier.task import Classify, ClassifyQuery, ReconstructQuery
from capsnet.model.options import MAX_ITERATIONS, POSE_DIM, Method, Preprocess
from capsnet.model.results import Grid, fields
from capsnet.model.tasks.api import Api, BoxParameters, ImageRoute, Info, InkParameters, Parameters, Signature
from capsnet.model.tasks.base import Model, Query
from capsnet.model.tasks.capsules import input_shares, lengths_of, lifts_of, map_of

_CLASSES_SHOWN, _INPUTS_SHOWN = 10, 12  # as the explorer page shows them


class ClassifyParameters(BoxParameters, InkParameters):
    asks = ClassifyQuery, "classify"

    preprocess: Preprocess = Field(
        "auto", description="`auto`: what the training images went through. `resize`: channels and size only."
    )


class CapsulesParameters(ClassifyParameters):
    asks = ClassifyQuery, "capsules"


class ExplainParameters(ClassifyParameters):
    asks = ClassifyQuery, "explain"


class RoutingParameters(ClassifyParameters):
    asks = ClassifyQuery, "routing"

    iterations: int | None = Field(None, ge=1, le=MAX_ITERATIONS, description="By default, as trained.")
    input_poses: bool = Field(False, description="Add the input capsules.")


class ReconstructParameters(Parameters):
    asks = (ReconstructQuery,)


class ModelInfo(Info):
    input_size: int = Field(description="The network reads squares of this side.")
    channels: int
    preprocess: Method
    architecture: ClassifierArchitecture
    input_grid: Grid
    receptive_field: ReceptiveField
    attributes: tuple[Attribute, ...] = Field(description="The poses' named dimensions.")
    several_labels: bool = Field(description="Whether more than one present class is an `ok` answer.")


class ClassifierApi(Api):
    listed_as, info = "models", ModelInfo
    routes = (
        ImageRoute("classify", "The label and each class's probability", ClassifyParameters, Classification),
        ImageRoute("capsules", "Also each class's pose", CapsulesParameters, Capsules),
        ImageRoute("routing", "Also every iteration's couplings", RoutingParameters, Routing),
        ImageRoute("explain", "Each grid cell's share of each class", ExplainParameters, Explanation),
    )

    def describe(self, model: Model, **more: object) -> Info:
        card = model.checkpoint.card_of(ClassifierCard)
        return super().describe(model, input_size=card.architecture.size, several_labels=card.calibration.several)

    def signature(self, model: Model) -> Signature:
        card = model.checkpoint.card_of(ClassifierCard)
        a = card.architecture
        return Signature(
            outputs={
                "label": None,
                "status": None,
                "probabilities": (a.classes,),
                "poses": (a.classes, POSE_DIM),
                "couplings": (a.iterations, math.prod(a.input_grid), a.classes),
                "confidence": (),
                "attributes": (len(card.attributes),),
                "margins": (len(card.measures),),
            },
            options=("ink", "preprocess", "box"),
            route=lambda wanted: RoutingParameters if "couplings" in wanted else CapsulesParameters,
            pixels=[a.channels, a.size, a.size],
        )

    def explorer_query(self, preprocess: Preprocess) -> Query:
        return ClassifyQuery("explain", preprocess)

    def explored(self, task: Classify, prepared: Prepared, all_inputs: bool) -> dict[str, Any]:
        [explanation] = task.infer([prepared])
        [routing] = replace(task.query, detail="routing", input_poses=True).task(task.model).infer([prepared])
        assert isinstance(explanation, Explanation) and isinstance(routing, Routing) and routing.input_poses is not None
        W, c, v = task.model.tensor("classes.W"), routing.couplings[-1:], routing.poses[None]
        [shares] = input_shares(routing.input_poses, W, c, v)  # [I, J]
        indices = np.arange(len(shares))
        if not all_inputs:  # only the strongest supporters of the longest classes
            longest = np.argsort(-routing.probabilities)[:_CLASSES_SHOWN]
            indices = np.unique(np.argsort(-shares[:, longest], axis=0)[:_INPUTS_SHOWN])
        return fields(explanation) | {
            "contributions": None,
            "iteration_contributions": explanation.iteration_contributions.round(4),
            "iteration_lengths": lengths_of(routing.iteration_poses).round(4),
            "maps": _layer_maps(task.architecture, routing),
            "inputs": {
                "indices": indices,
                "lengths": routing.input_lengths[indices].round(2),
                "shares": shares[indices].round(4),
                "lifts": lifts_of(routing.couplings.take(indices, axis=1)),
            },
        }


def _layer_maps(a: ClassifierArchitecture, routing: Routing) -> list[dict[str, Any]]:
    """One for each type of each convolutional capsule layer, in the pixels of the network's input."""
    maps = []
    for k, layer in enumerate(routing.conv_layers, 1):
        assert isinstance(a, Architecture)
        field = replace(a, conv_capsules=a.conv_capsules[:k], classes=1).receptive_field
        start, lengths = field.offset + (field.size - field.stride) / 2, layer.output_lengths.reshape(layer.output_grid)
        maps += [map_of(f"layer {k} #{t}", lengths[..., t], start, field.stride) for t in range(lengths.shape[2])]
    return maps
