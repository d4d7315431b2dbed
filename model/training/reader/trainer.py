"""A reader with its real and generated fields, as the training loop sees them."""

import hashlib
import logging

import numpy as np
import torch
from torch import Tensor, nn

from capsnet.model.checkpoint.card import Material, Provenance
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.checkpoint.reader import ReaderCard
from capsnet.model.checkpoint.reader_architecture import CHARACTERS
from capsnet.model.data.fields import field_samples
from capsnet.model.data.summary import SPLITS_FILE
from capsnet.model.nn.reader import ReaderNetwork
from capsnet.model.training.generated.fields.field import Field, generate_field
from capsnet.model.training.generated.fields.sources import Sources
from capsnet.model.training.generated.fonts import Fonts
from capsnet.model.training.hardware import Hardware
from capsnet.model.training.reader import defaults
from capsnet.model.training.reader.batches import Batches, collate
from capsnet.model.training.reader.calibration import Answer, calibrate, confusion
from capsnet.model.training.reader.fields import load_fields, load_sources
from capsnet.model.training.reader.objective import ReaderObjective
from capsnet.model.training.reader.optimizer import ReaderOptimizer
from capsnet.model.training.recipe import Recipe
from capsnet.model.training.trainer import Assessment

log = logging.getLogger(__name__)

# A reader whose real fields are under this share of its training is meant for anyone's numbers, so generated fields
# validate it too. Any other is meant for fields like the user's, and only those do.
_GENERAL_BELOW = 0.1
_MOST_GENERATED_TO_VALIDATE = 1200
# A batch holds strips of one width, so its statistics are not those of all strips. From this share of the run on,
# batch normalisation uses its running averages, as serving does.
_FROZEN_FROM = 0.7


class ReaderTrainer:
    warm_up = 0.05

    def __init__(self, recipe: Recipe, start: Checkpoint | None, hardware: Hardware) -> None:
        a = defaults.choose_architecture(recipe, start.card_of(ReaderCard).architecture if start else None)
        samples = [sample for data in recipe.sources for sample in field_samples(data, recipe.encoding)]
        fonts, real = Fonts(recipe.fonts), load_fields(samples, a.height)
        schedule = defaults.choose_schedule(recipe, len(real.train))
        hardware.check_batch_size(schedule.batch_size)
        sources = load_sources(fonts) if schedule.generated else Sources()
        size, seed = schedule.batch_size // hardware.processes, (recipe.seed, hardware.rank)
        self._batches = Batches(real.train, schedule.real_share, sources, a.height, size, seed)
        self._hardware, self._real, self._validation = hardware, real, [real.validation]
        if schedule.real_share < _GENERAL_BELOW:
            random, count = np.random.default_rng(0), min(schedule.generated // 10, _MOST_GENERATED_TO_VALIDATE)
            self._validation.append([generate_field(sources, a.height, random) for _ in range(count)])

        self.network = ReaderNetwork(a)
        if start:
            self.network.load_state_dict({name: torch.tensor(value) for name, value in start.tensors().items()})
        hardware.place(self.network)
        self.objective = ReaderObjective(self.network).to(hardware.device)
        self.optimizer = ReaderOptimizer(self.network)
        self.epochs, self.steps, self.learning_rate = schedule.epochs, schedule.steps, schedule.learning_rate
        texts = [field.text for field in real.train]
        self.digest = hashlib.sha256(repr((texts, len(real.validation))).encode()).hexdigest()
        self.material = Material(
            training_images=len(real.train),
            validation_images=sum(map(len, self._validation)),
            test_images=len(real.test),
            generated_images=schedule.generated * schedule.epochs,
            fonts=fonts.names,
        )
        log.info(
            "%d training, %d validation and %d test fields, and %d generated ones an epoch; on %s",
            *(len(real.train), self.material.validation_images, len(real.test), schedule.generated, hardware),
        )
        if start and hardware.rank == 0:
            log.info("before fine-tuning: validation error %.2f%%", 100 * self.validation_error())

    def batch(self, step: int) -> tuple[Tensor, ...]:
        for module in self.network.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.train(step < _FROZEN_FROM * self.steps * self.epochs)
        return tuple(tensor.to(self._hardware.device) for tensor in self._batches[step])

    def validation_error(self) -> float:
        return _error([self._answers(fields) for fields in self._validation])

    def assess(self, training: Provenance) -> Assessment:
        groups = [self._answers(fields) for fields in self._validation]
        card = ReaderCard(
            format=2,
            architecture=self.network.architecture,
            labels=CHARACTERS,
            calibration=calibrate(groups, self.network.sharpness.item()),
            training=training,
            validation_error=_error(groups),
            test_error=_error([self._answers(self._real.test)]) if self._real.test else None,
            files={},
        )
        answers = [answer for group in groups for answer in group]
        examples = collate(self._real.validation[:4]).strips.numpy()
        return Assessment(card, confusion(answers), examples, reports={SPLITS_FILE: self._real.table})

    def _answers(self, fields: list[Field]) -> list[Answer]:
        self.network.eval()
        return [Answer.of(self.network, field) for field in fields]


def _error(groups: list[list[Answer]]) -> float:
    """Of whole numbers. Real and generated fields count alike, however many there are of each."""
    return float(np.mean([np.mean([not answer.right for answer in group]) for group in groups if group]))
