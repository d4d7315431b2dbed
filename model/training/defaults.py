"""Settle the options that the user left open."""

import re
from dataclasses import replace
from typing import TypeVar

import numpy as np

from capsnet.model.architecture import Architecture
from capsnet.model.card import Card
from capsnet.model.errors import CapsnetError
from capsnet.model.options import Augmentation, Method
from capsnet.model.training.data.loading import Dataset, survey
from capsnet.model.training.data.samples import Sample
from capsnet.model.training.recipe import Recipe, Schedule

T = TypeVar("T")


def _given(option: T | None, default: T) -> T:
    return default if option is None else option


def choose_preprocess(recipe: Recipe, start: Card | None) -> Method:
    return _given(recipe.preprocess, start.preprocess if start else "digit" if recipe.data == "mnist" else "resize")


def choose_architecture(recipe: Recipe, samples: list[Sample], start: Card | None) -> Architecture:
    """`start` is the card of the `--init` checkpoint."""
    classes = max(2, len({sample.label for sample in samples if sample.split == "train"}))
    if start:
        a = start.architecture
        for name in ("preset", "size", "channels"):
            if getattr(recipe, name) not in (None, getattr(a, name)):
                raise CapsnetError(f"--{name} must be {getattr(a, name)}, as in the --init checkpoint")
        return replace(
            a,
            classes=classes,
            softmax_over=_given(recipe.softmax_over, a.softmax_over),
            iterations=_given(recipe.iterations, a.iterations),
            decoder=_given(recipe.decoder, a.decoder),
        )
    side, channels = (28, 1) if choose_preprocess(recipe, start) == "digit" else survey(samples)
    return Architecture.from_preset(
        _given(recipe.preset, "compact"),
        size=_given(recipe.size, min(max(side, 28), 32 if recipe.preset == "paper" else 48)),
        channels=_given(recipe.channels, channels),
        classes=classes,
        softmax_over=_given(recipe.softmax_over, "parents"),
        iterations=_given(recipe.iterations, 3),
        decoder=_given(recipe.decoder, True),
    )


def choose_schedule(recipe: Recipe, data: Dataset, architecture: Architecture, method: Method) -> Schedule:
    count = len(data.train)
    return Schedule(
        epochs=_given(recipe.epochs, min(max(round(200_000 / count), 10), 100)),
        batch_size=_given(recipe.batch_size, 128 if count >= 20_000 else 64 if count >= 2000 else 32),
        learning_rate=_given(recipe.learning_rate, 3e-3 if architecture.batch_norm else 1e-3),
        dropout=_given(recipe.dropout, 0.4 if architecture.preset == "compact" else 0),
        augment=_given(recipe.augment, _augmentation(recipe, data, method)),
        seed=recipe.seed,
    )


def _augmentation(recipe: Recipe, data: Dataset, method: Method) -> Augmentation:
    """Mirror only where the class cannot be a character or a direction."""
    if method == "digit":
        return "digit"
    if recipe.data == "fashion-mnist":
        return "mirror"
    sided = any(len(label) < 3 or re.search(r"\d|left|right", label.lower()) for label in data.labels)
    return "upright" if sided or data.images.shape[1] == 1 or _is_mostly_paper(data) else "photo"


def _is_mostly_paper(data: Dataset) -> bool:
    """Whether most of a typical image is one flat shade, as in scans and drawings."""
    grey = data.images[data.train[:: max(1, len(data.train) // 200)]].mean(axis=1)
    return bool((np.abs(grey - np.median(grey, axis=(1, 2), keepdims=True)) < 12).mean() > 0.6)
