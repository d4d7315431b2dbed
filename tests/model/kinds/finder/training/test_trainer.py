"""Runs of a few steps, which start from the tiny finder so that they have its widths."""

import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from capsnet.model import CapsnetError, Predictor
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.kinds.finder.labels import read_labels
from capsnet.model.kinds.finder.training import trainer as module
from capsnet.model.kinds.finder.training.data import _with_splits
from capsnet.model.recipe import recipe_of
from capsnet.model.training import finish, loop, train
from capsnet.model.training.hardware import claim_hardware
from capsnet.model.training.state import Progress, read_progress
from capsnet.model.training.trainer import RunInputs
from tests.arrows import FINDER, THREE, assert_finds, picture, write_arrows, write_labels
from tests.pretend_cuda import on_gpu, pretend_cuda
from tests.processes import capsnet

SIZE = 200, 130
SHORT_EPOCHS = """
from capsnet.app.commands.main import main
from capsnet.model.kinds.finder.training import trainer
trainer._EPOCH = 16
main()
"""


@pytest.fixture(autouse=True)
def short_epochs(monkeypatch):
    monkeypatch.setattr(module, "_EPOCH", 16)


@pytest.fixture(scope="module")
def arrows(tmp_path_factory):
    return write_arrows(tmp_path_factory.mktemp("arrows"), 6)


def loaded(data, hardware, out, start=FINDER, **options):
    recipe = recipe_of([str(data)], {"preset": "finder", "epochs": 1} | options)
    trainer = module.FinderTrainer.load(RunInputs(recipe, start and Checkpoint.open(start), hardware, out))
    return trainer, Progress(recipe, trainer.digest)


def trained(data, out, **options):
    with claim_hardware("cpu", "float32", compile=False) as hardware:
        trainer, progress = loaded(data, hardware, out, **options)
        loop.fit(trainer, hardware, progress, out)
        assert np.isfinite(progress.history[0].loss)
        return trainer.assess().card


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_step_never_waits_for_the_gpu(arrows, tmp_path, precision):
    with pretend_cuda() as kernels, claim_hardware("cuda", precision, compile=False) as hardware:
        trainer, _ = loaded(arrows, hardware, tmp_path)
        batch = next(trainer.batches(0))
        kernels.waits.clear()
        trainer.set_mode(0)
        with hardware.autocast():
            loss = trainer.objective(**batch)
        loss.backward()
        trainer.optimizer.step()
        assert on_gpu(loss) and not kernels.waits
        assert loss.dtype == torch.float32 and all(p.isfinite().all() for p in trainer.network.parameters())


def test_a_run_on_a_gpu_resumes_there_as_if_it_had_not_stopped(arrows, tmp_path):
    def stop(_):
        raise KeyboardInterrupt

    with pretend_cuda(), claim_hardware("cuda", "float32", compile=False) as hardware:
        (stopped, progress), (resumed, _), (unbroken, whole) = (
            loaded(arrows, hardware, tmp_path, epochs=2, generate=0) for _ in range(3)
        )
        with pytest.raises(KeyboardInterrupt):
            loop.fit(stopped, hardware, progress, tmp_path, stop)
        loop.fit(resumed, hardware, read_progress(tmp_path), tmp_path)
        loop.fit(unbroken, hardware, whole, tmp_path / "unbroken")
        for weights, expected in zip(resumed.network.parameters(), unbroken.network.parameters(), strict=True):
            assert on_gpu(weights) and torch.equal(weights, expected)
        assert "simulated GPU" in finish.assess(resumed, hardware).card.training.hardware


@pytest.mark.slow
def test_two_processes_train_one_finder_and_one_of_them_reports(arrows, tmp_path):
    (tmp_path / "short.py").write_text(SHORT_EPOCHS)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    torchrun += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", str(tmp_path / "short.py")]
    flags = ["--out", tmp_path / "run", "--init", FINDER, "--epochs=1", "--learning-rate=1e-4", "--device=cpu"]
    interface = "lo" if sys.platform == "linux" else "lo0"
    log = capsnet("train", arrows, *flags, command=torchrun, GLOO_SOCKET_IFNAME=interface).stderr
    assert [log.count(words) for words in ("  pictures", "training a finder", "epoch 1 of 1", "F1")] == [1] * 4
    assert Checkpoint.open(tmp_path / "run").card.training.hardware.startswith("2 x")
    assert_finds(Predictor(tmp_path / "run").find(picture(), threshold=0.4), THREE)


def test_init_keeps_the_classes_that_it_knows(tmp_path):
    table = write_arrows(tmp_path, 3)
    table.write_text(table.read_text().replace("blue", "white"))
    with claim_hardware("cpu", "float32", compile=False) as hardware:
        W = loaded(table, hardware, tmp_path)[0].network.classes.W.detach().numpy()  # red, white, the background
        with pytest.raises(CapsnetError, match="size must be 32, as in the --init checkpoint"):
            loaded(table, hardware, tmp_path, size=48)
    old = Checkpoint.open(FINDER).tensors()["classes.W"]  # blue, red, the background
    assert np.array_equal(W[:, [0, 2]], old[:, [1, 2]]) and not np.allclose(W[:, 1], old[:, 0])


def test_labels_of_things_need_the_preset_and_arrays_cannot_have_it(arrows, tmp_path):
    with pytest.raises(CapsnetError, match=r"labels for a finder.*add --preset finder"):
        train(arrows, tmp_path)
    with pytest.raises(CapsnetError, match="not arrays"):
        train((np.zeros((4, 8, 8)), [0, 1, 0, 1]), tmp_path, preset="finder")


@pytest.mark.parametrize(
    "name", ["csv-dice", "labelme-setsquares", "yolo-obb-screws", "yolo-pills", "yolo-pose-setsquares"]
)
def test_real_exports_train_unchanged(exports, tmp_path, name):
    card = trained(exports / name, tmp_path, generate=0)
    assert card.training.training_images and card.training.validation_images


def test_bare_points_need_a_size(tmp_path):
    table = write_labels(tmp_path, [("a.png", SIZE, THREE), ("b.png", SIZE, THREE[:2])])
    rows = [f"{name},{arrow.x},{arrow.y}" for name, count in (("a.png", 3), ("b.png", 2)) for arrow in THREE[:count]]
    table.write_text("\n".join(["path,x,y", *rows]))
    with pytest.raises(CapsnetError, match="bare point: give --thing-size"):
        trained(table, tmp_path / "run")
    card = trained(table, tmp_path / "run", thing_size=30)
    assert (card.labels, card.angle, card.framing.thing_size(200)) == (("object",), None, pytest.approx(30))


@pytest.mark.parametrize("channels", [1, 3])
def test_two_pictures_are_enough_even_if_grey_or_deep(tmp_path, channels):
    table = write_labels(tmp_path, [("a.png", SIZE, THREE), ("b.png", SIZE, THREE[:1]), ("empty.png", SIZE, [])])
    Image.fromarray(np.asarray(picture().convert("L")).astype(np.uint16) * 257).save(tmp_path / "a.png")
    training = trained(table, tmp_path / "run", start=None, channels=channels).training
    assert (training.training_images, training.validation_images) == (2, 1)


def test_one_picture_is_not_enough(tmp_path):
    with pytest.raises(CapsnetError, match="label at least two pictures"):
        trained(write_labels(tmp_path, [("a.png", SIZE, THREE)]), tmp_path / "run")


def test_every_rare_class_keeps_a_picture_to_train_on(tmp_path):
    [one] = read_labels(write_labels(tmp_path, [("a.png", SIZE, THREE[:1])])).pictures
    pictures = _with_splits([replace(one, classes=np.array([k // 2])) for k in range(800)])
    assert {picture.classes[0] for picture in pictures if picture.split == "train"} == set(range(400))
    assert any(picture.split == "validation" for picture in pictures)
