"""Whole runs, as fine-tunings of the tiny reader among the fixtures."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch

from capsnet.model import CapsnetError, Predictor
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.data.fields import field_samples
from capsnet.model.data.samples import Sample
from capsnet.model.training import run
from capsnet.model.training.hardware import Hardware, claim_hardware
from capsnet.model.training.reader.fields import load_fields
from capsnet.model.training.reader.trainer import ReaderTrainer
from capsnet.model.training.recipe import Recipe
from capsnet.model.training.state import read_progress, state_file
from tests.pictures import FIXTURES, SEVEN
from tests.pretend_cuda import on_gpu, pretend_cuda

FOLDER = FIXTURES / "format-2/reader"
CPU = Hardware(torch.device("cpu"), bfloat16=False)
RECIPE = Recipe(str(FOLDER / "fields.csv"), init=str(FOLDER / "checkpoint"), generate=24, epochs=2, batch_size=4)


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def refuse(name):
        raise CapsnetError(f"cannot download {name}")

    monkeypatch.setattr("capsnet.model.training.reader.fields.list_samples", refuse)


@pytest.fixture
def trained(monkeypatch):
    """Collects the networks of runs, in place of the slow export."""
    monkeypatch.setattr(run, "finish", lambda trainer, *_: networks.append(trainer.network))
    networks = []
    return networks


def test_a_fine_tuning_needs_no_fonts_or_download_and_serves(tmp_path, caplog):
    run.train(RECIPE, tmp_path, CPU)
    assert "without MNIST's digits" in caplog.text
    training = Checkpoint.open(tmp_path).card.training
    assert (training.training_images, training.validation_images, training.generated_images) == (26, 4, 48)
    assert training.initial_weights == Checkpoint.open(RECIPE.init).sha256
    assert Predictor(tmp_path).read(SEVEN).text == "7"


def test_a_stopped_run_resumes_exactly(tmp_path, trained, monkeypatch):
    monkeypatch.setattr("capsnet.model.training.reader.batches._REUSED_AFTER", 1)
    run.train(RECIPE, tmp_path / "whole", CPU)
    monkeypatch.setattr("capsnet.model.training.loop.SAVE_SECONDS", 0)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("capsnet.model.training.loop._close_epoch", lambda *_: 1 / 0)
        run.train(RECIPE, tmp_path / "broken", CPU)
    assert read_progress(tmp_path / "broken").step == 25
    run.train(RECIPE, tmp_path / "broken", CPU, resume=True)
    torch.testing.assert_close(trained[0].state_dict(), trained[1].state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    "option", [{"size": 40}, {"decoder": False}, {"preset": "compact"}, {"softmax_over": "inputs"}]
)
def test_a_classifiers_option_is_refused_by_name(tmp_path, option):
    with pytest.raises(CapsnetError, match="--" + next(iter(option)).replace("_", "-")):
        run.train(replace(RECIPE, **option), tmp_path, CPU)


def test_unusable_fields_are_named_and_left_out(tmp_path, caplog):
    paper = np.full((40, 90), 255, np.uint8)
    extra = [Sample(tmp_path / "gone.png", "1", "train"), Sample(paper, "45", "train"), Sample(paper, "", "train")]
    fields = load_fields([*field_samples(RECIPE.data), *extra], 32)
    assert len(fields.train) + len(fields.validation) == 31
    assert "gone.png" in caplog.text and "45, but it shows no ink" in caplog.text
    with pytest.raises(CapsnetError, match="needs a field to train on"):
        load_fields(extra, 32)


def test_a_run_on_a_gpu_stays_there():
    with pretend_cuda(), claim_hardware("cuda", "auto", compile=False) as hardware:
        trainer = ReaderTrainer(RECIPE, Checkpoint.open(RECIPE.init), hardware)
        with hardware.autocast():
            loss = trainer.objective(*trainer.batch(0))
        loss.backward()
        trainer.optimizer.step()
        assert hardware.bfloat16 and on_gpu(loss) and loss.isfinite()
        assert 0 <= trainer.validation_error() <= 1


@pytest.mark.parametrize("engine", ["onnx", "torch"])
def test_a_format_2_reader_opens(engine):
    expected = json.loads((FOLDER / "expected.json").read_text())
    [character] = Predictor(FOLDER / "checkpoint", engine=engine, device="cpu").read(SEVEN).characters
    assert character.character == expected["text"]
    assert character.probability == pytest.approx(expected["probability"], abs=0.05)


def test_a_format_2_readers_state_resumes(tmp_path, trained, monkeypatch):
    out = shutil.copytree(FOLDER / "run", tmp_path / "run")
    monkeypatch.chdir(FOLDER)
    saved = read_progress(out)
    assert len(saved.history) == 2
    run.train(saved.recipe, out, CPU, resume=True)
    ended, tensors = read_progress(out), safetensors.torch.load_file(state_file(out))
    assert ended.history[:2] == saved.history and len(ended.history) == 4
    assert tensors["optimizer.classes.W.step"] == ended.step == 2 * saved.step  # the moments went on, not afresh
    assert ended.history[-1].loss < saved.history[0].loss
