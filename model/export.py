"""Turn a network into a checkpoint's weights and graphs, and check that the graphs compute what it does."""

import json
import logging
import warnings

import numpy as np
import onnx_ir as ir
import safetensors.torch
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass, NameFixPass, RemoveUnusedNodesPass

from capsnet.model.arrays import Floats
from capsnet.model.checkpoint.card import INPUT, Graph, Layers, Shape, example_shape, graph_file
from capsnet.model.checkpoint.folder import WEIGHTS, Checkpoint
from capsnet.model.engines.onnx import OnnxEngine
from capsnet.model.errors import CapsnetError
from capsnet.model.nn.graphs import Network, NetworkGraph


def export(network: Network, architecture: Layers) -> dict[str, bytes]:
    """`network` must be on the CPU, in evaluation mode."""
    weights = safetensors.torch.save({name: value.contiguous() for name, value in network.state_dict().items()})
    files = {WEIGHTS: weights}
    for graph, shape in architecture.graphs.items():
        model = _record(network, graph, shape)
        speed_up(model)
        _share_weights(model, weights)
        ClearMetadataAndDocStringPass()(model)  # the metadata holds stack traces, with this machine's paths
        proto = ir.to_proto(model)
        proto.graph.ClearField("value_info")  # ONNX Runtime infers these shapes again
        files[graph_file(graph)] = proto.SerializeToString()
    return files


def _record(network: Network, graph: Graph, shape: Shape) -> ir.Model:
    module = NetworkGraph(network, graph).eval()
    example = torch.zeros(3, *example_shape(shape))
    free_axes = {axis: torch.export.Dim.DYNAMIC for axis, length in enumerate(shape, 1) if length is None}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore", FutureWarning)  # torch's exporter trips its own deprecations
        program = torch.onnx.export(
            module,
            (example,),
            input_names=[INPUT],
            output_names=list(module(example)),
            dynamic_shapes=({0: torch.export.Dim("B"), **free_axes},),
            opset_version=network.opset,
            optimize=False,  # optimising would copy W, and fold batch norm into weights under unchanged names
            verbose=False,
        )
    assert program is not None
    return program.model


def _share_weights(model: ir.Model, weights: bytes) -> None:
    """Replace each of the graph's weights by its place in the safetensors file.

    That file is the length of a header, the header in JSON, and then the tensors' plain bytes.
    """
    start = 8 + int.from_bytes(weights[:8], "little")
    header = json.loads(weights[8:start])
    for name, value in model.graph.initializers.items():
        if (entry := header.get(name.removeprefix("network."))) and (tensor := value.const_value) is not None:
            begin, end = (start + offset for offset in entry["data_offsets"])
            if tensor.tobytes() != weights[begin:end]:
                raise CapsnetError(f"the exporter changed the weights {name}")
            shape = ir.Shape(tensor.shape.numpy())
            value.const_value = ir.ExternalTensor(WEIGHTS, begin, end - begin, tensor.dtype, shape=shape, name=name)


def speed_up(model: ir.Model) -> None:
    """Rewrites that keep the values and the weights, and let ONNX Runtime run the graph faster."""
    for node in list(model.graph):
        if node.op_type == "Conv" and len(node.inputs) == 3 and _is_zeros(node.inputs[2]):
            # A missing bias is exported as zeros that depend on the input, which stops batch norm being folded in.
            node.resize_inputs(2)
        elif node.op_type == "Softmax" and not _is_over_last_axis(node):
            _spell_out_softmax(model.graph, node)
    RemoveUnusedNodesPass()(model)
    NameFixPass()(model)


def _is_zeros(value: ir.Value | None) -> bool:
    """Whether `value` is a constant zero, perhaps cast and expanded."""
    while value is not None and (node := value.producer()) and node.op_type in ("Expand", "Cast", "CastLike"):
        value = node.inputs[0]
    constant = None if value is None or value.is_initializer() else ir.convenience.get_const_tensor(value)
    return constant is not None and not constant.numpy().any()


def _is_over_last_axis(softmax: ir.Node) -> bool:
    """Only an axis written as -1 counts. A backbone's attention writes it so, and the routing never does."""
    return softmax.attributes.get_int("axis", -1) == -1


def _spell_out_softmax(graph: ir.Graph, softmax: ir.Node) -> None:
    """ONNX Runtime's own softmax transposes its input and its output, unless the axis is the last."""
    tape, [b] = ir.tape.Tape(), softmax.inputs
    axes = tape.op("Constant", [], {"value_ints": [softmax.attributes.get_int("axis", -1)]})
    exp = tape.op("Exp", [tape.op("Sub", [b, tape.op("ReduceMax", [b, axes])])])
    c = tape.op("Div", [exp, tape.op("ReduceSum", [exp, axes])])
    ir.convenience.replace_nodes_and_values(graph, softmax, [softmax], tape.nodes, softmax.outputs, [c])


@torch.no_grad()
def check_parity(network: Network, checkpoint: Checkpoint, images: Floats) -> None:
    """Compare every output of every graph, for one image and for several."""
    engine = OnnxEngine(checkpoint)
    for graph in checkpoint.card.architecture.graphs:
        inputs, tolerance = network.export_check(graph, torch.from_numpy(images))
        for batch in (inputs[:1], inputs):
            exported = engine.run(graph, batch.contiguous().numpy())
            for name, expected in network.outputs(graph, batch).items():
                difference = np.abs(exported[name] - expected.numpy()).max()
                if not difference <= tolerance:
                    raise CapsnetError(f"the exported {graph} graph's {name} differ from torch's by {difference:.2g}")
        engine.rest()
