"""Augmentation, and how it is chosen."""

from types import SimpleNamespace
from typing import get_args

import numpy as np
import pytest
import torch

from capsnet.model.kinds.classifier.training import defaults
from capsnet.model.kinds.classifier.training.augmentation import augment
from capsnet.model.kinds.classifier.training.measures import choose_measures
from capsnet.model.options import Augmentation
from capsnet.model.recipe import Recipe


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("kind", get_args(Augmentation))
def test_only_two_kinds_mirror(kind, device):
    torch.manual_seed(0)
    images = torch.zeros(200, 3, 28, 28, device=device)
    images[..., 6:22, 4:10] = 1
    changed = augment(images, kind)
    mirrored = changed[..., 14:].sum(dim=(1, 2, 3)) > changed[..., :14].sum(dim=(1, 2, 3))
    assert changed.shape == images.shape and 0 <= changed.min() <= changed.max() <= 1
    assert torch.equal(changed, images) == (kind == "none")
    assert mirrored.any() == (kind in ("mirror", "photo"))


@pytest.mark.parametrize(
    ("labels", "channels", "kind"),
    [
        (("cat", "dog"), 3, "photo"),
        (("cat", "dog"), 1, "upright"),
        (("2", "5"), 3, "upright"),
        (("turn left", "stop"), 3, "upright"),
    ],
)
def test_characters_and_directions_are_never_mirrored(labels, channels, kind):
    images = np.random.default_rng(0).integers(0, 256, (9, channels, 28, 28), np.uint8)
    data = SimpleNamespace(labels=labels, images=images, train=np.arange(9), parts=None)
    assert defaults.choose_augmentation(Recipe(("folder",)), data, "resize") == kind


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({"measure": ("view:360",)}, "zoom"),
        ({"turn": True}, "light"),
        ({"measure": ("size",)}, "shift"),
        ({"measure": ("size",), "turn": True}, "none"),
    ],
)
def test_what_may_be_measured_is_never_changed(options, kind):
    recipe, data = Recipe(("folder",), **options), SimpleNamespace(labels=("cat", "dog"), parts=None, train=[])
    assert defaults.choose_augmentation(recipe, data, "resize", choose_measures(recipe, None)) == kind
