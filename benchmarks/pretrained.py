"""What a model with a pretrained stem is worth, on photos that have a test split.

    capsnet train DATA --preset pretrained --out RUN
    python -m benchmarks.pretrained DATA RUN [FOREIGN_DATA]

It reads the features that the run left in its folder.
"""

import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from capsnet.model import Predictor
from capsnet.model.arrays import Integers, Pixels
from capsnet.model.checkpoint.classifier import ClassifierCard
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.data.listing import list_samples
from capsnet.model.data.samples import Sample
from capsnet.model.nn.pretrained import References
from capsnet.model.training.classifier.familiarity import spread
from capsnet.model.training.classifier.stem import Stem
from capsnet.model.training.classifier.trainer import ClassifierTrainer
from capsnet.model.training.hardware import claim_hardware
from capsnet.model.training.inputs import RunInputs
from capsnet.model.training.recipe import Recipe

SERVED = 100  # foreign photos that go through the served model
ERASED = 30  # photos whose cells are erased
ERASED_SHARE = 0.25
REMEMBERED = ("summaries", "cells", "targets")


def linear_head_accuracy(stem: Stem) -> float:
    """Logistic regression on the summary and the mean cell. Its penalty is chosen by the validation loss."""

    def inputs(indices: Integers) -> tuple[Tensor, Tensor]:
        batches = (stem.take(batch) for batch in torch.from_numpy(indices).split(64))
        x = torch.cat([torch.cat([batch[:, 0], batch[:, 1:].mean(dim=1)], dim=1) for batch in batches])
        return x, torch.from_numpy(stem.data.targets[indices])

    (x, y), (x_validation, y_validation), (x_test, y_test) = map(inputs, stem.data.splits.values())

    def fitted(penalty: float) -> torch.nn.Linear:
        head = torch.nn.Linear(x.shape[1], len(stem.data.labels))
        optimizer = torch.optim.LBFGS(head.parameters(), max_iter=100, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimizer.zero_grad()
            total = F.cross_entropy(head(x), y) + penalty * head.weight.square().sum()
            total.backward()
            return total

        optimizer.step(loss)
        return head

    best = min(
        map(fitted, (1e-3, 1e-2, 1e-1)), key=lambda head: F.cross_entropy(head(x_validation), y_validation).item()
    )
    return float((best(x_test).argmax(dim=1) == y_test).float().mean())


def photos_of(data: str, count: int) -> list[Sample]:
    samples = [sample for sample in list_samples(data) if sample.split == "test"]
    return [samples[k] for k in spread(np.arange(len(samples)), count)]


def print_statuses(predictor: Predictor, data: str) -> None:
    photos, began = photos_of(data, SERVED), time.process_time()
    results = [predictor.classify(sample.source) for sample in photos]
    milliseconds = 1000 * (time.process_time() - began) / len(photos)
    print(f"{data}: {dict(Counter(r.reason or r.status for r in results))}, {milliseconds:.0f} ms of CPU each")


def print_own_statuses(trainer: ClassifierTrainer, checkpoint: Checkpoint) -> None:
    """From the features, for all the test photos."""
    stem = trainer.stem
    test, calibration = stem.data.test, checkpoint.card_of(ClassifierCard).calibration
    references = References(*(torch.tensor(checkpoint.tensors()[f"references.{name}"]) for name in REMEMBERED))
    nearest = torch.cat([references(stem.take(batch)).amax(dim=1) for batch in torch.from_numpy(test).split(64)])
    scores = trainer.scores(test)
    second, longest = np.sort(scores.lengths)[:, -2:].T
    familiar = nearest.numpy() >= (calibration.familiar or -1)
    ok = familiar & (longest >= calibration.present) & (second <= calibration.rival)
    print(
        f"test photos: {ok.mean():.1%} ok, {scores.outcome().right[ok].mean():.1%} of those right; "
        f"{1 - familiar.mean():.1%} unfamiliar"
    )


def erased(image: Pixels, cells: Integers, side: int) -> Pixels:
    mask = np.isin(np.arange(side * side), cells).reshape(side, side)
    return np.where(np.asarray(Image.fromarray(mask).resize(image.shape[:2]))[..., None], np.uint8(128), image)


def print_erasure(predictor: Predictor, data: str) -> None:
    """The random cells are drawn from those on the photo, since erasing the bars beside it would change nothing."""
    random, losses = np.random.default_rng(0), []
    for sample in photos_of(data, ERASED):
        seen = predictor.explain(sample.source)
        winner, side = int(seen.probabilities.argmax()), seen.contributions.shape[1]
        on_photo = np.flatnonzero(
            (seen.input_image != 128).reshape(side, -1, side, 3 * len(seen.input_image) // side).any(axis=(1, 3))
        )
        count = round(ERASED_SHARE * len(on_photo))
        choices = np.argsort(-seen.contributions[winner].ravel())[:count], random.permutation(on_photo)[:count]
        after = [predictor.classify(erased(seen.input_image, cells, side)).probabilities[winner] for cells in choices]
        losses.append(seen.probabilities[winner] - np.array(after))
    top, chance = np.array(losses).T
    print(
        f"erasing {ERASED_SHARE:.0%} of the cells costs the winner {top.mean():.3f} for the top ones and "
        f"{chance.mean():.3f} for random ones; the top ones cost more in {(top > chance).sum()} of {len(top)} photos"
    )


if __name__ == "__main__":
    data, run, *foreign = sys.argv[1:]
    with claim_hardware("cpu", "auto", compile=False) as hardware:
        trainer = ClassifierTrainer.load(RunInputs(Recipe(data, init=run), Checkpoint.open(run), hardware, Path(run)))
        stem = trainer.stem
        capsules = 1 - trainer.scores(stem.data.test).outcome().error
        print(f"test accuracy: capsules {capsules:.1%}, linear head {linear_head_accuracy(stem):.1%}")
        print_own_statuses(trainer, Checkpoint.open(run))
    if foreign:
        predictor = Predictor(run, engine="onnx")
        print_statuses(predictor, foreign[0])
        print_erasure(predictor, data)
