"""Train a finder with the default options, and give its accuracy and time beside simpler heads on the same stem."""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.load import processor
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.data.listing import list_samples
from capsnet.model.engines.onnx import OnnxEngine
from capsnet.model.images.decode import decode
from capsnet.model.images.preprocess import to_input
from capsnet.model.kinds.finder.card import COARSEST, LENGTH, WINDOW, FinderArchitecture, FinderCard
from capsnet.model.kinds.finder.evaluation import FinderEvaluator
from capsnet.model.kinds.finder.maps import Mapper
from capsnet.model.kinds.finder.network import FinderNetwork
from capsnet.model.kinds.finder.task import FindQuery
from capsnet.model.kinds.finder.training import trainer as training
from capsnet.model.kinds.finder.views import Pyramid
from capsnet.model.nn.routing import Iterations, ending_in
from capsnet.model.options import INPUT_DIM, POSE_DIM
from capsnet.model.recipe import Recipe
from capsnet.model.tasks.base import Model, load_model, run_each
from capsnet.model.training import finish, run
from capsnet.model.training.hardware import claim_hardware

_NAMED = LENGTH + 1  # the dimensions of a pose that have a meaning


class PlainHead(FinderNetwork):
    """Two convolutions give each cell its logits and one pose. They pass as capsules, so that all else is shared."""

    def __init__(self, a: FinderArchitecture) -> None:
        super().__init__(a)
        width, self.outputs_used = a.types * INPUT_DIM, a.classes + 1 + _NAMED
        self.head = nn.Sequential(
            nn.Conv2d(a.widths[2], width, 1), nn.ReLU(), nn.Conv2d(width, self.outputs_used, WINDOW, padding=1)
        )
        self.classes.route_windows = self._read  # type: ignore[method-assign]

    def glance(self, images: Tensor) -> tuple[Tensor, Tensor]:
        a, cells = self.architecture, self.head(self.stem(images)).float().permute(0, 2, 3, 1)
        padded = F.pad(cells, (0, a.types * INPUT_DIM - self.outputs_used))
        return torch.unflatten(padded, 3, (a.types, INPUT_DIM)), (cells[..., : a.classes] - 3).clamp(max=12).exp()

    def _read(self, windows: Tensor) -> Iterations:
        parents, middle = self.architecture.classes + 1, windows.unflatten(1, (WINDOW**2, -1))[:, WINDOW**2 // 2]
        logits, named = middle.flatten(1)[:, :parents], middle.flatten(1)[:, parents : self.outputs_used] / 4
        rest = (1 - named.square().sum(dim=1, keepdim=True)).clamp(min=0.01).sqrt()
        pose = F.normalize(F.pad(torch.cat([named, rest], dim=1), (0, POSE_DIM - _NAMED - 1)), dim=1)
        poses = (logits - 3).sigmoid()[..., None] * pose[:, None]
        return ending_in(poses[:, None], logits[:, None, None])


def train(data: Path, head: str, out: Path) -> None:
    """A finished run is left as it is."""
    recipe = Recipe((str(data),), preset="finder", iterations=1 if head == "one-iteration" else None)
    training.FinderNetwork = PlainHead if head == "plain" else FinderNetwork  # type: ignore[attr-defined, assignment]
    with claim_hardware("auto", "auto", compile=False) as hardware:
        run.train(recipe, out, hardware, resume=True)


def accuracy(model: Model, data: Path) -> str:
    evaluator = FinderEvaluator(model)
    tests = [one for one in evaluator.samples(Recipe((str(data),))) if one.split == "test"]
    report: Any = evaluator.evaluate(tests)[0]
    text = f"AP {report.overall.average_precision:.3f}, F1 {report.overall.f1:.3f}"
    text += f", count error {report.count_error:.2f}, ok {report.ok_share or 0:.0%} ({report.ok_error or 0:.1%} wrong)"
    if angles := report.angles:
        text += f", median angle {angles.median_error:.1f}, head for tail {angles.reversed:.1%}"
        text += f", margins hold {angles.within_margin:.0%}"
    return text


def times(checkpoint: Checkpoint, data: Path) -> str:
    """From pixels to things, against the plain head's graph alone, whose weights do not affect its time."""
    card, model = checkpoint.card_of(FinderCard), Model(checkpoint, "onnx", "cpu", 1)
    a, task = card.architecture, FindQuery().task(model)
    tests = [one for one in FinderEvaluator(model).samples(Recipe((str(data),))) if one.split == "test"]
    examples = np.zeros((2, a.channels, 64, 64), np.float32)
    plain = OnnxEngine(finish.exported(PlainHead(a).eval(), card, examples, "plain"))
    sparse = Mapper(model.engine, card)
    every, taken, differing = replace(sparse, worth_routing=0), [], 0
    for sample in (one for one in tests if not one.left_out):
        decoded = decode(task.open(sample.source))
        picture = Pyramid(decoded.pixels, (decoded.width, decoded.height), a.channels)
        scale = card.framing.scales(a.size, max(picture.size))[:1]
        width, height = (COARSEST * -int(-side * scale[0] // COARSEST) for side in picture.size)
        marks = [time.process_time()]
        plain.run("map", to_input(picture.view(scale[0] * np.eye(2), np.zeros(2), width, height))[None])
        found = []
        for mapper in (sparse, every):
            marks.append(time.process_time())
            things = mapper.things(picture, scale)
            found.append(things[np.flatnonzero(things.lengths >= card.calibration.present)])
        taken.append(np.diff([*marks, time.process_time()]))
        some, whole = found
        same = np.array_equal(some.classes, whole.classes)
        differing += not (same and np.allclose(some.centres, whole.centres, atol=0.5))
    ms = [1000 * median(column) for column in np.array(taken).T]
    return (
        f"plain head {ms[0]:.1f} ms, capsules {ms[1]:.1f} ms ({ms[1] / ms[0]:.2f} times), routing every cell "
        f"{ms[2]:.1f} ms, which changes the objects of {differing} of {len(taken)} pictures"
    )


def foreign(model: Model, folder: Path) -> str:
    photos = [one.source for one in list_samples(str(folder)) if one.split == "test"]
    findings: list[Any] = list(run_each(FindQuery().task(model), photos))
    passed = np.mean([any(thing.status == "ok" for thing in finding.objects) for finding in findings])
    return f"something is ok in {passed:.1%} of {len(photos)} photos of {folder.name}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="labelled pictures, with a test split")
    parser.add_argument("--heads", nargs="+", default=["capsules", "one-iteration", "plain"])
    parser.add_argument("--others", type=Path, nargs="*", default=[], help="folders of photos of something else")
    parser.add_argument("--out", type=Path, default=Path("runs/finding"), help="for the checkpoints")
    arguments = parser.parse_args()
    print(processor())
    for name in arguments.heads:
        train(arguments.data, name, folder := arguments.out / f"{arguments.data.name}-{name}")
        trained = load_model(folder, "onnx", "cpu", 1)
        print(f"{name}: {trained.checkpoint.card.training.minutes} minutes; {accuracy(trained, arguments.data)}")
        if name == "capsules":
            print(
                times(trained.checkpoint, arguments.data),
                *(foreign(trained, one) for one in arguments.others),
                sep="\n",
            )
