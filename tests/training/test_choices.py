"""Augmentation, calibration and the measures of `capsnet evaluate`."""

from types import SimpleNamespace
from typing import get_args

import numpy as np
import pytest
import torch

from capsnet.model.architecture import Architecture
from capsnet.model.options import Augmentation
from capsnet.model.training import defaults
from capsnet.model.training.augmentation import augment
from capsnet.model.training.calibration import calibrate
from capsnet.model.training.evaluation import calibration_error, spread_and_lift
from capsnet.model.training.recipe import Recipe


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
    data = SimpleNamespace(labels=labels, images=images, train=np.arange(9))
    architecture = Architecture.from_preset("compact", 28, channels, 2, "parents", 3, False)
    assert defaults.choose_schedule(Recipe("folder"), data, architecture, "resize").augment == kind


def test_calibration_recovers_the_true_odds():
    random = np.random.default_rng(0)
    lengths = random.random((20_000, 4), np.float32)
    targets = (8 * lengths + random.gumbel(size=lengths.shape)).argmax(axis=1)
    assert calibrate(lengths, targets).sharpness == pytest.approx(8, rel=0.08)


def test_calibration_error_by_hand():
    confidence, right = np.array([0.9, 0.9, 0.5, 0.5]), np.array([1, 1, 0, 0])
    assert calibration_error(confidence, right) == pytest.approx((0.1 + 0.5) / 2)


def test_spread_and_lift_by_hand():
    """The weighted votes are 0.5, 0.25, 0.2 and 0.05, so three inputs pass 80%."""
    c = np.array([[[0.5, 0.5]] * 4, [[1, 0], [0.5, 0.5], [0.8, 0.2], [0.5, 0.5]]])
    routing = SimpleNamespace(
        input_poses=np.array([[0.5], [0.5], [0.25], [0.1]]),
        couplings=c,
        poses=np.array([[0.5], [0.1]]),
        probabilities=np.array([0.5, 0.1]),
    )
    lift = (0.5 * 1 + 0.25 * 0.5 + 0.2 * 0.8 + 0.05 * 0.5) / 0.5
    assert spread_and_lift(routing, np.ones((4, 2, 1, 1))) == (3, pytest.approx(lift))
