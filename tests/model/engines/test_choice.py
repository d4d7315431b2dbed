import onnx
import pytest
import torch

from capsnet.model import CapsnetError, Predictor
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.engines import kernel
from capsnet.model.engines.choice import routed_by
from capsnet.model.engines.pruning import without_outputs
from capsnet.model.kinds.classifier.engine import FusedEngine
from capsnet.model.tasks.base import Model, load_model
from tests.pictures import SEVEN, TINY


@pytest.mark.parametrize(("name", "has_kernel"), [("digits-fast", True), ("numbers", False)])
def test_the_log_names_what_routes(class_layer, name, has_kernel):
    checkpoint, fused = Checkpoint.open(name), has_kernel and class_layer == "kernel"
    assert isinstance(Model(checkpoint, "onnx").engine, FusedEngine) == fused
    assert routed_by(checkpoint, "onnx", "cpu") == (f"kernel, {32 * kernel.WIDTHS[0]}-bit vectors" if fused else "onnx")
    assert routed_by(checkpoint, "torch", "cpu") == "torch"


@pytest.mark.parametrize("name", ["digits", TINY], ids=["digits", "conv"])
def test_the_stem_is_the_graph_without_its_class_layer(name):
    file = Checkpoint.open(name).files["trace.onnx"]
    whole, stem = map(onnx.load_from_string, (file, without_outputs(file, ["iteration_poses", "couplings"])))
    assert list(stem.graph.output) == whole.graph.output[2:] and stem.opset_import == whole.opset_import
    weights = [{tensor.name for tensor in model.graph.initializer} for model in (whole, stem)]
    assert weights[0] - weights[1] == {"network.classes.W"}
    assert stem.graph.node[-1].output == ["input_poses"]


def threads_of(model):
    return model.engine._load(model.checkpoint.files["classify.onnx"]).get_session_options().intra_op_num_threads


def test_a_large_model_takes_all_cores_but_not_in_the_service(monkeypatch):
    monkeypatch.setattr("capsnet.model.tasks.base.usable_cores", lambda: 3)
    assert threads_of(load_model("digits", "onnx")) == 1
    monkeypatch.setattr("capsnet.model.tasks.base._LARGE", 1000)
    assert threads_of(load_model(TINY, "onnx")) == 3
    assert threads_of(Predictor(TINY, engine="onnx", threads=2)._model) == 2
    assert threads_of(Model(Checkpoint.open(TINY), "onnx")) == 1


def test_torchs_threads_are_borrowed_and_given_back():
    predictor, seen = Predictor(TINY, engine="torch", device="cpu", threads=2), []
    predictor.classify(SEVEN)
    predictor._model.engine.network.register_forward_hook(lambda *_: seen.append(torch.get_num_threads()))
    predictor.classify(SEVEN)
    assert (seen, torch.get_num_threads()) == ([2], 1)


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2"])
def test_a_bad_number_of_threads_is_named(threads):
    with pytest.raises(CapsnetError, match="threads must be"):
        Predictor(TINY, threads=threads)
