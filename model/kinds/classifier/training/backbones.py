"""Choose a run's backbone and the size of its input, and check that they suit each other."""

import math
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from capsnet.model.errors import CapsnetError
from capsnet.model.kinds.classifier.backbone import FrozenBackbone
from capsnet.model.kinds.classifier.pretrained_architecture import Backbone
from capsnet.model.kinds.classifier.training.hub import DEFAULT_BACKBONE, first_line, load_backbone
from capsnet.model.recipe import Recipe

_USUAL_SIZE = 224
_REPEATABLE = 1e-3  # two passes over one image differ by less than this, unless the backbone draws random numbers


def recorded(backbone: Backbone) -> dict[str, Any]:
    """What a state keeps of its backbone, so that the run resumes on the same features."""
    return {
        name: getattr(backbone, name) for name in ("revision", "mean", "deviation", "bgr", "weighting", "quantised")
    }


def choose_backbone(recipe: Recipe, settled: dict[str, Any]) -> tuple[FrozenBackbone, int]:
    """With the input's size. `settled` is what a resumed run recorded, and is empty for a new one."""
    plain = load_backbone(recipe.backbone or DEFAULT_BACKBONE, settled)
    size = recipe.size or settled.get("size", _USUAL_SIZE)
    feature_shape(plain, size)
    weighting: Any = settled.get("weighting") or (
        "attention" if plain.has_class_attention(_test_image(size)) else "photo"
    )
    description = replace(plain.description, weighting=weighting, quantised=settled.get("quantised", True))
    return FrozenBackbone(plain.model, description), size


@torch.no_grad()
def feature_shape(backbone: FrozenBackbone, size: int) -> tuple[int, int]:
    """Of one image's features."""
    name, native = backbone.description.name, backbone.description.config.get("image_size")
    problem = f"the backbone {name!r} cannot take --size {size}"
    try:
        first, second = (backbone(_test_image(size))[0] for _ in range(2))
    except Exception as error:  # each kind of model fails in its own way
        advice = f". It was made for --size {native}" if isinstance(native, int) and native != size else ""
        raise CapsnetError(f"{problem} ({first_line(error)}){advice}") from None
    if not (first - second).abs().max() < _REPEATABLE:
        raise CapsnetError(
            f"the backbone {name!r} gives other features each time it sees an image, as one that masks patches at "
            "random does: choose another"
        )
    rows, columns = first.shape
    if size % math.isqrt(rows - 1):
        raise CapsnetError(f"{problem}: give a multiple of its stride, such as {_USUAL_SIZE}")
    return rows, columns


def _test_image(size: int) -> Tensor:
    return torch.linspace(0, 1, 3 * size * size).view(1, 3, size, size)
