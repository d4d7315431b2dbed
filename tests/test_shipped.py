"""The shipped models' published qualities, on the full data sets."""

import json
import tarfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from benchmarks.images import held_out
from benchmarks.numbers import digits, is_sure
from capsnet.app.client import Client
from capsnet.model import Predictor
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.kinds.classifier.task import ClassifyQuery
from capsnet.model.kinds.reader.data import field_samples
from capsnet.model.tasks.base import load_model, run_each
from tests.pictures import DIGIT_FILES, encoded, marked
from tests.processes import capsnet

DIGIT_MODELS = ["digits", "digits-attention", "digits-fast"]
FASHION = Path("/usr/share/datasets/fashion-mnist")


def share(results, status):
    return np.mean([result.status == status for result in results])


def test_the_fixture_digits_are_read(shipped):
    results = shipped.classify_many(DIGIT_FILES)
    assert [result.label for result in results] == [file.parent.name for file in DIGIT_FILES]


@pytest.fixture(scope="module")
def mnist(data):
    return held_out(str(data / "mnist"))


@pytest.fixture(scope="module")
def swiss(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("swiss")
    with tarfile.open(data / "writing.tar.gz") as archive:
        (folder / "digits.npz").write_bytes(archive.extractfile("writing/swiss-digits.npz").read())
    return held_out(str(folder / "digits.npz"))


@pytest.mark.parametrize("name", DIGIT_MODELS)
def test_the_test_splits_through_the_service(server, mnist, swiss, name):
    samples = mnist + swiss
    with Client(server.url, model=name, timeout=120) as client:
        results = client.classify_many(encoded(Image.fromarray(sample.source)) for sample in samples)
    wrong = [result.label != sample.label for result, sample in zip(results, samples, strict=True)]
    assert len(wrong) == 10_000 + 1185 and sum(wrong[10_000:]) <= 30
    assert sum(wrong[:10_000]) <= (40 if name == "digits-fast" else 45)
    assert sum(wrong) == round(len(wrong) * Checkpoint.open(name).card.test_error)
    assert share(results[:10_000], "ok") >= (0.985 if name == "digits-attention" else 0.99)


def test_digits_from_real_people(shipped, data):
    files = sorted((data / "wild").glob("*/*/*"))
    results, right = shipped.classify_many(files), defaultdict(list)
    for file, result in zip(files, results, strict=True):
        right[file.parts[-3]].append(result.label == file.parts[-2])
    assert (len(files), len(right)) == (1021, 10)
    assert np.concatenate(list(right.values())).mean() >= 0.99
    assert np.mean([np.mean(kind) for kind in right.values()]) >= 0.98
    assert share(results, "ok") >= 0.975


def test_printed_digits(shipped, data):
    def answers(pattern):
        files = sorted((data / "printed").glob(pattern))
        results = shipped.classify_many(files)
        right = [result.label == file.parent.name for file, result in zip(files, results, strict=True)]
        return np.array(right), np.array([result.status == "ok" for result in results])

    assert answers("sudoku/[1-9]/*")[0].mean() >= 0.98
    assert answers("sudoku/blank/*")[1].sum() <= 1
    assert answers("meters/*/*")[0].mean() >= 0.92
    right, ok = answers("*/*/*")
    assert len(right) == 600 and (ok & ~right).mean() <= 0.02


def test_cells_displays_and_signs(predictor, data):
    """A name starts with the digit, `b` for an empty cell, or `x` for several characters."""
    files = sorted((data / "cases/digits").iterdir())
    marks = {"blank": "b", "uncertain": "x"}
    answers = [marks.get(result.status) or result.label for result in predictor.classify_many(files)]
    assert len(files) == 41 and answers == [file.name[0] for file in files]


def test_cheques_are_not_blank(predictor, data):
    results = predictor.classify_many(sorted((data / "numbers/cheques").glob("*.jpg"))[:150])
    assert len(results) == 150 and share(results, "blank") == 0


@pytest.mark.parametrize("mark", ["minus", "point", "stop", "comma"])
def test_a_mark_beside_a_written_digit_is_doubted(shipped, mnist, mark):
    results = shipped.classify_many(marked(sample.source, mark) for sample in mnist[:300])
    assert share(results, "uncertain") >= 0.95


def test_the_named_dimensions_agree_with_morpho_mnist(shipped, data, mnist):
    truth = np.genfromtxt(data / "mnist-test-morphometrics.csv", delimiter=",", names=True)
    truth["slant"] = np.degrees(truth["slant"])
    task = ClassifyQuery("capsules", "resize").task(shipped._model)
    named = [result.attributes for result in run_each(task, (sample.source for sample in mnist))]
    for name, least in {"slant": 0.93, "thickness": 0.87, "width": 0.92}.items():
        errors = np.array([each[name] for each in named]) - truth[name]
        assert 1 - np.mean(errors**2) / truth[name].var() >= least


def test_numbers_from_real_people(data):
    reader, means, ok, sure = Predictor("numbers"), [], [], []
    for table in (data / "numbers").glob("*/labels.csv"):
        fields = [sample for sample in field_samples(table) if sample.split == "test"]
        readings = reader.read_many(field.source for field in fields)
        right = [digits(reading.text) == digits(field.label) for reading, field in zip(readings, fields, strict=True)]
        means.append(np.mean(right))
        ok += [hit for hit, reading in zip(right, readings, strict=True) if reading.status == "ok"]
        sure += [hit for hit, reading in zip(right, readings, strict=True) if is_sure(reading)]
        assert share(readings, "blank") == 0
    assert len(means) == 5 and np.mean(means) >= 0.82
    assert len(ok) >= 320 and np.mean(ok) >= 0.97
    assert len(sure) >= 430 and np.mean(sure) >= 0.975


def test_clothes_are_not_digits():
    if not FASHION.exists():
        pytest.skip("needs Debian's dataset-fashion-mnist")
    tasks = {name: ClassifyQuery().task(load_model(name)) for name in DIGIT_MODELS}
    first = tasks["digits"]  # the models normalise alike, and that takes most of the time
    images = [first.prepare(first.open(sample.source)) for sample in held_out(str(FASHION))]
    for name, task in tasks.items():
        assert task.card.preprocess == first.card.preprocess and share(task.infer(images), "ok") <= 0.04, name


@pytest.mark.parametrize(("name", "count", "most"), [("cifar10-subset", 1000, 0.02), ("waste", 480, 0.08)])
def test_photos_are_not_digits(shipped, data, name, count, most):
    with tarfile.open(data / f"{name}.tar.gz") as archive:
        photos = [archive.extractfile(file).read() for file in archive if file.isfile() and "/test/" in file.name]
    results = shipped.classify_many(photos)
    assert len(results) == count and share(results, "ok") <= most and share(results, "error") == 0


@pytest.mark.parametrize(("name", "spread"), [("digits", 20), ("digits-attention", 10)])
def test_the_routing_is_spread_and_decided(data, name, spread):
    report = json.loads(capsnet("evaluate", data / "mnist", "--checkpoint", name, "--json").stdout)
    assert report["spread"] >= spread and report["lift"] >= 1.5
    assert report["calibration_error"] < 0.005
