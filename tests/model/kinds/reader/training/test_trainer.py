"""Whole runs, as fine-tunings of the tiny reader among the fixtures."""

import json
import multiprocessing
import shutil
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch

from capsnet.model import CapsnetError, Predictor
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.data.samples import Sample
from capsnet.model.kinds.reader.data import field_samples
from capsnet.model.kinds.reader.training.fields import load_fields
from capsnet.model.kinds.reader.training.trainer import ReaderTrainer
from capsnet.model.recipe import Recipe
from capsnet.model.training import run
from capsnet.model.training.hardware import Hardware, claim_hardware
from capsnet.model.training.state import read_progress, state_file
from capsnet.model.training.trainer import RunInputs
from tests.forms import number
from tests.pictures import DIGIT_FILES, FIXTURES, SEVEN
from tests.pretend_cuda import on_gpu, pretend_cuda

FOLDER = FIXTURES / "format-2/reader"
CPU = Hardware(torch.device("cpu"), bfloat16=False)
RECIPE = Recipe((str(FOLDER / "fields.csv"),), init=str(FOLDER / "checkpoint"), generate=24, epochs=2, batch_size=4)


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def refuse(name):
        raise CapsnetError(f"cannot download {name}")

    monkeypatch.setattr("capsnet.model.kinds.reader.training.fields.list_samples", refuse)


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
    monkeypatch.setattr("capsnet.model.kinds.reader.training.batches._REUSED_AFTER", 1)
    run.train(RECIPE, tmp_path / "whole", CPU)
    monkeypatch.setattr("capsnet.model.training.loop.SAVE_SECONDS", 0)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("capsnet.model.training.loop._close_epoch", lambda *_: 1 / 0)
        run.train(RECIPE, tmp_path / "broken", CPU)
    assert read_progress(tmp_path / "broken").step == 25
    run.train(RECIPE, tmp_path / "broken", CPU, resume=True)
    torch.testing.assert_close(trained[0].state_dict(), trained[1].state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    "option",
    [{"learning_rate": 0}, {"size": 40}, {"decoder": False}, {"preset": "compact"}, {"softmax_over": "inputs"}],
)
def test_an_unsuitable_option_is_refused_by_name(tmp_path, option):
    with pytest.raises(CapsnetError, match="--" + next(iter(option)).replace("_", "-")):
        run.train(replace(RECIPE, **option), tmp_path, CPU)


def test_unusable_fields_are_named_and_left_out(tmp_path, caplog):
    paper = np.full((40, 90), 255, np.uint8)
    extra = [Sample(tmp_path / "gone.png", "1", "train"), Sample(paper, "45", "train"), Sample(paper, "", "train")]
    fields = load_fields([*field_samples(RECIPE.sources[0]), *extra], 32)
    assert len(fields.train) + len(fields.validation) == 31
    assert "gone.png" in caplog.text and "45, but it shows no ink" in caplog.text
    with pytest.raises(CapsnetError, match="needs a field to train on"):
        load_fields(extra, 32)


def test_a_copy_or_an_unchecked_answer_does_not_measure_a_reader():
    first, second, third = field_samples(RECIPE.sources[0])[:3]
    held = [replace(one, split="validation") for one in (first, replace(second, checked=False), third)]
    fields = load_fields([first, *held, replace(first, split="test")], 32)
    assert (fields.validation, fields.test, fields.held_out) == (held[2:], [], 3)


def load(hardware=CPU, **options):
    return ReaderTrainer.load(RunInputs(replace(RECIPE, **options), Checkpoint.open(RECIPE.init), hardware, FOLDER))


def strips(trainer, first=0):
    return [batch["strips"].numpy().tobytes() for batch in trainer.batches(first)]


@pytest.mark.filterwarnings("ignore:.*fork", "ignore:This DataLoader will create")
def test_batches_depend_on_the_process_but_not_on_workers_or_resuming(monkeypatch):
    alone = strips(load())
    assert len(set(alone)) == 52 and not set(alone) & set(strips(load(replace(CPU, rank=1))))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    batches = load().batches(19)
    assert next(batches)["strips"].numpy().tobytes() == alone[19] and len(multiprocessing.active_children()) == 2
    assert [batch["strips"].numpy().tobytes() for batch in batches] == alone[20:]


def test_batches_hold_their_share_of_real_fields():
    """Only generated fields are located. An epoch has 78 real ones and 24 generated."""
    located = torch.cat([batch["located"] for batch in load().batches(0)])
    assert located.float().mean() == pytest.approx(24 / 102, abs=0.03)


def test_batch_normalisation_is_frozen_towards_the_end():
    trainer = load()
    for step, frozen in ((0, False), (40, True)):
        before = trainer.network.stem[1].running_mean.clone()
        trainer.set_mode(step)
        trainer.objective(**next(trainer.batches(step)))
        assert torch.equal(before, trainer.network.stem[1].running_mean) == frozen


def test_validation_answers_as_the_service_does(tmp_path):
    rows = [f"{file},{file.parent.name},validation" for file in DIGIT_FILES]
    number("77").save(tmp_path / "seven.png")  # a copy of a validation image would leave that one out
    (tmp_path / "fields.csv").write_text("\n".join(["path,text,split", "seven.png,77,train", *rows]))
    served = Predictor(RECIPE.init).read_many(DIGIT_FILES)
    error = np.mean([reading.text != file.parent.name for reading, file in zip(served, DIGIT_FILES, strict=True)])
    assert load(sources=(str(tmp_path / "fields.csv"),), generate=0).validation_error() == error < 1


def test_a_few_fields_leave_the_calibration_as_it_was(caplog):
    assert load().assess().card.calibration == Checkpoint.open(RECIPE.init).card.calibration
    assert "4 validation images are too few" in caplog.text and "stay as they were" in caplog.text


def test_a_step_on_a_gpu_never_reads_back():
    expected = load().validation_error()
    with pretend_cuda() as kernels, claim_hardware("cuda", "auto", compile=False) as hardware:
        trainer = load(hardware)
        assert trainer.validation_error() == expected
        trainer.set_mode(0)
        batch = next(trainer.batches(0))
        kernels.waits.clear()
        with hardware.autocast():
            loss = trainer.objective(**batch)
        loss.backward()
        trainer.optimizer.step()
        assert hardware.bfloat16 and on_gpu(loss) and not kernels.waits and loss.isfinite()


@pytest.mark.cuda
@pytest.mark.parametrize("compile", [False, True])
def test_a_reader_from_a_gpu_serves_on_a_cpu(tmp_path, compile):
    with claim_hardware("cuda", "auto", compile) as hardware:
        run.train(RECIPE, tmp_path, hardware)
    assert Predictor(tmp_path, engine="onnx").read(SEVEN).text == "7"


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
