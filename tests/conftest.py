import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# The tests run in parallel. Further threads, here or in the processes that they start, would only wait for a core.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import shutil
from pathlib import Path

import httpx
import pytest
import torch
from filelock import FileLock
from hypothesis import settings

from capsnet.model import Predictor
from capsnet.model.engines import kernel
from capsnet.model.training import train
from tests.bars import LABELS, QUICK, bars
from tests.pictures import SHAPE_LABELS, write_shapes
from tests.processes import Server, capsnet

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=150)
settings.load_profile("seeded")
torch.set_num_threads(1)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("CAPSNET_TEST_DATA"):
        pytest.skip("CAPSNET_TEST_DATA does not name the folder of test data")
    return Path(os.environ["CAPSNET_TEST_DATA"]).resolve()


@pytest.fixture(params=["kernel", "graph"])
def class_layer(request, monkeypatch):
    """Runs a test with the native kernel, and as if the install had found no compiler."""
    if request.param == "graph":
        monkeypatch.setattr(kernel, "WIDTHS", [])
    elif not kernel.WIDTHS:
        pytest.skip("the kernel is not built")
    return request.param


@pytest.fixture(scope="session")
def predictor():
    return Predictor()


@pytest.fixture(scope="session", params=["digits", "digits-attention", "digits-fast"])
def shipped(request):
    return Predictor(request.param)


@pytest.fixture(scope="session")
def server():
    with Server("--workers", "2") as server:
        yield server


@pytest.fixture(scope="session")
def http(server):
    with httpx.Client(base_url=server.url, timeout=60) as client:
        yield client


@pytest.fixture(scope="session")
def made_once(request, tmp_path_factory):
    """`made_once(name, fill)` is a folder that `fill` has filled, once for all workers. Tests must not change it."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if hasattr(request.config, "workerinput") else base

    def folder(name, fill):
        with FileLock(shared / f"{name}.lock"):
            if not (done := shared / f"{name}.done").exists():
                shutil.rmtree(shared / name, ignore_errors=True)  # what another worker failed to finish
                (shared / name).mkdir()
                fill(shared / name)
                done.touch()
        return shared / name

    return folder


@pytest.fixture(scope="session")
def own_model(made_once):
    """A user's own model, from a real training run: colour, twelve awkward labels, no decoder."""

    def fill(folder):
        write_shapes(folder / "shapes", SHAPE_LABELS, per_class=12)
        options = ["--size", "16", "--epochs", "12", "--batch-size", "16", "--no-decoder"]
        capsnet("train", folder / "shapes", "--out", folder / "shapes-model", *options)

    return made_once("own", fill) / "shapes-model"


@pytest.fixture(scope="session")
def several(made_once):
    """A model of several labels an image, trained from Python on arrays."""

    def fill(out):
        epochs = []
        assert train(bars(240), out, labels=LABELS, epochs=12, augment="none", on_epoch=epochs.append, **QUICK) == out
        assert [epoch["epoch"] for epoch in epochs] == list(range(1, 13))
        assert epochs[-1].keys() == {"epoch", "loss", "validation_error", "seconds"}
        assert epochs[-1]["loss"] < epochs[0]["loss"]

    return made_once("bars", fill)
