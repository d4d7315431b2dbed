"""The code that only a GPU reaches, on a simulated one."""

from typing import get_args

import numpy as np
import pytest
import torch

from capsnet.model import Predictor
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.kinds.classifier.training.augmentation import augment
from capsnet.model.kinds.classifier.training.trainer import ClassifierTrainer
from capsnet.model.options import Augmentation
from capsnet.model.recipe import Recipe
from capsnet.model.training import finish, loop, run
from capsnet.model.training.hardware import claim_hardware
from capsnet.model.training.state import Progress, read_progress
from capsnet.model.training.trainer import RunInputs
from tests.pictures import FIXTURES, SEVEN, TINY
from tests.pretend_cuda import on_gpu, pretend_cuda

DIGITS = str(FIXTURES / "digits")


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + torch.ones(2),
        lambda x: x.numpy(),
        lambda x: torch.nn.Linear(2, 2)(x),
        lambda x: torch.rand(2, device=x.device, generator=torch.Generator()),
    ],
)
def test_the_simulation_refuses_what_cuda_would(mistake):
    with pretend_cuda(), pytest.raises((RuntimeError, TypeError), match="cuda"):
        mistake(torch.ones(2, device="cuda"))


@pytest.mark.parametrize("model", ["digits", TINY])
def test_the_torch_engine_computes_on_the_gpu(model):
    expected = Predictor(model, engine="onnx").explain(SEVEN)
    with pretend_cuda() as kernels:
        result = Predictor(model, device="cuda").explain(SEVEN)
    assert kernels.launches.total() > 20
    np.testing.assert_allclose(result.iteration_contributions, expected.iteration_contributions, atol=1e-4)


@pytest.mark.parametrize("kind", get_args(Augmentation))
def test_augmentation_stays_on_the_gpu(kind):
    with pretend_cuda() as kernels:
        assert on_gpu(augment(torch.rand(4, 3, 28, 28, device="cuda"), kind))
    assert not kernels.waits


@pytest.mark.parametrize("softmax_over", ["parents", "inputs"])
def test_a_training_step_never_waits_for_the_gpu(tmp_path, softmax_over):
    recipe = Recipe((DIGITS,), size=16, softmax_over=softmax_over, augment="digit", batch_size=4)
    with pretend_cuda() as kernels, claim_hardware("cuda", "auto", compile=False) as hardware:
        trainer = ClassifierTrainer.load(RunInputs(recipe, None, hardware, tmp_path))
        next(batches := trainer.batches(0))  # the first of a group uploads the indices of them all
        kernels.waits.clear()
        trainer.set_mode(1)
        with hardware.autocast():
            loss = trainer.objective(**next(batches))
        loss.backward()
        trainer.optimizer.step()
        assert hardware.bfloat16 and on_gpu(loss) and not kernels.waits


def test_a_run_on_a_gpu_resumes_there_and_serves_on_a_cpu(tmp_path, monkeypatch):
    recipe = Recipe((DIGITS,), init=str(TINY), epochs=3, batch_size=10, dropout=0.3)
    start, close_epoch = Checkpoint.open(TINY), loop._close_epoch

    def fail_in_the_second_epoch(trainer, progress):
        close_epoch(trainer, progress)
        assert len(progress.history) < 2, "stopped"

    with pretend_cuda(), claim_hardware("auto", "float32", compile=False) as hardware:
        with monkeypatch.context() as patch, pytest.raises(AssertionError, match="stopped"):
            patch.setattr(loop, "_close_epoch", fail_in_the_second_epoch)
            run.train(recipe, tmp_path, hardware)
        resumed, unbroken = (ClassifierTrainer.load(RunInputs(recipe, start, hardware, tmp_path)) for _ in range(2))
        loop.fit(resumed, hardware, progress := read_progress(tmp_path), tmp_path)
        loop.fit(unbroken, hardware, Progress(recipe, unbroken.digest), tmp_path / "unbroken")
        assert on_gpu(resumed.network.classes.W)
        assert torch.equal(resumed.network.classes.W, unbroken.network.classes.W)
        assessment = finish.assess(resumed, hardware)
    finish.publish(assessment, progress, tmp_path)
    assert "simulated GPU" in Checkpoint.open(tmp_path).card.training.hardware
    assert Predictor(tmp_path, engine="onnx").classify(SEVEN).label == Predictor(TINY).classify(SEVEN).label
