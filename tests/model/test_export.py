import onnx
import onnx_ir as ir
import onnxruntime
import pytest
import torch

from capsnet.model import CapsnetError
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.export import check_parity, speed_up
from capsnet.model.nn import CapsuleNetwork
from tests.pictures import TINY


def test_onnx_runtime_folds_an_exported_graphs_batch_norm(own_model, tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "folded.onnx")
    onnxruntime.InferenceSession(own_model / "classify.onnx", options)
    exported, folded = (
        {node.op_type for node in onnx.load(file, load_external_data=False).graph.node}
        for file in (own_model / "classify.onnx", tmp_path / "folded.onnx")
    )
    assert "BatchNormalization" in exported - folded


def test_an_export_that_differs_from_the_network_is_refused():
    network = CapsuleNetwork.from_checkpoint(TINY)
    network.classes.W.data *= 1.05
    with pytest.raises(CapsnetError, match="differ from torch's"):
        check_parity(network, Checkpoint.open(TINY), torch.rand(4, 1, 14, 14).numpy())


def test_a_graph_names_no_source_file(own_model):
    assert b".py" not in (own_model / "trace.onnx").read_bytes()


def test_a_computed_bias_survives_the_rewrites():
    model = ir.from_onnx_text("""
        <ir_version: 9, opset_import: ["": 18]>
        graph (float[1, 1, 1, 1] x) => (float[1, 1, 1, 1] y) <float[1, 1, 1, 1] w = {2}, float[1] b = {-3}> {
            bias = Neg(b)
            y = Conv(x, w, bias)
        }""")
    speed_up(model)
    session = onnxruntime.InferenceSession(ir.to_proto(model).SerializeToString())
    assert session.run(None, {"x": [[[[5.0]]]]})[0].item() == 13
