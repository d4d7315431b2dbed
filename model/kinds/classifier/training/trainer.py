"""A classifier with its images, as the training loop sees them."""

import hashlib
import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import Self

from torch import Tensor

from capsnet.model.arrays import Floats, Integers
from capsnet.model.checkpoint.folder import SPLITS
from capsnet.model.data.dataset import Catalogue
from capsnet.model.data.listing import list_sources
from capsnet.model.data.samples import Sample
from capsnet.model.data.summary import splits_table
from capsnet.model.kinds.classifier.card import Calibration, ClassifierCard
from capsnet.model.kinds.classifier.fitting import EVEN_ODDS, Scores, calibrate
from capsnet.model.kinds.classifier.training import defaults
from capsnet.model.kinds.classifier.training.batches import ClassifierBatches, epoch_order
from capsnet.model.kinds.classifier.training.hyperparameters import (
    choose_hyperparameters,
    choose_penalties,
    make_optimizer,
)
from capsnet.model.kinds.classifier.training.learned_stem import LearnedStem
from capsnet.model.kinds.classifier.training.measures import (
    choose_measures,
    stroke_attributes,
    true_values,
    with_scales,
)
from capsnet.model.kinds.classifier.training.negatives import longest
from capsnet.model.kinds.classifier.training.objective import Objective
from capsnet.model.kinds.classifier.training.pretrained_stem import PretrainedStem
from capsnet.model.kinds.classifier.training.stem import Stem, copy_weights, warn_of_unrehearsed_classes
from capsnet.model.kinds.classifier.training.validation import Validator
from capsnet.model.training.trainer import Assessment, RunInputs, choose_schedule
from capsnet.model.training.validation import keeps_calibration

log = logging.getLogger(__name__)


class ClassifierTrainer:
    @classmethod
    def load(cls, inputs: RunInputs[ClassifierCard], samples: list[Sample] | None = None) -> Self:
        """`samples` stand in for the recipe's sources."""
        recipe, start = inputs.recipe, inputs.start_card
        defaults.check_options(recipe, start)
        stem = PretrainedStem(inputs) if defaults.choose_preset(recipe, start) == "pretrained" else LearnedStem(inputs)
        stem.load(
            samples or list_sources(recipe.sources, recipe.encoding, [a.name for a in choose_measures(recipe, start)])
        )
        return cls(inputs, stem)

    def __init__(self, inputs: RunInputs[ClassifierCard], stem: Stem) -> None:
        self._inputs, recipe, start, hardware = inputs, inputs.recipe, inputs.start, inputs.hardware
        self.stem = stem
        self.data, self.network = data, network = self.stem.data, self.stem.network
        a = network.architecture
        measures = choose_measures(recipe, inputs.start_card)
        values = true_values(measures, data, recipe)
        measures = with_scales(measures, values[data.train], inputs.start_card)
        self.chosen = chosen = choose_hyperparameters(recipe, a.preset, a.classes, measures)
        self.schedule = choose_schedule(
            inputs,
            len(epoch_order(data, chosen, recipe.seed, 0)),
            epochs=min(max(round(chosen.images_shown / max(len(data.train), chosen.least_in_epoch)), 10), 100),
            batch_size=128 if len(data.train) >= 20_000 else 64 if len(data.train) >= 2000 and not measures else 32,
            learning_rate=chosen.learning_rate,
            warm_up=0.15,
        )
        self._batches = ClassifierBatches(stem, self.schedule, chosen, inputs, measures, values)

        if start:
            copy_weights(start, network, data.labels)
        if recipe.keep_classes:
            warn_of_unrehearsed_classes(data)
            stem.hold_still()
        hardware.place(network)
        named = defaults.names_strokes(recipe, inputs.start_card) and not data.several
        attributes = stroke_attributes(a.size) if named else measures
        self.objective = Objective(network, choose_penalties(chosen, a.softmax_over), attributes).to(hardware.device)
        self.optimizer = make_optimizer(network, inputs.settled.get("muon", chosen.muon))
        self.digest = _digest(data, values)
        card = ClassifierCard(
            architecture=a,
            labels=data.labels,
            preprocess=stem.method,
            calibration=Calibration(sharpness=0, present=0.5, rival=0.5),
            attributes=attributes,
            **inputs.card_fields(
                len(data.train), len(data.validation), len(data.test), len(data.generated), stem.fonts
            ),
        )
        self.validator = Validator(stem, network, card, values)
        log.info(
            "training the %s preset on images of %dx%dx%d; %s; on %s",
            *(a.preset, a.size, a.size, a.channels, stem.variety, hardware),
        )

    def batches(self, first: int) -> Iterator[dict[str, Tensor]]:
        for batch in self._batches.load(first, self.schedule.total):
            yield {name: self._inputs.hardware.tensor(values) for name, values in batch.items()}

    def set_mode(self, step: int) -> None:
        """With softmax over parents, dropping inputs shortens the class capsules.

        Serving drops none, so dropout then fades out, in four steps, over the last fifth of the run.
        """
        self.network.train()
        fades = self.network.architecture.softmax_over == "parents"
        share = min(1, int(20 * (1 - self.schedule.done(step))) / 4) if fades else 1
        self.network.classes.dropout = share * self.chosen.dropout
        if self._inputs.recipe.keep_classes:
            self.stem.hold_still()

    def scores(self, indices: Integers) -> Scores:
        return self.validator.serve(indices, varied=True).scores

    def validation_error(self) -> float:
        served = self.validator.serve(self.data.validation, varied=True)
        self.validator.log_measures(served)
        return self.validator.error(served)

    def assess(self) -> Assessment:
        stem, data, validator = self.stem, self.data, self.validator
        validation = validator.serve(data.validation, varied=True)
        test = validator.serve(data.test) if len(data.test) else None
        kept = self._inputs.start_card if self._inputs.recipe.keep_classes else None
        if kept:
            validator.compare_errors(stem.earlier_network().to(self._inputs.hardware.device), kept)
        completed = stem.complete()
        if keeps_calibration(validation.scores.outcome().right.tolist(), bool(kept)) and kept:
            min_confidence = max(kept.calibration.min_confidence, EVEN_ODDS)
            calibration = replace(kept.calibration, familiar=completed.familiar, min_confidence=min_confidence)
        else:
            negatives = longest(self.network, stem.negatives.held_out) if stem.negatives else None
            calibration = calibrate(validation.scores, completed.familiar, negatives)
        card = replace(
            validator.card,
            attributes=validator.fitted_attributes(validation, test),
            calibration=calibration,
            validation_error=validator.error(validation, calibration.present),
            test_error=validator.error(test, calibration.present) if test else None,
        )
        outcome = validation.scores.outcome(calibration.present)
        reports = {SPLITS: splits_table(data)}
        return Assessment(card, outcome.confusion, completed.examples, network=completed.network, reports=reports)


def _digest(data: Catalogue, values: Floats) -> str:
    """It covers the labels, values and split. A newer image library may change the pixels, and must still resume."""
    held_out = len(data.validation) + len(data.uncounted["validation"])
    return hashlib.sha256(
        repr((data.labels, data.all_targets[data.train].ravel().tolist(), held_out)).encode() + values.tobytes()
    ).hexdigest()
