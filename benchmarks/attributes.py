"""The named dimensions against Morpho-MNIST's measures of the test digits, and what moving one of them draws."""

import argparse
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks.images import held_out
from capsnet.model import Capsules, Predictor
from capsnet.model.arrays import Raster
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.kinds.classifier.card import ClassifierCard
from capsnet.model.kinds.classifier.training.measures import measure

MOVED = 300  # digits
MOVES = np.linspace(-0.18, 0.18, 7)  # of the pose's length: one and a half standard deviations each way


def print_fit(results: list[Capsules], table: Path) -> None:
    """R squared of the values as they are replied, with no line fitted."""
    truth = np.genfromtxt(table, delimiter=",", names=True)
    truth["slant"] = np.degrees(truth["slant"])
    for name in results[0].attributes:
        errors = np.array([result.attributes[name] for result in results]) - truth[name]
        print(f"  {name}: R2 {1 - np.mean(errors**2) / truth[name].var():.3f}, mean error {np.abs(errors).mean():.2f}")


def moved(predictor: Predictor, result: Capsules, dimension: int) -> Raster:
    """[moves, H, W]"""
    assert result.label is not None and result.label_index is not None
    poses = np.tile(result.poses[result.label_index], (len(MOVES), 1))
    poses[:, dimension] += MOVES * result.probabilities[result.label_index]
    return np.stack([predictor.reconstruct(result.label, pose) for pose in poses])


def print_moves(predictor: Predictor, card: ClassifierCard, results: list[Capsules], figure: Path | None) -> None:
    drawings = np.array([[moved(predictor, r, a.dimension) for r in results[:MOVED]] for a in card.attributes])
    for k, attribute in enumerate(card.attributes):
        measures = measure(torch.tensor(drawings[k]).flatten(0, 1)[:, None] / 255).unflatten(0, (MOVED, -1)).numpy()
        changes = np.median(measures[:, -1] - measures[:, 0], axis=0)
        steady = (np.diff(measures[..., k]) > 0).all(axis=1).mean()
        drawn = ", ".join(f"{a.name} {change:+.2f}" for a, change in zip(card.attributes, changes, strict=True))
        print(f"  {attribute.name} {np.ptp(MOVES) * attribute.scale:+.2f} draws {drawn}; steadily for {steady:.1%}")
    if figure:
        shown = [[result.label for result in results].index(label) for label in "2459"]
        panels = [np.pad(np.block([[*row] for row in each[shown]]), 2, constant_values=128) for each in drawings]
        sheet = Image.fromarray(np.hstack(panels))
        sheet.resize((2 * sheet.width, 2 * sheet.height), Image.Resampling.BICUBIC).save(figure)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="a CSV with slant (radians), thickness and width, in MNIST's order")
    parser.add_argument("checkpoints", nargs="*", default=["digits", "digits-attention", "digits-fast"])
    parser.add_argument("--figure", type=Path, help="a PNG of the first model's drawings")
    options = parser.parse_args()
    for name in options.checkpoints:
        print(name)
        predictor, card = Predictor(name), Checkpoint.open(name).card_of(ClassifierCard)
        results = [predictor.capsules(sample.source, preprocess="resize") for sample in held_out("mnist")]
        print_fit(results, options.table)
        if card.architecture.decoder:
            print_moves(predictor, card, results, options.figure if name == options.checkpoints[0] else None)
