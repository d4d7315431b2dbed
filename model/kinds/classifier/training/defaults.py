"""Settle what the user left open about the network and its input. `start` is the card of the `--init` checkpoint."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar, cast

import numpy as np

from capsnet.model.checkpoint.attributes import Attribute
from capsnet.model.data.dataset import Catalogue, Dataset
from capsnet.model.data.loading import survey
from capsnet.model.data.samples import Sample
from capsnet.model.errors import CapsnetError
from capsnet.model.kinds.classifier.architecture import MAX_SIZE, MIN_SIZE, Architecture
from capsnet.model.kinds.classifier.card import ClassifierCard
from capsnet.model.kinds.classifier.training.measures import choose_measures
from capsnet.model.options import Augmentation, ClassifierPreset, Method, SoftmaxAxis
from capsnet.model.recipe import Recipe

T = TypeVar("T")

# Shades, of 255, from an image's median. Most of a scan lies within the first, and most of a drawing or a
# screenshot within the second. A photo's plain background has more grain and shading than that.
_PAPER, _FLAT = 12, 2
_FOLLOWS = 0.5  # the correlation from which a measure is taken for a place, which a shift would falsify
_MOST_MIRRORED = 2000  # training images; with more, mirrored copies would double a long wait for little


def given(option: T | None, default: T) -> T:
    return default if option is None else option


def check_options(recipe: Recipe, start: ClassifierCard | None) -> None:
    if recipe.keep_classes and not start:
        raise CapsnetError("--keep-classes needs --init, which names the model whose classes to keep")
    if recipe.keep_classes and recipe.capsule_types:
        raise CapsnetError("--capsule-types starts the capsules afresh, so it cannot go with --keep-classes")
    if recipe.backbone and (start or recipe.preset != "pretrained"):
        raise CapsnetError("--backbone needs --preset pretrained, and no --init: that checkpoint brings its own stem")
    if recipe.size is not None and not MIN_SIZE <= recipe.size <= MAX_SIZE:
        fault = "small" if recipe.size < MIN_SIZE else "large"
        raise CapsnetError(f"size {recipe.size} is too {fault}: it must be from {MIN_SIZE} to {MAX_SIZE}")
    for name in ("size", "channels"):
        if start and getattr(recipe, name) not in (None, fixed := getattr(start.architecture, name)):
            raise CapsnetError(f"--{name} must be {fixed}, as in the --init checkpoint")
    if recipe.attributes and choose_preprocess(recipe, start) != "digit":
        raise CapsnetError("--attributes measures the strokes of a character, so it needs --preprocess digit")
    _check_measuring(recipe, start)


def _check_measuring(recipe: Recipe, start: ClassifierCard | None) -> None:
    measures = choose_measures(recipe, start)
    if measures and recipe.attributes:
        raise CapsnetError("--attributes names the dimensions that measures would take: leave it out")
    if any(a.period for a in measures) and recipe.augment in ("mirror", "photo"):
        raise CapsnetError(f"--augment {recipe.augment} mirrors images, which would falsify a measure that wraps")
    if any(a.turning for a in measures) and choose_preset(recipe, start) == "pretrained":
        raise CapsnetError(
            "--turn needs a stem that learns, since a frozen backbone hardly knows angles: leave --preset out"
        )
    if any(a.turning for a in measures) and choose_preprocess(recipe, start) == "pad":
        raise CapsnetError("the bars of --preprocess pad would turn too, and give the angle away: use crop with --turn")


def check_for_data(recipe: Recipe, data: Catalogue, start: ClassifierCard | None) -> None:
    """Refuse the options that assume one label, or one picture, to an image."""
    if recipe.keep_classes and start and (data.several or start.calibration.several):
        raise CapsnetError("--keep-classes is for one label an image: give the model's earlier data as another source")
    measures = choose_measures(recipe, start)
    if len(data.labels) < 2 and not measures:
        raise CapsnetError(f"training needs readable images of at least 2 classes, and found {list(data.labels)}")
    if (data.several and (recipe.attributes or measures)) or (measures and any(one.parts for one in data.samples)):
        raise CapsnetError(
            "--attributes, --measure and --turn describe a whole image, so they are for one label an image"
        )
    only_moves = choose_preprocess(recipe, start) != "digit" and recipe.augment in (None, "none", "shift", "mirror")
    if not only_moves and any(sample.parts for sample in data.samples):
        raise CapsnetError(
            "separate pictures must stay aligned with their images: "
            "use preprocess 'resize' or 'pad', and augment 'none', 'shift' or 'mirror'"
        )


def choose_preset(recipe: Recipe, start: ClassifierCard | None) -> ClassifierPreset:
    return start.architecture.preset if start else cast(ClassifierPreset, recipe.preset or "compact")


def choose_preprocess(recipe: Recipe, start: ClassifierCard | None) -> Method:
    if recipe.turn and not (start and start.preprocess == "digit"):  # resizing an oblong picture changes its angles
        return given(recipe.preprocess, "crop")
    usual: Method = "pad" if recipe.preset == "pretrained" else "digit" if "mnist" in recipe.sources else "resize"
    return given(recipe.preprocess, start.preprocess if start else usual)


def names_strokes(recipe: Recipe, start: ClassifierCard | None) -> bool:
    """Whether the poses name the strokes. Fine-tuning on characters keeps that, unless there are measures."""
    named = start is not None and bool(start.attributes) and not choose_measures(recipe, start)
    return given(recipe.attributes, named and choose_preprocess(recipe, start) == "digit")


def choose_routing(recipe: Recipe, start: ClassifierCard | None, classes: int) -> tuple[SoftmaxAxis, int]:
    """With a single class, a softmax over parents is always 1, and would route nothing."""
    return (
        given(
            recipe.softmax_over, start.architecture.softmax_over if start else "parents" if classes > 1 else "inputs"
        ),
        given(recipe.iterations, start.architecture.iterations if start else 3),
    )


def choose_input(recipe: Recipe, samples: list[Sample], start: ClassifierCard | None) -> tuple[int, int]:
    """The side and the channels of a learned stem's input."""
    if start:
        return start.architecture.size, start.architecture.channels
    side, channels = (28, 1) if choose_preprocess(recipe, start) == "digit" else survey(samples)
    largest = 32 if recipe.preset == "paper" or choose_measures(recipe, start) else 48
    return given(recipe.size, min(max(side, 28), largest)), given(recipe.channels, channels)


def choose_architecture(recipe: Recipe, data: Dataset, start: ClassifierCard | None) -> Architecture:
    """For a learned stem."""
    classes, (softmax_over, iterations) = len(data.labels), choose_routing(recipe, start, len(data.labels))
    if start:
        a = start.architecture
        assert isinstance(a, Architecture)
        decoder = given(recipe.decoder, a.decoder)
        a = replace(a, classes=classes, softmax_over=softmax_over, iterations=iterations, decoder=decoder)
    else:
        preset, (_, channels, size, _) = choose_preset(recipe, start), data.images.shape
        assert preset != "pretrained"
        decoder = given(recipe.decoder, True)
        a = Architecture.from_preset(preset, size, channels, classes, softmax_over, iterations, decoder)
        if preset == "compact" and choose_measures(recipe, start):
            a = a.for_measuring()
    return a.with_types(recipe.capsule_types)


def choose_augmentation(
    recipe: Recipe, data: Dataset, method: Method, measures: Sequence[Attribute] = ()
) -> Augmentation:
    """Mirror only where the class cannot be a character or a direction, and change nothing that may be measured."""
    turns = any(a.turning for a in measures)  # which also shifts the images
    if measures and not all(a.period for a in measures):
        return "none" if turns or any(_is_a_place(a.name, data) for a in measures) else "shift"
    if measures and not turns:
        return "zoom"
    if measures:  # of several classes, colour may be what tells them apart
        return "colour" if len(data.labels) == 1 else "light"
    if data.parts is not None:
        return "shift"
    if method == "digit":
        return "digit"
    if recipe.sources[0] == "fashion-mnist":
        return "mirror"
    upright = _are_sided(data.labels) or data.images.shape[1] == 1 or _share_within(_PAPER, data) > 0.6
    return "upright" if upright else "photo"


def _is_a_place(name: str, data: Dataset) -> bool:
    """Whether a measure follows where in its image the contrast lies."""
    rows = [row for row in data.train[:2000] if data.samples[row].values.get(name) is not None]
    if len(rows) < 3:
        return False
    grey, values = data.images[rows].mean(axis=1), [data.samples[row].values[name] for row in rows]
    contrast, places = np.abs(grey - np.median(grey, axis=(1, 2), keepdims=True)) + 1e-3, np.arange(grey.shape[1])
    centres = [contrast.sum(axis=axis) @ places / contrast.sum(axis=(1, 2)) for axis in (1, 2)]
    with np.errstate(all="ignore"):
        return bool((np.abs(np.corrcoef([values, *centres])[0, 1:]) > _FOLLOWS).any())


def choose_mirroring(recipe: Recipe, data: Catalogue) -> bool:
    """Whether a pretrained stem also sees each training image mirrored."""
    if recipe.augment:
        return recipe.augment == "mirror"
    return (
        len(data.train) <= _MOST_MIRRORED
        and not _are_sided(data.labels)
        and not any(one.values for one in data.samples)
    )


def _are_sided(labels: tuple[str, ...]) -> bool:
    return any(len(label) < 3 or re.search(r"\d|left|right", label.lower()) for label in labels)


def are_photos(data: Dataset) -> bool:
    return data.images.shape[1] == 3 and _share_within(_FLAT, data) < 0.3


def _share_within(shades: int, data: Dataset) -> float:
    """The share of a typical image that is about one shade."""
    grey = data.images[data.train[:: max(1, len(data.train) // 200)]].mean(axis=1)
    return float((np.abs(grey - np.median(grey, axis=(1, 2), keepdims=True)) < shades).mean())
