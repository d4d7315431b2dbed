"""Train poses to measure, with the default options, beside a plain CNN with the same stem, batches and optimizer."""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.load import processor
from benchmarks.measure_data import JOBS, Job, other_things, with_glare
from capsnet.model.data.samples import Sample
from capsnet.model.images.preprocess import to_input
from capsnet.model.kinds.classifier.card import ClassifierCard
from capsnet.model.kinds.classifier.task import ClassifyQuery
from capsnet.model.kinds.classifier.training.hyperparameters import make_optimizer
from capsnet.model.kinds.classifier.training.measures import AttributeLoss
from capsnet.model.kinds.classifier.training.trainer import ClassifierTrainer
from capsnet.model.nn import CapsuleNetwork
from capsnet.model.options import INPUT_DIM, POSE_DIM
from capsnet.model.recipe import Recipe
from capsnet.model.tasks.base import run_each
from capsnet.model.training import finish
from capsnet.model.training.hardware import Hardware, claim_hardware
from capsnet.model.training.loop import fit
from capsnet.model.training.state import Progress
from capsnet.model.training.trainer import RunInputs
from capsnet.model.training.validation import live_model


class PlainCnn(nn.Module):
    """The capsule network's convolutions, and a linear layer in place of the routing. It has no decoder."""

    def __init__(self, capsules: CapsuleNetwork, card: ClassifierCard) -> None:
        super().__init__()
        self.layers = nn.Sequential(capsules.stem, capsules.primary.conv, nn.ReLU(), nn.Flatten())
        self.head = nn.Linear(len(capsules.classes.W) * INPUT_DIM, POSE_DIM + len(card.labels))
        self.attribute_loss = AttributeLoss(card.attributes)

    def outputs(self, images: Tensor) -> list[Tensor]:
        """A vector that is read as a pose is, and the classes' logits."""
        return list(self.head(self.layers(images)).tensor_split([POSE_DIM], dim=1))

    def forward(self, images: Tensor, targets: Tensor, values: Tensor) -> Tensor:
        (vectors, logits), classes = self.outputs(images), targets[:, 0]
        loss: Tensor = self.attribute_loss(vectors, images, values, classes >= 0).mean()
        return loss + F.cross_entropy(logits, classes, ignore_index=-1)


def load(
    name: str, samples: list[Sample], hardware: Hardware, out: Path, **options: Any
) -> tuple[ClassifierTrainer, Progress]:
    recipe = Recipe((name,), **JOBS[name].options | options)
    torch.manual_seed(recipe.seed)
    trainer = ClassifierTrainer.load(RunInputs(recipe, None, hardware, out), [s for s in samples if s.split != "test"])
    return trainer, Progress(recipe, trainer.digest)


def summary(
    job: Job, card: ClassifierCard, tests: list[Sample], labels: list[str], values: list[float], margins: list[float]
) -> str:
    [a], right = card.measures, np.mean([sample.label == label for sample, label in zip(tests, labels, strict=True)])
    truths = np.array([sample.values[a.name] for sample in tests], float)
    errors = a.distance(np.array(values), truths)
    text = f"class right {right:.1%}, median error {np.median(errors):.3g}, "
    if job.tolerance:
        text += f"within {job.tolerance} {np.mean(errors <= job.tolerance):.1%}"
    else:
        text += f"R2 {1 - np.mean(errors**2) / truths.var():.3f}"
    return text + (
        f", median margin {np.median(margins):.3g}, held {np.mean(errors <= margins):.1%}" if margins else ""
    )


def capsules(name: str, folder: Path, hardware: Hardware, out: Path, export: bool = False, **options: Any) -> str:
    samples = JOBS[name].samples(folder)
    began, tests = time.process_time(), [sample for sample in samples if sample.split == "test"]
    trainer, progress = load(name, samples, hardware, out, **options)
    fit(trainer, hardware, progress, out)
    assessment, minutes = finish.assess(trainer, hardware), (time.process_time() - began) / 60
    card = assessment.card
    assert assessment.network and isinstance(card, ClassifierCard)
    task, [a] = ClassifyQuery("capsules").task(live_model(assessment.network, card)), card.measures
    results: list[Any] = list(run_each(task, (sample.source for sample in tests)))
    values, margins = ([getattr(one, field)[a.name] for one in results] for field in ("attributes", "margins"))
    text = f"{minutes:.1f} CPU minutes; " + summary(
        JOBS[name], card, tests, [one.label for one in results], values, margins
    )
    text += f"; ok {np.mean([one.status == 'ok' for one in results]):.1%}"
    for source, others in other_things(folder, name).items():
        foreign: list[Any] = list(run_each(task, (sample.source for sample in others)))
        text += f", of {source} {np.mean([one.status == 'ok' for one in foreign]):.1%}"
    if name.startswith("dials"):
        glared: list[Any] = list(run_each(task, with_glare(tests)))
        errors = a.distance(
            *np.array([(one.attributes[a.name], s.values[a.name]) for one, s in zip(glared, tests, strict=True)]).T
        )
        ok = np.array([one.status == "ok" for one in glared])
        text += f"; with glare, ok {ok.mean():.1%}, and ok but over 0.5 off {np.mean(ok & (errors > 0.5)):.1%}"
    if export:
        finish.publish(assessment, progress, out)
    return text


def cnn(name: str, folder: Path, hardware: Hardware, out: Path, **options: Any) -> str:
    samples = JOBS[name].samples(folder)
    began, tests = time.process_time(), [sample for sample in samples if sample.split == "test"]
    trainer, _ = load(name, samples, hardware, out, **options)
    card, schedule = trainer.validator.card, trainer.schedule
    assert isinstance(trainer.network, CapsuleNetwork)
    hardware.place(network := PlainCnn(trainer.network, card))
    optimizer = make_optimizer(network, trainer.chosen.muon)
    for step, batch in enumerate(trainer.batches(0)):
        for group in optimizer.param_groups:
            group["lr"] = group["lr_scale"] * schedule.learning_rate_at(step)
        optimizer.zero_grad()
        with hardware.autocast():
            loss = network(**batch)
        loss.backward()
        optimizer.step()
    minutes, task = (time.process_time() - began) / 60, ClassifyQuery().task(live_model(trainer.network, card))
    images = np.stack([to_input(task.prepare(task.open(sample.source)).pixels) for sample in tests])
    with torch.no_grad():
        vectors, logits = (each.cpu().numpy() for each in network.eval().outputs(hardware.tensor(images)))
    labels, values = [card.labels[j] for j in logits.argmax(axis=1)], [card.measures[0].read(v)[0] for v in vectors]
    return f"{minutes:.1f} CPU minutes; " + summary(JOBS[name], card, tests, labels, values, [])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder",
        type=Path,
        help="with dials/, objects/, fashion-mnist/, waste/, cifar10-subset/ and mnist-test-morphometrics.csv",
    )
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=f"of {', '.join(JOBS)}")
    parser.add_argument("--out", type=Path, default=Path("runs/measures"), help="for the checkpoints")
    parser.add_argument("--no-cnn", action="store_true", help="leave out the plain CNN")
    arguments = parser.parse_args()
    print(processor())
    with claim_hardware("auto", "auto", compile=False) as claimed:
        for job in arguments.jobs:
            run = job, arguments.folder, claimed, arguments.out / job
            print(f"{job}, capsules: {capsules(*run, export=True)}", flush=True)
            if "preset" not in JOBS[job].options and not arguments.no_cnn:
                print(f"{job}, plain CNN: {cnn(*run)}", flush=True)
