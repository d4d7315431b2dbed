"""The jobs of `benchmarks.measures`: each one's images, and the options of its run."""

import csv
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFilter

from capsnet.model.data.listing import list_samples
from capsnet.model.data.samples import Sample
from capsnet.model.kinds.classifier.training.measures import measure

_TESTED = 2000  # images of MNIST or Fashion-MNIST
_OTHERS = 1000
_UNLIKE_WHEN_TURNED = ("2", "3", "4", "5", "7")


@dataclass(frozen=True)
class Job:
    samples: Callable[[Path], list[Sample]]  # from the folder of the data sets
    options: dict[str, Any] = field(default_factory=dict)
    tolerance: float | None = None  # an error that users would accept


def _dials(folder: Path, labelled: int | None = None) -> list[Sample]:
    return _first(list_samples(str(folder / "dials/labels.csv"), measures=["reading"]), labelled, None)


def _objects(folder: Path) -> list[Sample]:
    return list_samples(str(folder / "objects/labels.csv"), measures=["viewpoint"])


def _fashion(folder: Path) -> list[Sample]:
    return _with_turned_tests(_first(list_samples(str(folder / "fashion-mnist")), 5000, _TESTED), paper=0)


def _characters(_: Path) -> list[Sample]:
    digits = _first([one for one in list_samples("mnist") if one.label in _UNLIKE_WHEN_TURNED], 2500, _TESTED)
    return _with_turned_tests([replace(one, source=255 - np.asarray(one.source)) for one in digits], paper=255)


def _thickness(folder: Path, count: int = 5000, tested: int = _TESTED) -> list[Sample]:
    """The training column is this project's own measure, and the test column is Morpho-MNIST's."""
    samples = _first(list_samples("mnist"), count, tested)
    own = measure(torch.tensor(np.stack([np.asarray(one.source) for one in samples[:count]]))[:, None] / 255)[:, 1]
    with (folder / "mnist-test-morphometrics.csv").open() as file:
        values = own.tolist() + [float(row["thickness"]) for row in csv.DictReader(file)]
    return [replace(one, values={"thickness": value}) for one, value in zip(samples, values, strict=False)]


def other_things(folder: Path, job: str) -> dict[str, list[Sample]]:
    """Test pictures of something else than the job's."""
    sources = {name: str(folder / name) for name in ("waste", "cifar10-subset", "fashion-mnist")}
    sources |= {"fashion-mnist": "mnist"} if job == "fashion" else {}
    return {Path(source).name: _first(list_samples(source), 0, _OTHERS) for source in sources.values()}


def with_glare(samples: list[Sample]) -> list[Image.Image]:
    """Each has a white, soft-edged spot a fifth to two fifths of its side across, drawn without training's code."""
    random, pictures = np.random.default_rng(0), []
    for sample in samples:
        picture = Image.open(sample.path).convert("RGB")
        (x, y), radius = random.uniform(0.2, 0.8, 2) * picture.size, random.uniform(0.1, 0.2) * min(picture.size)
        spot = Image.new("L", picture.size)
        ImageDraw.Draw(spot).circle((x, y), radius, 255)
        picture.paste("white", mask=spot.filter(ImageFilter.GaussianBlur(radius / 4)))
        pictures.append(picture)
    return pictures


def _first(samples: list[Sample], train: int | None, test: int | None) -> list[Sample]:
    return [s for s in samples if s.split == "train"][:train] + [s for s in samples if s.split == "test"][:test]


def _with_turned_tests(samples: list[Sample], paper: int) -> list[Sample]:
    """Turned by Pillow, and not by the code that training uses."""

    def turned(sample: Sample, angle: float) -> Sample:
        image = Image.fromarray(np.asarray(sample.source)).rotate(-angle, Image.Resampling.BICUBIC, fillcolor=paper)
        return replace(sample, source=np.asarray(image), values={"angle": angle})

    random = np.random.default_rng(0)
    return [turned(one, random.uniform(0, 360)) if one.split == "test" else one for one in samples]


_READING = {"measure": ("reading:10",), "turn": True}
JOBS = {
    "dials": Job(_dials, _READING, 0.15),
    "dials-100": Job(lambda folder: _dials(folder, 100), _READING, 0.15),
    "objects": Job(_objects, {"measure": ("viewpoint:360",)}, 5.4),
    "fashion": Job(_fashion, {"turn": True}, 5.4),
    "characters": Job(_characters, {"turn": True}, 5.4),
    "thickness": Job(_thickness, {"measure": ("thickness",)}),
    "thickness-pretrained": Job(
        lambda folder: _thickness(folder, 400, 200), {"measure": ("thickness",), "preset": "pretrained"}
    ),
}
