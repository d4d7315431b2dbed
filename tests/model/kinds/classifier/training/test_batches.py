import multiprocessing
from dataclasses import replace

import pytest
import torch
from PIL import Image

from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.data.dataset import NO_CLASS
from capsnet.model.kinds.classifier.training.trainer import ClassifierTrainer
from capsnet.model.recipe import Recipe
from capsnet.model.training.hardware import Hardware, claim_hardware
from capsnet.model.training.trainer import RunInputs
from tests.pictures import FIXTURES, TINY
from tests.pretend_cuda import pretend_cuda

CPU = Hardware(torch.device("cpu"), bfloat16=False)
RECIPE = Recipe((str(FIXTURES / "digits"),), size=16, capsule_types=1, decoder=False, epochs=2, batch_size=4)


def load(hardware=CPU, **options):
    return ClassifierTrainer.load(RunInputs(replace(RECIPE, **options), None, hardware, FIXTURES))


def images(batches):
    return torch.stack([batch["images"] for batch in batches])


def test_a_gpu_augments_many_batches_at_once_and_each_resumes_exactly(monkeypatch):
    monkeypatch.setattr("capsnet.model.kinds.classifier.training.batches._GPU_VALUES", 4 * 4 * 256)  # four steps
    with pretend_cuda() as kernels, claim_hardware("cuda", "float32", compile=False) as hardware:
        trainer, launches = load(hardware), []
        unbroken = trainer.batches(0)
        for step in range(10):
            kernels.launches.clear()
            batch = next(unbroken)["images"]
            launches.append(kernels.launches.total())
            assert torch.equal(batch, next(trainer.batches(step))["images"])
    assert [count > 0 for count in launches] == [step % 4 == 0 for step in range(10)]


@pytest.mark.filterwarnings("ignore:.*fork", "ignore:This DataLoader will create")
def test_workers_make_the_same_batches(monkeypatch):
    alone = images(load().batches(0))
    assert len(alone.unique(dim=0)) == 10 and not torch.equal(alone, images(load(seed=1).batches(0)))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    first = next(batches := load().batches(3))
    assert len(multiprocessing.active_children()) == 1 and torch.equal(images([first, *batches]), alone[3:])


def test_fetching_a_batch_changes_no_mode_and_dropout_fades_out():
    trainer = load(dropout=0.4, epochs=20)
    trainer.network.eval()
    next(trainer.batches(0))
    assert not any(module.training for module in trainer.network.modules()) and not trainer.network.classes.dropout
    for step, dropout in ((0, 0.4), (79, 0.4), (87, 0.2), (99, 0)):
        trainer.set_mode(step)
        assert trainer.network.training and trainer.network.classes.dropout == dropout


def test_processes_share_out_each_batch():
    whole = images(load(**(plain := {"augment": "none", "generate": 0})).batches(0))
    halves = [images(load(replace(CPU, rank=rank, processes=2), **plain).batches(0)) for rank in (0, 1)]
    assert torch.equal(torch.stack(halves, dim=2).flatten(1, 2), whole)


def test_a_kept_stem_keeps_its_statistics():
    recipe = Recipe(RECIPE.sources, init=str(TINY), keep_classes=True, generate=0, batch_size=4)
    trainer = ClassifierTrainer.load(RunInputs(recipe, Checkpoint.open(TINY), CPU, FIXTURES))
    trainer.set_mode(0)
    assert trainer.network.classes.training and not any(layer.training for layer in trainer.network.stem)


def test_negatives_join_each_batch_and_some_are_the_users_photos(tmp_path):
    for k in range(6):
        Image.new("L", (20, 20), 77).save(tmp_path / f"{k}.png")
    trainer = load(batch_size=16, epochs=20, augment="none", negatives=str(tmp_path))
    batch, pool = next(trainer.batches(0)), trainer.stem.negatives
    assert (batch["targets"][:, 0] == NO_CLASS).tolist() == [False] * 16 + [True] * 2
    assert 0.15 < (pool.train == 77).all(axis=(1, 2, 3)).mean() < 0.45
    assert (next(load(generate=0).batches(0))["targets"] != NO_CLASS).all()
