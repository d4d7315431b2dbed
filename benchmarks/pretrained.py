"""What a model with a pretrained stem is worth, on photos that have a test split.

    capsnet train DATA --preset pretrained --out RUN
    python -m benchmarks.pretrained DATA RUN [FOREIGN_DATA]

It reads the features that the run left in its folder.
"""

import sys
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from capsnet.model import Predictor
from capsnet.model.arrays import Floats, Integers, Pixels
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.data.listing import list_samples
from capsnet.model.data.samples import Sample
from capsnet.model.images.decode import decode, open_image
from capsnet.model.kinds.classifier.card import ClassifierCard
from capsnet.model.kinds.classifier.pretrained import References
from capsnet.model.kinds.classifier.training.stem import Stem, spread
from capsnet.model.kinds.classifier.training.trainer import ClassifierTrainer
from capsnet.model.recipe import Recipe
from capsnet.model.tasks.capsules import input_shares
from capsnet.model.training.hardware import claim_hardware
from capsnet.model.training.trainer import RunInputs

SERVED = 100  # foreign photos that go through the served model
ERASED = 30  # photos whose cells are erased
ERASED_SHARE = 0.25
SMALL_OBJECT = (0.02, 0.35)  # shares of the photo. Below the first, the edges have missed the object
REMEMBERED = ("summaries", "cells", "targets")


def linear_head_accuracy(stem: Stem) -> float:
    """Logistic regression on the summary and the weighted mean cell. Its penalty is chosen by the validation loss."""

    def inputs(indices: Integers) -> tuple[Tensor, Tensor]:
        batches = (stem.take(batch) for batch in torch.from_numpy(indices).split(64))
        x = torch.cat([References.condensed(batch).flatten(1) for batch in batches])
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
    answers = np.sort(scores.lengths)[:, ::-1].tolist(), calibration.confidence(scores.lengths), nearest.tolist()
    reasons = [calibration.doubt(*answer) for answer in zip(*answers, strict=True)]
    ok = np.array([reason is None for reason in reasons])
    print(
        f"test photos: {ok.mean():.1%} ok, {scores.outcome().right[ok].mean():.1%} of those right; "
        f"{reasons.count('unfamiliar') / len(test):.1%} unfamiliar"
    )


def outline(sample: Sample) -> Floats:
    """1 inside the convex hull of the photo's edges, which is the object if the background is plain."""
    grey = np.asarray(Image.fromarray(decode(open_image(sample.source)).pixels).convert("L"))
    hull = np.zeros(grey.shape, np.uint8)
    if (edges := cv2.findNonZero(cv2.Canny(cv2.GaussianBlur(grey, (5, 5), 0), 30, 90))) is not None:
        cv2.fillConvexPoly(hull, cv2.convexHull(edges), (1,))
    return hull.astype(np.float32)


def by_cell(mask: Floats, cells: int) -> Floats:
    """The share of each cell that a mask of the photo covers, once the photo is padded to a square."""
    square = np.pad(mask, [(gap // 2, gap - gap // 2) for gap in max(mask.shape) - np.array(mask.shape)])
    return np.asarray(cv2.resize(square, (cells, cells), interpolation=cv2.INTER_AREA), np.float32).ravel()


@torch.no_grad()
def print_support(trainer: ClassifierTrainer) -> None:
    """Where the winner's positive contributions lie. A cell's is spread evenly over its pixels."""
    head, data, rows = trainer.network.eval(), trainer.data, []
    cells, _, types = head.architecture.input_grid
    for index in data.test:
        hull = outline(data.samples[index])
        if not SMALL_OBJECT[0] < hull.mean() < SMALL_OBJECT[1]:
            continue
        trace = head(trainer.stem.take(torch.tensor([index])))
        u, c, v = (each[0].numpy() for each in (trace.input_poses, trace.couplings, trace.iteration_poses))
        shares = input_shares(u, head.classes.W.numpy(force=True), c, v)[-1, :, int(trace.lengths.argmax())]
        support = shares.reshape(-1, types).sum(axis=1).clip(0)
        on_object, on_padding = by_cell(hull, cells), (1 - by_cell(np.ones_like(hull), cells)).clip(0)
        lying = np.array([on_object, on_padding]) @ support / support.sum()
        rows.append((hull.mean(), on_object.mean(), *lying, on_object[support.argmax()] >= 0.5))
    area, padded_area, on_objects, on_bars, top = np.mean(rows, axis=0) if rows else [np.nan] * 5
    print(
        f"{len(rows)} small objects cover {area:.1%} of their photos and {padded_area:.1%} of the padded square, and "
        f"get {on_objects:.1%} of the support; the padding gets {on_bars:.1%}; "
        f"the top cell lies at least half on the object in {top:.1%}"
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
        on_photo = np.flatnonzero(by_cell(np.ones_like(outline(sample)), side) >= 0.5)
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
        trainer = ClassifierTrainer.load(
            RunInputs(Recipe((data,), init=run), Checkpoint.open(run), hardware, Path(run))
        )
        stem = trainer.stem
        capsules = 1 - trainer.scores(stem.data.test).outcome().error
        print(f"test accuracy: capsules {capsules:.1%}, linear head {linear_head_accuracy(stem):.1%}")
        print_own_statuses(trainer, Checkpoint.open(run))
        print_support(trainer)
    if foreign:
        predictor = Predictor(run, engine="onnx", threads=1)
        print_statuses(predictor, foreign[0])
        print_erasure(predictor, data)
