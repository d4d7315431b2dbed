"""What a finder in training finds in its held-out pictures, and the thresholds and margins that follow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from capsnet.model.arrays import Floats, Integers
from capsnet.model.checkpoint.attributes import Attribute, errors_and_magnitude, with_margins
from capsnet.model.kinds.finder.card import ANGLE, FinderCalibration
from capsnet.model.kinds.finder.maps import Capsules, Mapper
from capsnet.model.kinds.finder.matching import Found, Tally, match
from capsnet.model.kinds.finder.training.scenes import Scene

_CANDIDATES = np.arange(20, 81) / 100  # of `present`
_BLUR = 0.04  # a threshold's F1 is averaged with that of its neighbours within about this
# With few things, F1 hardly tells thresholds apart. This many things' worth of F1 pulls towards the usual one.
_USUAL, _PULL = 0.45, 15
_PRECISION = 0.98  # of the things that are `ok`, as far as `_HIGHEST_THRESHOLD` allows
_HIGHEST_THRESHOLD = 0.75  # since labels are often missing, a higher one would only doubt what is right
_PASSING = 0.01  # of the pictures of something else may hold a thing that is `ok`


@dataclass(frozen=True)
class Matched:
    """The things that were found in some scenes."""

    scenes: Sequence[Scene]
    things: list[Capsules]
    matches: list[Integers]
    tally: Tally

    @classmethod
    def of(cls, scenes: Sequence[Scene], mapper: Mapper) -> Self:
        card, things = mapper.card, [mapper.things(scene.pyramid, scene.scales) for scene in scenes]
        rows = []
        for scene, each in zip(scenes, things, strict=True):
            found = Found(each.classes, each.lengths, each.boxes.clip(0, np.tile(scene.picture.size, 2)), each.centres)
            matches = match(found, scene.picture, card.framing.thing_size(max(scene.picture.size)))
            rows.append((found, scene.picture, matches))
        return cls(scenes, things, [row[2] for row in rows], Tally.of(rows, len(card.labels)))

    def error(self, present: float) -> float:
        return 1 - self.tally.at(present)[2]

    def present(self) -> float:
        f1 = np.array([self.tally.at(threshold)[2] for threshold in _CANDIDATES])
        weights = np.exp(-(((_CANDIDATES[:, None] - _CANDIDATES) / _BLUR) ** 2) / 2)
        pull = _PULL * (_CANDIDATES - _USUAL) ** 2 / max(self.tally.true_counts.sum(), 1)
        return float(_CANDIDATES[np.argmax(weights @ f1 / weights.sum(axis=1) - pull)])

    def calibration(self, negatives: Floats) -> FinderCalibration:
        """`negatives` are the lengths of the likeliest things in pictures of something else."""
        present = self.present()
        precise = [least for least in _CANDIDATES if least >= present and self.tally.at(least)[0] >= _PRECISION]
        foreign = np.quantile(negatives, 1 - _PASSING) if len(negatives) else 0
        min_confidence = max(min([*precise, _HIGHEST_THRESHOLD]), present + 0.05, foreign)
        return FinderCalibration(present, round(float(min_confidence), 3))

    def angle_errors(self, present: float) -> tuple[Floats, Floats]:
        """With the network's magnitude of each, for the rightly found things that have a true direction."""
        poses, truths = [], []
        for scene, things, matches in zip(self.scenes, self.things, self.matches, strict=True):
            kept = (matches >= 0) & (things.lengths >= present)
            poses.append(things.poses[kept])
            truths.append(scene.picture.angles[matches[kept]])
        return errors_and_magnitude(ANGLE, np.concatenate(poses), np.concatenate(truths))

    def angle(self, present: float) -> Attribute:
        """Without a single rightly found thing, its margins stay the widest."""
        errors, magnitude = self.angle_errors(present)
        if not len(errors):
            return ANGLE
        return replace(with_margins(ANGLE, errors, magnitude), validation_error=round(float(errors.mean()), 1))

    def confusion(self, present: float) -> Integers:
        """By the true class, and the class of the things found at that place."""
        confusion = np.zeros((len(self.tally.true_counts),) * 2, np.int64)
        for scene, things in zip(self.scenes, self.things, strict=True):
            kept, truth = things[np.flatnonzero(things.lengths >= present)], scene.picture
            classless = replace(truth, classes=0 * truth.classes, ignored_classes=None)
            found = Found(0 * kept.classes, kept.lengths, kept.boxes, kept.centres)
            matches = match(found, classless, float(np.median(scene.shapes.lengths)) if len(truth.classes) else 1)
            np.add.at(confusion, (truth.classes[matches[matches >= 0]], kept.classes[matches >= 0]), 1)
        return confusion
