"""A finder with its pictures, as the training loop sees them."""

import hashlib
import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from capsnet.model.arrays import Raster
from capsnet.model.checkpoint.folder import SPLITS, Checkpoint
from capsnet.model.data.samples import Sample
from capsnet.model.errors import CapsnetError
from capsnet.model.images.preprocess import to_input
from capsnet.model.kinds.finder.card import ANGLE, FinderArchitecture, FinderCalibration, FinderCard
from capsnet.model.kinds.finder.labels import read_labels
from capsnet.model.kinds.finder.maps import Mapper
from capsnet.model.kinds.finder.network import FinderNetwork
from capsnet.model.kinds.finder.training.crops import Crops, crop_side
from capsnet.model.kinds.finder.training.data import Scenes, load_scenes
from capsnet.model.kinds.finder.training.objective import FinderObjective
from capsnet.model.kinds.finder.training.symmetry import Symmetry, choose_symmetry
from capsnet.model.kinds.finder.training.validation import Matched
from capsnet.model.kinds.finder.views import Pyramid
from capsnet.model.recipe import Recipe
from capsnet.model.training.generated.negatives import draw_negatives, load_photos
from capsnet.model.training.muon import Muon
from capsnet.model.training.trainer import Assessment, RunInputs, choose_schedule
from capsnet.model.training.validation import live_model

log = logging.getLogger(__name__)

# By default, for one class and for several, whose details take more pixels and longer to learn.
_SIZES, _EPOCHS = (32, 40), (8, 12)
_BATCH_PIXELS, _EPOCH = 16 * 64 * 64, 500  # an epoch is this many batches of the default size
_STEPS_FOR_A_NEGATIVE, _MOST_NEGATIVES = 2, 4000
_NEGATIVE_SIDES = 3, 6  # in typical things, at which a held-out negative is looked at
_WATCHED = 20_000_000  # pixels of validation pictures that are looked at after each epoch
_GIVEN = {"upright": Symmetry(False, 1), "mirror": Symmetry(True, 1)}  # by --augment


class FinderTrainer:
    @classmethod
    def load(cls, inputs: RunInputs[FinderCard], samples: list[Sample] | None = None) -> Self:
        recipe, start = inputs.recipe, inputs.start_card
        if samples:
            raise CapsnetError("a finder trains on label files, such as YOLO's, COCO's or a CSV of boxes, not arrays")
        if recipe.turn and recipe.augment:
            raise CapsnetError(f"--augment {recipe.augment} keeps the things upright, and --turn does not: choose one")
        labelled = read_labels(recipe.sources, recipe.direction, recipe.encoding)
        a = _choose_architecture(recipe, start.architecture if start else None, len(labelled.classes))
        photos = load_photos(recipe.negatives) if recipe.negatives else []
        return cls(inputs, a, load_scenes(labelled, a, recipe.thing_size), photos)

    def __init__(
        self, inputs: RunInputs[FinderCard], a: FinderArchitecture, data: Scenes, photos: Sequence[Raster]
    ) -> None:
        self._inputs, self._data, self._photos, recipe, hardware = inputs, data, photos, inputs.recipe, inputs.hardware
        self._side = crop_side(data.train, a.size)
        count, epochs = 2 * math.ceil(_BATCH_PIXELS / self._side**2 / 2), _EPOCHS[a.classes > 1]
        self.schedule = choose_schedule(
            inputs, _EPOCH * count, epochs=epochs, batch_size=count, learning_rate=0.004, warm_up=0.05
        )
        self._symmetry = (
            _GIVEN[recipe.augment] if recipe.augment else choose_symmetry(data.train, recipe.turn or data.directed)
        )
        self.network = network = FinderNetwork(a)
        if inputs.start:
            _copy_weights(inputs.start, network, data.labels)
        hardware.place(network)
        self.objective = FinderObjective(network)
        filters = [p for p in network.stem.parameters() if p.ndim > 1][1:]
        self.optimizer = Muon(network, filters, [{"params": [network.classes.W], "lr_scale": 4}])
        things = [(scene.shapes.classes.tolist(), scene.shapes.centres.round().tolist()) for scene in data.train]
        self.digest = hashlib.sha256(repr((data.labels, things, len(data.validation))).encode()).hexdigest()
        self._card = FinderCard(
            architecture=a,
            labels=data.labels,
            framing=data.framing,
            calibration=FinderCalibration(0.5, 0.5),
            angle=ANGLE if data.directed else None,
            **inputs.card_fields(len(data.train), len(data.validation), len(data.test), 0, ()),
        )
        log.info("training a finder on crops, %s; on %s", self._symmetry, hardware)

    @cached_property
    def _negatives(self) -> tuple[list[Pyramid], list[Pyramid]]:
        """Pictures of something else, to train on and to hold out. Print and strokes could be what is to be found."""
        if self._inputs.recipe.generate == 0:
            return [], []
        seed, channels = self._inputs.recipe.seed, self._card.architecture.channels
        count = min(math.ceil(self.schedule.total / _STEPS_FOR_A_NEGATIVE), _MOST_NEGATIVES)
        held, pictures = draw_negatives(count, self._photos, seed, strokes=False, text=False)
        pyramids = [Pyramid(pixels, (pixels.shape[1], pixels.shape[0]), channels) for pixels in pictures]
        return pyramids[held:], pyramids[:held]

    def batches(self, first: int) -> Iterator[dict[str, Tensor]]:
        hardware, a = self._inputs.hardware, self._card.architecture
        count, seed = self.schedule.batch_size // hardware.processes, (self._inputs.recipe.seed, hardware.rank)
        crops = Crops(self._data.train, self._negatives[0], a, self._symmetry, self._side, count, seed)
        for batch in crops.load(first, self.schedule.total):
            yield {name: hardware.tensor(values) for name, values in batch.items()}

    def set_mode(self, step: int) -> None:
        self.network.train()

    def validation_error(self) -> float:
        """1 - F1."""
        scenes = self._data.validation
        areas = np.cumsum([math.prod(scene.picture.size) * scene.scales[0] ** 2 for scene in scenes])
        matched = Matched.of(scenes[: np.searchsorted(areas, _WATCHED) + 1], self._mapper())
        return matched.error(matched.present())

    def assess(self) -> Assessment:
        data, mapper, size = self._data, self._mapper(), self._card.architecture.size
        validation, test = Matched.of(data.validation, mapper), Matched.of(data.test, mapper) if data.test else None
        foreign = [
            max(mapper.things(each, [side * size / max(each.size)]).lengths.max(initial=0) for side in _NEGATIVE_SIDES)
            for each in self._negatives[1]
        ]
        calibration = validation.calibration(np.array(foreign))
        card = replace(
            self._card,
            calibration=calibration,
            angle=validation.angle(calibration.present) if data.directed else None,
            validation_error=validation.error(calibration.present),
            test_error=test.error(calibration.present) if test else None,
        )
        if card.validation_error > 0.5:
            log.warning(
                "warning: it finds few of the validation things (F1 %.2f). Check that every thing in each picture is "
                "labelled, and look at `capsnet evaluate --mistakes`",
                1 - card.validation_error,
            )
        views = [scene.pyramid.view(scene.scales[0] * np.eye(2), np.zeros(2), 96, 64) for scene in data.train[:3]]
        confusion = validation.confusion(calibration.present)
        return Assessment(card, confusion, to_input(np.stack(views)), reports={SPLITS: data.table()})

    def _mapper(self) -> Mapper:
        return Mapper(live_model(self.network, self._card).engine, self._card)


def _choose_architecture(recipe: Recipe, start: FinderArchitecture | None, classes: int) -> FinderArchitecture:
    a = replace(start, classes=classes) if start else FinderArchitecture(classes, size=_SIZES[classes > 1])
    given = {"size": recipe.size, "channels": recipe.channels, "types": recipe.capsule_types}
    for name, value in (given | {"softmax_over": recipe.softmax_over, "iterations": recipe.iterations}).items():
        if start and name != "iterations" and value not in (None, getattr(a, name)):
            raise CapsnetError(f"{name} must be {getattr(a, name)}, as in the --init checkpoint")
        a = a if value is None else replace(a, **{name: value})  # type: ignore[arg-type]
    return a


def _copy_weights(start: Checkpoint, network: FinderNetwork, labels: tuple[str, ...]) -> None:
    """A class keeps its matrices if `start` knows its label."""
    tensors, W = {name: torch.tensor(value) for name, value in start.tensors().items()}, network.classes.W.data.clone()
    for label in set(labels) & set(start.card.labels):
        W[:, labels.index(label)] = tensors["classes.W"][:, start.card.labels.index(label)]
    W[:, -1] = tensors["classes.W"][:, -1]
    network.load_state_dict(tensors | {"classes.W": W})
