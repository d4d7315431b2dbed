"""Turn a network into a checkpoint's files: the weights, and graphs that point into them."""

import json
import logging
import warnings

import onnx_ir as ir
import safetensors.torch
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass

from capsnet.model.checkpoint.card import INPUT, Graph, Layers, Shape, example_shape, graph_file
from capsnet.model.checkpoint.folder import WEIGHTS
from capsnet.model.errors import CapsnetError
from capsnet.model.export.rewrites import speed_up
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
