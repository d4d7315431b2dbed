import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from capsnet.model import CapsnetError, Predictor
from capsnet.model.checkpoint.folder import Checkpoint
from tests.pictures import FIXTURES, SEVEN, TINY

FILES = ["card.json", "model.safetensors", "classify.onnx", "trace.onnx", "trace10.onnx"]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(TINY, tmp_path / "copy")


@pytest.mark.parametrize("engine", ["onnx", "torch"])
def test_format_1_opens_whole(engine):
    expected = json.loads((FIXTURES / "format-1/expected.json").read_text())["probabilities"]
    predictor = Predictor(TINY, engine=engine, device="cpu")
    for result in (predictor.classify(SEVEN), predictor.routing(SEVEN), predictor.explain(SEVEN)):
        assert result.probabilities == pytest.approx(expected, abs=1e-4)
    lengths = np.linalg.norm(predictor.routing(SEVEN, iterations=10).iteration_poses[2], axis=-1)
    assert lengths == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", FILES)
def test_a_missing_file_is_refused_by_name(folder, name):
    (folder / name).unlink()
    with pytest.raises(CapsnetError, match=f"incomplete.*{name}"):
        Predictor(folder)


@pytest.mark.parametrize("name", FILES)
def test_an_altered_file_is_refused_by_name(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-9])
    with pytest.raises(CapsnetError, match=f"{name} (does not match|is damaged)"):
        Predictor(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format": 5}, "format 5, newer than 4"), ({"labels": ["a"]}, "10 different"), ({"preprocess": 3}, "preprocess")],
)
def test_a_wrong_card_is_refused(folder, change, message):
    card = folder / "card.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | change))
    with pytest.raises(CapsnetError, match=message):
        Predictor(folder)


def test_a_card_saved_by_a_windows_editor_opens(folder):
    card = folder / "card.json"
    card.write_text(card.read_text(), "utf-8-sig", newline="\r\n")
    assert Checkpoint.open(folder).card == Checkpoint.open(TINY).card


def test_linked_files_open(tmp_path):
    """As Kubernetes mounts them."""
    for name in FILES:
        (tmp_path / name).symlink_to(TINY / name)
    assert Predictor(tmp_path).classify(SEVEN).label == Predictor(TINY).classify(SEVEN).label


def test_overwriting_the_weights_leaves_a_live_model_alone(folder):
    predictor = Predictor(folder)
    before = predictor.classify(SEVEN).probabilities
    with (folder / "model.safetensors").open("r+b") as weights:
        weights.write(bytes((folder / "model.safetensors").stat().st_size))
    assert predictor.routing(SEVEN).probabilities == pytest.approx(before, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "inputs", "size"), [("digits", 1152, 15e6), ("digits-attention", 1152, 15e6), ("digits-fast", 288, 4e6)]
)
def test_a_shipped_checkpoint_holds_its_weights_once(name, inputs, size):
    checkpoint = Checkpoint.open(name)
    assert sum(map(len, checkpoint.files.values())) < size
    assert all(len(data) < 200e3 for file, data in checkpoint.files.items() if file.endswith(".onnx"))
    assert checkpoint.tensors()["classes.W"].shape == (inputs, 10, 8, 16)


def test_predicting_imports_no_torch_and_sends_no_telemetry():
    program = f"""
import os, sys
del os.environ["ORT_DISABLE_TELEMETRY"]
from capsnet.model import Predictor
assert "onnxruntime" not in sys.modules and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
Predictor(device="cpu").explain({str(SEVEN)!r})
print(sorted({{"torch", "fastapi", "capsnet.app", "onnxruntime"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "['onnxruntime']\n"
