"""Whole training runs, most of them fine-tunings of the tiny fixture."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import torch
from safetensors.numpy import load_file

from capsnet.model import CapsnetError, Predictor
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.nn import CapsuleNetwork
from capsnet.model.recipe import Recipe
from capsnet.model.training import run
from capsnet.model.training.hardware import Hardware
from capsnet.model.training.state import read_progress, state_file
from tests.pictures import DIGIT_FILES, FIXTURES, SEVEN, TINY, write_shapes
from tests.processes import COMMAND, capsnet, eventually

DIGITS = FIXTURES / "digits"
CPU = Hardware(torch.device("cpu"), bfloat16=False)
OPTIONS = [DIGITS, "--init", TINY, "--epochs", "150", "--batch-size", "4", "--dropout", "0.3", "--device", "cpu"]


@pytest.fixture(scope="module")
def unbroken(made_once):
    return made_once("unbroken", lambda out: capsnet("train", *OPTIONS, "--out", out, "--resume"))


@pytest.fixture
def trained(monkeypatch):
    """Collects the networks of runs in this process, in place of the slow export."""
    monkeypatch.setattr(run, "finish", lambda trainer, *_: networks.append(trainer.network))
    networks = []
    return networks


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_run_leaves_its_card_metrics_and_picture(unbroken):
    card = Checkpoint.open(unbroken).card
    assert card.training.command.startswith(f"capsnet train {DIGITS} --out {unbroken} --init {TINY} --epochs 150")
    assert (card.training.training_images, card.training.validation_images, card.test_error) == (20, 10, None)
    rows = (unbroken / "metrics.csv").read_text().splitlines()
    assert rows[0] == "epoch,loss,validation_error,seconds" and len(rows) == 151
    assert (unbroken / "training.png").read_bytes().startswith(b"\x89PNG")


def test_a_killed_run_resumes_to_the_same_weights(unbroken, tmp_path):
    arguments = ["train", *map(str, OPTIONS), "--out", str(tmp_path), "--resume"]
    with subprocess.Popen([*COMMAND, *arguments], env=os.environ | {"OMP_NUM_THREADS": "1"}) as process:
        eventually(state_file(tmp_path).exists)
        process.kill()
    assert 0 < len(read_progress(tmp_path).history) < 150
    assert "--resume" in capsnet(*arguments[:-1], status=1).stderr
    capsnet(*arguments)
    assert (tmp_path / "model.safetensors").read_bytes() == (unbroken / "model.safetensors").read_bytes()


def test_a_run_stopped_within_an_epoch_resumes_exactly(tmp_path, trained, monkeypatch):
    recipe = Recipe((str(DIGITS),), init=str(TINY), epochs=2, batch_size=4, dropout=0.3)
    monkeypatch.setattr("capsnet.model.training.loop.SAVE_SECONDS", 0)
    monkeypatch.setattr("capsnet.model.training.loop.CHECK_STEPS", 1)
    run.train(recipe, tmp_path / "whole", CPU)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("capsnet.model.training.loop._close_epoch", lambda *_: 1 / 0)
        run.train(recipe, tmp_path / "broken", CPU)
    assert read_progress(tmp_path / "broken").step == 4
    run.train(recipe, tmp_path / "broken", CPU, resume=True)
    torch.testing.assert_close(trained[0].state_dict(), trained[1].state_dict(), rtol=0, atol=0)


def test_a_finished_run_is_left_alone(unbroken):
    before = contents(unbroken)
    capsnet("train", *OPTIONS, "--out", unbroken, "--resume")
    [line] = capsnet("train", *OPTIONS, "--out", unbroken, status=1).stderr.splitlines()
    assert "--overwrite" in line and contents(unbroken) == before


def test_an_old_checkpoint_outlives_an_unfinished_replacement(tmp_path, trained):
    out, recipe = shutil.copytree(TINY, tmp_path / "old"), Recipe((str(DIGITS),), init=str(TINY), epochs=1)
    run.train(recipe, out, CPU, overwrite=True)
    assert Checkpoint.open(out).files == Checkpoint.open(TINY).files
    run.train(recipe, out, CPU, resume=True)
    assert len(trained) == 2


def test_a_format_1_state_resumes(tmp_path, trained, monkeypatch):
    out = shutil.copytree(FIXTURES / "format-1/run", tmp_path / "run")
    monkeypatch.chdir(FIXTURES)
    saved = read_progress(out)
    assert len(saved.history) == 2
    with pytest.raises(CapsnetError, match="begun with another epochs"):
        run.train(Recipe(**vars(saved.recipe) | {"epochs": 9}), out, CPU, resume=True)
    run.train(saved.recipe, out, CPU, resume=True)
    expected = json.loads((FIXTURES / "format-1/expected.json").read_text())["losses"]
    assert [epoch.loss for epoch in read_progress(out).history] == pytest.approx(expected, rel=0.02, abs=1e-5)


def test_a_non_finite_loss_stops_the_run(tmp_path):
    with pytest.raises(CapsnetError, match=r"not finite.*--learning-rate"):
        run.train(Recipe((str(DIGITS),), init=str(TINY), learning_rate=1e30, batch_size=4), tmp_path, CPU)
    assert not contents(tmp_path)


def test_fine_tuning_keeps_what_fits_other_classes(tmp_path, trained):
    write_shapes(tmp_path / "data", ["7", "a", "b"], per_class=4)
    run.train(Recipe((str(tmp_path / "data"),), init="digits", epochs=1, learning_rate=0), tmp_path / "out", CPU)
    old, [new] = CapsuleNetwork.from_checkpoint("digits"), trained
    assert new.classes.W.shape[1] == 3 and torch.equal(new.classes.W[:, 0], old.classes.W[:, 7])
    assert torch.equal(new.primary.conv.weight, old.primary.conv.weight)


def test_fine_tuning_keeps_the_convolutional_capsules_of_a_format_1_checkpoint(tmp_path, trained):
    write_shapes(tmp_path / "data", ["a", "b"], per_class=4)
    run.train(Recipe((str(tmp_path / "data"),), init=str(TINY), epochs=1, learning_rate=0), tmp_path / "out", CPU)
    stored = load_file(TINY / "model.safetensors")["conv_capsules.0.dense.W"]
    assert torch.equal(trained[0].conv_capsules[0].W, torch.tensor(stored))


def test_generated_images_join_the_training_but_not_the_validation(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "finish", lambda trainer, *_: seen.append(trainer.data))
    seen = []
    run.train(Recipe((str(DIGITS),), init=str(TINY), preprocess="digit", generate=300, epochs=1), tmp_path, CPU)
    [data] = seen
    assert set(data.targets[data.generated]) == {-1, *range(10)} and data.validation.max() < 30


def test_two_processes_learn_what_one_does(tmp_path, trained):
    """The paper preset has no batch norm, so splitting a batch changes nothing but rounding."""
    options = {"preset": "paper", "size": 17, "augment": "none", "generate": 0, "epochs": 2, "batch_size": 10}
    run.train(Recipe((str(DIGITS),), decoder=False, **options), tmp_path / "one", CPU)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    torchrun += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "-m", "capsnet.app"]
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    flags += ["--no-decoder", "--device=cpu", "--precision=float32", f"--out={tmp_path / 'two'}"]
    capsnet("train", DIGITS, *flags, command=torchrun, GLOO_SOCKET_IFNAME="lo" if sys.platform == "linux" else "lo0")
    assert Checkpoint.open(tmp_path / "two").card.training.hardware.startswith("2 x")
    one, two = ([epoch.loss for epoch in read_progress(tmp_path / name).history] for name in ("one", "two"))
    assert two == pytest.approx(one, rel=1e-3)
    W = load_file(tmp_path / "two/model.safetensors")["classes.W"]
    assert abs(W - trained[0].classes.W.detach().numpy()).mean() < 1e-4


@pytest.mark.cuda
@pytest.mark.parametrize("flags", [[], ["--compile"], ["--preset", "conv"], ["--preset", "paper"]], ids=str)
def test_a_checkpoint_from_a_gpu_serves_on_a_cpu(tmp_path, flags):
    capsnet("train", DIGITS, "--out", tmp_path, "--device", "cuda", "--batch-size", "10", *flags)
    predictor = Predictor(tmp_path, engine="onnx")
    assert sum(predictor.classify(file).label == file.parent.name for file in DIGIT_FILES) >= 18
    assert predictor.explain(SEVEN).reconstruction.shape == (28, 28)
