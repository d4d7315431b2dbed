"""No run loses a model, wherever it is stopped."""

import errno
import itertools
import os
import shutil
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from capsnet.model import CapsnetError
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.recipe import Recipe
from capsnet.model.system.outputs import RECORD
from capsnet.model.training import finish, run
from capsnet.model.training.hardware import Hardware
from tests.pictures import FIXTURES, TINY

CPU = Hardware(torch.device("cpu"), bfloat16=False)
RECIPE = Recipe((str(FIXTURES / "digits"),), init=str(TINY), epochs=2, batch_size=20)
WRITES = ("mkdir", "fsync", "replace", "unlink", "rmdir")


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def quick_finish(monkeypatch):
    """Each run's weights and card are real. Export takes seconds, so the graphs are those of the same network."""
    export, files = finish.export, Checkpoint.open(TINY).files
    monkeypatch.setattr(finish, "export", lambda network, _: files | export(network, SimpleNamespace(graphs={})))
    monkeypatch.setattr(finish, "check_parity", lambda *_: None)
    monkeypatch.setattr(finish, "report_files", lambda *_: {"metrics.csv": b""})


def fail_at(patch, number, kill):
    """Makes the file system's write of this number fail. After a kill, no later one happens either."""
    count, failed = itertools.count(), []

    def failing(real):
        def write(*args, **kwargs):
            if next(count) == number or (kill and failed):
                failed.append(number)
                raise Killed if kill else OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return real(*args, **kwargs)

        return write

    for name in WRITES:
        patch.setattr(os, name, failing(getattr(os, name)))
    return failed


@pytest.mark.parametrize("kill", [True, False], ids=["killed", "disk full"])
def test_failing_each_write_in_turn_loses_no_model(tmp_path, monkeypatch, kill):
    """The run replaces the very checkpoint that it starts from."""
    out = shutil.copytree(TINY, tmp_path / "model")
    recipe = replace(RECIPE, init=str(out))
    run.train(recipe, out, CPU, overwrite=True)
    old, new, seen = Checkpoint.open(TINY).sha256, Checkpoint.open(out).sha256, set()
    for number in itertools.count():
        shutil.rmtree(out)
        shutil.copytree(TINY, out)
        with monkeypatch.context() as patch:
            failed = fail_at(patch, number, kill)
            try:
                run.train(recipe, out, CPU, overwrite=True)
            except (CapsnetError, Killed) as error:
                assert kill or f"cannot write {out}" in str(error)
        if not failed:
            break
        seen.add(Checkpoint.open(out).sha256)
        run.train(recipe, out, CPU, resume=True, overwrite=True)
        assert Checkpoint.open(out).sha256 == new and not (out / ".incoming").exists()
    assert seen == {old, new} and number > 25


@pytest.mark.parametrize("name", ["metrics.csv", "training.png", "card.json", "model.safetensors", "decoder.onnx"])
def test_no_file_of_the_users_is_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(CapsnetError, match=f"would overwrite .*{name}"):
        run.train(RECIPE, tmp_path, CPU, overwrite=True)
    assert [*tmp_path.iterdir()] == [tmp_path / name]


@pytest.mark.parametrize("release", [3, 4])
def test_a_runs_list_is_replaced_unless_it_is_the_data_or_was_corrected(tmp_path, release):
    def train(recipe=RECIPE):
        run.train(recipe, tmp_path, CPU, overwrite=True)
        if release == 3:
            (tmp_path / RECORD).unlink()

    train()
    train()
    with pytest.raises(CapsnetError, match="overwrite the input"):
        train(replace(RECIPE, sources=(str(splits := tmp_path / "splits.csv"),)))
    splits.write_bytes(splits.read_bytes().replace(b",7,", b",1,"))
    os.utime(splits, (later := splits.stat().st_mtime + 60, later))
    with pytest.raises(CapsnetError, match=r"would overwrite .*splits\.csv"):
        train()


def test_resuming_an_overwrite_that_saved_nothing_trains_what_was_asked(tmp_path, monkeypatch):
    run.train(replace(RECIPE, seed=1), tmp_path, CPU)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(run, "fit", lambda *_: 1 / 0)
        run.train(RECIPE, tmp_path, CPU, overwrite=True)
    run.train(RECIPE, tmp_path, CPU, resume=True)
    assert Checkpoint.open(tmp_path).card.training.command == RECIPE.command(str(tmp_path))


def test_resume_names_a_finished_run_of_another_command(tmp_path):
    out = shutil.copytree(TINY, tmp_path / "model")
    with pytest.raises(CapsnetError, match=r"another command, `capsnet train .*--overwrite"):
        run.train(RECIPE, out, CPU, resume=True)


def test_a_finished_run_is_known_after_a_move(tmp_path, monkeypatch):
    run.train(RECIPE, tmp_path / "first", CPU)
    monkeypatch.setattr(run, "fit", lambda *_: pytest.fail("trained again"))
    run.train(RECIPE, (tmp_path / "first").rename(tmp_path / "second"), CPU, resume=True, overwrite=True)


@pytest.mark.parametrize("fault", ["cannot write", "exporter does not load"])
def test_what_would_fail_at_the_end_is_refused_before_training(tmp_path, monkeypatch, fault):
    (tmp_path / "file").touch()
    monkeypatch.setattr(run, "fit", lambda *_: pytest.fail("trained"))
    monkeypatch.setitem(sys.modules, "onnxscript.function_libs.torch_lib.ops", None)
    with pytest.raises(CapsnetError, match=fault):
        run.train(RECIPE, tmp_path / ("file/out" if fault == "cannot write" else "out"), CPU)
