"""A small convolutional stem, which learns from the pixels along with the capsules."""

import logging
import string
from dataclasses import replace
from functools import cached_property

import numpy as np
from torch import Tensor

from capsnet.model.data.dataset import NO_CLASS, Dataset
from capsnet.model.data.loading import load
from capsnet.model.data.samples import Sample
from capsnet.model.errors import CapsnetError
from capsnet.model.images.preprocess import to_input
from capsnet.model.kinds.classifier.card import ClassifierCard
from capsnet.model.kinds.classifier.network import CapsuleNetwork
from capsnet.model.kinds.classifier.training import defaults
from capsnet.model.kinds.classifier.training.measures import choose_measures
from capsnet.model.kinds.classifier.training.negatives import Negatives
from capsnet.model.kinds.classifier.training.stem import Completed, introduce
from capsnet.model.training.generated.digits.mixture import generate
from capsnet.model.training.generated.fonts import Fonts
from capsnet.model.training.generated.negatives import load_photos
from capsnet.model.training.trainer import RunInputs

log = logging.getLogger(__name__)

_DIGITS = tuple(string.digits)
_REHEARSED = 2000  # generated images that stand in for a digit model's own training data
# Training holds the weights, their gradients and two moments, and saving and exporting copy them again.
_BYTES_PER_WEIGHT = 52
_LIBRARY_BYTES = 600e6
# A run gets one negative for every few images that it shows, up to the most. A large `--generate` raises that.
_SHOWN_FOR_A_NEGATIVE, _MOST_NEGATIVES, _SHARE_OF_GENERATED = 4, 6000, 0.4


class LearnedStem:
    def __init__(self, inputs: RunInputs[ClassifierCard]) -> None:
        self._inputs, self.device = inputs, inputs.hardware.device
        self.method = defaults.choose_preprocess(inputs.recipe, inputs.start_card)

    def load(self, samples: list[Sample]) -> None:
        inputs, recipe, start = self._inputs, self._inputs.recipe, self._inputs.start_card
        if (recipe.generate and self.method != "digit") or (recipe.fonts and not recipe.generate):
            raise CapsnetError("--fonts needs --generate, and --generate needs --preprocess digit")
        fonts, self._photos = Fonts(recipe.fonts), load_photos(recipe.negatives) if recipe.negatives else []
        data = load(samples, self.method, *defaults.choose_input(recipe, samples, start), inputs.first_labels)
        introduce(data, inputs)
        measures = choose_measures(recipe, start)
        if not (recipe.preset or start or any(a.period for a in measures)) and defaults.are_photos(data):
            log.warning("these look like photos: --preset pretrained will do much better on them")
        self.augmentation = recipe.augment or defaults.choose_augmentation(recipe, data, self.method, measures)
        self.variety = f"augmentation {self.augmentation!r}"
        self.network = CapsuleNetwork(defaults.choose_architecture(recipe, data, start))
        self.data, self.fonts = self._with_generated(data, fonts), fonts.names
        self._images = inputs.hardware.tensor(self.data.images)
        self._state_cost()

    def take(self, indices: Tensor) -> Tensor:
        return self._images[indices] / 255

    def hold_still(self) -> None:
        self.network.stem.requires_grad_(False).eval()

    def earlier_network(self) -> CapsuleNetwork:
        assert self._inputs.start
        return CapsuleNetwork.from_checkpoint(self._inputs.start)

    def complete(self) -> Completed:
        return Completed(self.network, to_input(self.data.images[self.data.validation[:16]]))

    def _with_generated(self, data: Dataset, fonts: Fonts) -> Dataset:
        recipe = self._inputs.recipe
        if self.method != "digit" or self._inputs.kept_labels != _DIGITS:
            return (
                data.with_generated(*generate(recipe.generate, data, fonts, recipe.seed)) if recipe.generate else data
            )
        count = _REHEARSED if recipe.generate is None else recipe.generate
        images, targets = generate(count, replace(data, labels=_DIGITS), fonts, recipe.seed)
        # A class that the user adds may be one of the signs that are generated as non-digits.
        wanted = (targets != NO_CLASS) | np.bool_(data.labels == _DIGITS)
        return data.with_generated(images[wanted], targets[wanted])

    @cached_property
    def negatives(self) -> Negatives | None:
        """Generating takes seconds, so it waits until the options and the data have been checked."""
        recipe, a = self._inputs.recipe, self.network.architecture
        if not self._inputs.settled.get("negatives", recipe.generate != 0):
            return None
        few = len(self.data.train) * recipe.epochs // _SHOWN_FOR_A_NEGATIVE if recipe.epochs else _MOST_NEGATIVES
        count = max(min(few, _MOST_NEGATIVES), round(_SHARE_OF_GENERATED * (recipe.generate or 0)), 1)
        return Negatives.generate(count, self._photos, self.method, a.size, a.channels, recipe.seed)

    def _state_cost(self) -> None:
        weights = sum(parameter.numel() for parameter in self.network.parameters())
        memory = _LIBRARY_BYTES + _BYTES_PER_WEIGHT * weights + self.data.images.nbytes
        log.info("the model will take %.0f MB, and training about %.1f GB of memory", 4 * weights / 1e6, memory / 1e9)
