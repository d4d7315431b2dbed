"""Whole epochs as `capsnet train` runs them, with augmentation, the decoder, validation and the saved state."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.load import processor
from capsnet.model.kinds.classifier.training.trainer import ClassifierTrainer
from capsnet.model.options import Preset
from capsnet.model.recipe import Recipe
from capsnet.model.training.hardware import claim_hardware
from capsnet.model.training.loop import fit
from capsnet.model.training.state import Progress
from capsnet.model.training.trainer import RunInputs

_EPOCHS = 3  # the first also tunes or compiles kernels


def report(data: str, preset: Preset, batch_size: int, compile: bool) -> None:
    recipe = Recipe((data,), preset=preset, preprocess="resize", augment="digit", epochs=_EPOCHS, batch_size=batch_size)
    with tempfile.TemporaryDirectory() as folder, claim_hardware("auto", "auto", compile) as hardware:
        trainer = ClassifierTrainer.load(RunInputs(recipe, None, hardware, Path(folder)))
        progress = Progress(recipe, trainer.digest)
        fit(trainer, hardware, progress, Path(folder))
        first, *_, last = progress.history
        print(
            f"{preset}, batches of {batch_size}{', compiled' * compile}, on {hardware}:",
            f"{(last.seconds - first.seconds) / (_EPOCHS - 1):.2f} s an epoch of {trainer.schedule.steps} steps,",
            f"after a first of {first.seconds:.1f} s; validation error {last.validation_error:.2%}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="mnist")
    parser.add_argument("--preset", default="paper")
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--compile", action="store_true")
    print(processor())
    report(**vars(parser.parse_args()))
