"""The choices that a reader's recipe leaves open."""

from dataclasses import replace

from capsnet.model.errors import CapsnetError
from capsnet.model.kinds.reader.architecture import ReaderArchitecture
from capsnet.model.kinds.reader.card import ReaderCard
from capsnet.model.recipe import Recipe
from capsnet.model.training.inputs import RunInputs
from capsnet.model.training.schedule import Schedule, choose_schedule

_SHOWINGS = 3  # of each real field in an epoch, distorted anew each time

# A new reader learns mostly from generated fields. A fine-tuned one needs only enough of them not to forget.
_GENERATED_FOR_NEW, _FEWEST_GENERATED, _GENERATED_FOR_EACH_REAL = 30_000, 600, 0.6
_SEEN_BY_NEW, _SEEN_BY_TUNED = 300_000, 45_000  # the fields that a run sees in all
_MOST_EPOCHS = 36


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
