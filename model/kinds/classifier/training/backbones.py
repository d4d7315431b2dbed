"""Choose a run's backbone and the size of its input, and check that they suit each other."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from capsnet.model.errors import CapsnetError
from capsnet.model.kinds.classifier.backbone import FrozenBackbone
from capsnet.model.kinds.classifier.pretrained_architecture import Backbone, Weighting
from capsnet.model.kinds.classifier.training.hub import DEFAULT_BACKBONE, first_line, load_backbone
from capsnet.model.kinds.classifier.training.normalisation import measure_normalisation, stated_normalisation
from capsnet.model.recipe import Recipe

_USUAL_SIZE = 224
_SIZES = {"dinov2": 168}  # by the model's type, where a smaller input does about as well in half the time
_REPEATABLE = 1e-3  # two passes over one image differ by less than this, unless the backbone draws random numbers


def origin_of(backbone: Backbone) -> str:
    """What a state records of its backbone. Release 2, whose cells counted evenly, recorded only the revision."""
    if backbone.weighting == "even":
        return backbone.revision
    return f"{backbone.revision} {backbone.mean} {backbone.deviation} {backbone.bgr}"


def choose_backbone(recipe: Recipe, resumed_origin: str | None) -> tuple[FrozenBackbone, int]:
    """With the input's size. A resumed run gets the revision that it began with, and goes on as it began."""
    name, (revision, _, details) = recipe.backbone or DEFAULT_BACKBONE, (resumed_origin or "").partition(" ")
    if revision and not details:
        return load_backbone(name, stated_normalisation, revision), recipe.size or _USUAL_SIZE
    plain = load_backbone(name, measure_normalisation, revision)
    size = recipe.size or _SIZES.get(plain.description.config["model_type"], _USUAL_SIZE)
    feature_shape(plain, size)
    weighting: Weighting = "attention" if plain.has_class_attention(_test_image(size)) else "photo"
    return FrozenBackbone(plain.model, replace(plain.description, weighting=weighting, quantised=True)), size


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
