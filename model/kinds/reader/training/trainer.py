"""A reader with its real and generated fields, as the training loop sees them."""

import hashlib
import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from capsnet.model.checkpoint.folder import SPLITS
from capsnet.model.data.listing import character_samples, holds_characters
from capsnet.model.data.samples import Sample, usable
from capsnet.model.errors import CapsnetError
from capsnet.model.kinds.reader.card import CHARACTERS, ReaderArchitecture, ReaderCard
from capsnet.model.kinds.reader.forms.corrected import check_fields_used, reader_samples
from capsnet.model.kinds.reader.network import ReaderNetwork
from capsnet.model.kinds.reader.task import Read, ReadQuery
from capsnet.model.kinds.reader.training import validation
from capsnet.model.kinds.reader.training.batches import ReaderBatches, collate
from capsnet.model.kinds.reader.training.fields import RealFields, load_fields, load_sources
from capsnet.model.kinds.reader.training.generated import draw_field
from capsnet.model.kinds.reader.training.objective import ReaderObjective
from capsnet.model.recipe import Recipe
from capsnet.model.results import Failure
from capsnet.model.tasks.base import attempt
from capsnet.model.training.generated.fonts import Fonts
from capsnet.model.training.generated.sources import Sources
from capsnet.model.training.muon import Muon
from capsnet.model.training.trainer import Assessment, RunInputs, Schedule, choose_schedule
from capsnet.model.training.validation import keeps_calibration, live_model

log = logging.getLogger(__name__)

# A reader whose real fields are under this share of its training, or fewer than `--generate` asks for, is meant for
# anyone's numbers, so generated fields validate it too. Any other is validated only on the user's.
_GENERAL_BELOW = 0.3
_MOST_GENERATED_TO_VALIDATE = 1200
# A batch holds strips of one width, so its statistics are not those of all strips. From this share of the run on,
# batch normalisation uses its running averages, as serving does.
_FROZEN_FROM = 0.7

_SHOWINGS = 3  # of each real field in an epoch, distorted anew each time

# A new reader learns mostly from generated fields. A fine-tuned one needs only enough of them not to forget.
_GENERATED_FOR_NEW, _FEWEST_GENERATED, _GENERATED_FOR_EACH_REAL = 30_000, 600, 0.6
_SEEN_BY_NEW, _SEEN_BY_TUNED = 300_000, 45_000  # the fields that a run sees in all
_MOST_EPOCHS = 36


def make_optimizer(network: ReaderNetwork) -> Muon:
    filters = [p for part in (network.stem[1:], network.context) for p in part.parameters() if p.ndim > 1]
    return Muon(network, filters, [{"params": [network.classes.W], "lr_scale": 4}])


class ReaderTrainer:
    @classmethod
    def load(cls, inputs: RunInputs[ReaderCard], samples: list[Sample] | None = None) -> Self:
        recipe, start = inputs.recipe, inputs.start_card
        if samples:
            raise CapsnetError("a reader trains on a CSV with the columns 'path' and 'text', not on arrays")
        if recipe.generate == 0 and (recipe.fonts or any(map(holds_characters, recipe.sources))):
            raise CapsnetError(
                "--fonts and an .npz of characters are only for generated fields, and --generate 0 draws none"
            )
        a = choose_architecture(recipe, start.architecture if start else None)
        archives = [character_samples(data) for data in recipe.sources if holds_characters(data)]
        tables = [
            reader_samples(data, recipe.encoding, recipe.fields, recipe.reference)
            for data in recipe.sources
            if not holds_characters(data)
        ]
        check_fields_used(samples := [*chain(*tables)], recipe.fields)
        fonts, real = Fonts(recipe.fonts), load_fields(usable(samples), a.height)
        return cls(inputs, a, real, Sources() if recipe.generate == 0 else load_sources(fonts, archives))

    def __init__(
        self, inputs: RunInputs[ReaderCard], a: ReaderArchitecture, real: RealFields, sources: Sources
    ) -> None:
        self._inputs, self._real, start, hardware = inputs, real, inputs.start, inputs.hardware
        shown, generated = choose_mixture(inputs.recipe, len(real.train))
        self.schedule, real_share = reader_schedule(inputs, shown + generated), shown / (shown + generated)
        size, seed = self.schedule.batch_size // hardware.processes, (inputs.recipe.seed, hardware.rank)
        self._batches = ReaderBatches(real.train, real_share, sources, a.height, size, seed)

        self.network = ReaderNetwork(a)
        if start:
            self.network.with_weights(start)
        hardware.place(self.network)
        self.objective = ReaderObjective(self.network).to(hardware.device)
        self.optimizer = make_optimizer(self.network)
        texts = [field.text for field in real.train]
        self.digest = hashlib.sha256(repr((texts, real.held_out)).encode()).hexdigest()

        random = np.random.default_rng(0)
        general = real_share < _GENERAL_BELOW or (inputs.recipe.generate or 0) > shown
        count = min(generated // 10, _MOST_GENERATED_TO_VALIDATE) if general else 0
        drawn = [draw_field(sources, random) for _ in range(count)]
        counts = len(real.train), len(real.validation) + count, len(real.test)
        self._card = ReaderCard(
            architecture=a,
            labels=CHARACTERS,
            calibration=validation.uncalibrated(0),
            several_cuts=start.card_of(ReaderCard).several_cuts if start else generated > 0,
            **inputs.card_fields(*counts, generated * self.schedule.epochs, sources.fonts.names),
        )
        self._validation = [
            self._prepared(real.validation),
            self._prepared([Sample(field.grey, field.text, "validation") for field in drawn]),
        ]
        log.info(
            "%d training, %d validation and %d test fields, and %d generated ones an epoch; on %s",
            *(*counts, generated, hardware),
        )
        if start and hardware.rank == 0:
            log.info("before fine-tuning: validation error %.2f%%", 100 * self.validation_error())

    def batches(self, first: int) -> Iterator[dict[str, Tensor]]:
        for batch in self._batches.load(first, self.schedule.total):
            on_host = {"text_lengths": torch.from_numpy(batch.pop("text_lengths"))}
            yield on_host | {name: self._inputs.hardware.tensor(values) for name, values in batch.items()}

    def set_mode(self, step: int) -> None:
        self.network.train()
        for module in self.network.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.train(step < _FROZEN_FROM * self.schedule.total)

    def validation_error(self) -> float:
        return validation.mean_error([validation.answers_to(fields, self._task()) for fields in self._validation])

    def assess(self) -> Assessment:
        task, start, sharpness = self._task(), self._inputs.start, round(self.network.sharpness.item(), 4)
        groups = [validation.answers_to(fields, task) for fields in self._validation]
        answers, tested = [*chain(*groups)], validation.answers_to(self._prepared(self._real.test), task)
        if keeps_calibration([*map(validation.is_right, answers)], bool(start)) and start:
            calibration = replace(start.card_of(ReaderCard).calibration, sharpness=sharpness)
        else:
            calibration = validation.calibrate(groups, sharpness)
        card = replace(
            self._card,
            calibration=calibration,
            validation_error=validation.mean_error(groups),
            test_error=validation.mean_error([tested]) if tested else None,
        )
        examples = collate(self._real.train[:4])["strips"]
        return Assessment(card, validation.confusion(answers), examples, reports={SPLITS: self._real.table})

    def _task(self) -> Read:
        card = replace(self._card, calibration=validation.uncalibrated(self.network.sharpness.item()))
        return ReadQuery().task(live_model(self.network, card))

    def _prepared(self, samples: list[Sample]) -> validation.Prepared:
        """Without those that the service would refuse."""
        task = self._task()
        fields = [(sample, attempt(task.prepare, task.open(sample.source))) for sample in samples]
        return [(sample, field) for sample, field in fields if not isinstance(field, Failure)]


def choose_architecture(recipe: Recipe, start: ReaderArchitecture | None) -> ReaderArchitecture:
    if recipe.learning_rate == 0:
        raise CapsnetError("with --learning-rate 0 a reader would learn nothing: raise it, or leave it out")
    if start and recipe.softmax_over not in (None, start.softmax_over):
        raise CapsnetError(f"{recipe.init} takes its softmax over {start.softmax_over}: leave --softmax-over out")
    architecture = start or ReaderArchitecture.from_preset(recipe.softmax_over or "parents")
    return replace(architecture, iterations=recipe.iterations or architecture.iterations)


def choose_mixture(recipe: Recipe, real_fields: int) -> tuple[int, int]:
    """How many real and how many generated fields an epoch shows."""
    real, generated = _SHOWINGS * real_fields, recipe.generate
    if generated is None:
        generated = max(
            _FEWEST_GENERATED if recipe.init else _GENERATED_FOR_NEW, round(_GENERATED_FOR_EACH_REAL * real)
        )
    return real, generated


def reader_schedule(inputs: RunInputs[ReaderCard], epoch_fields: int) -> Schedule:
    seen = _SEEN_BY_TUNED if inputs.start else _SEEN_BY_NEW
    epochs = min(max(round(seen / epoch_fields), 1), _MOST_EPOCHS)
    return choose_schedule(inputs, epoch_fields, epochs=epochs, batch_size=32, learning_rate=0.003, warm_up=0.05)
