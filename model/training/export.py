"""Turn a network into a checkpoint's files: the weights, and graphs that point into them."""

import json
import logging
import warnings
from typing import Any, get_args

import numpy as np
import onnx
import safetensors.torch
import torch
from onnx.external_data_helper import set_external_data

from capsnet.model.architecture import POSE_DIM
from capsnet.model.arrays import Floats
from capsnet.model.checkpoint import WEIGHTS
from capsnet.model.engines.base import Engine, Graph
from capsnet.model.errors import CapsnetError
from capsnet.model.nn import CapsuleNetwork
from capsnet.model.nn.graphs import NetworkGraph
from capsnet.model.training.rewrites import speed_up

TOLERANCE = 1e-4


def export(network: CapsuleNetwork) -> dict[str, bytes]:
    """`network` must be on the CPU, in evaluation mode."""
    weights = safetensors.torch.save({name: value.contiguous() for name, value in network.state_dict().items()})
    files = {WEIGHTS: weights}
    for graph in _graphs(network):
        model = _record(network, graph)
        speed_up(model.graph)
        _share_weights(model, weights)
        _strip_notes(model)
        files[f"{graph}.onnx"] = model.SerializeToString()
    return files


@torch.no_grad()
def check_parity(network: CapsuleNetwork, engine: Engine, images: Floats) -> None:
    """Every output of every graph, for one image and for several."""
    poses = network(torch.from_numpy(images)).poses.contiguous().numpy()
    for graph in _graphs(network):
        inputs = poses if graph == "decoder" else images
        # Each iteration amplifies rounding, and ten are more than the network was trained to settle in.
        tolerance = TOLERANCE * (100 if graph == "trace10" else 1)
        for batch in (inputs[:1], inputs):
            exported = engine.run(graph, batch)
            for name, expected in NetworkGraph(network, graph)(torch.from_numpy(batch)).items():
                difference = np.abs(exported[name] - expected.numpy()).max()
                if not difference <= tolerance:
                    raise CapsnetError(f"the exported {graph} graph's {name} differ from torch's by {difference:.2g}")


def _graphs(network: CapsuleNetwork) -> list[Graph]:
    return [graph for graph in get_args(Graph) if graph != "decoder" or network.decoder is not None]


def _record(network: CapsuleNetwork, graph: Graph) -> onnx.ModelProto:
    a = network.architecture
    module = NetworkGraph(network, graph).eval()
    example = torch.zeros((3, a.classes, POSE_DIM) if graph == "decoder" else (3, a.channels, a.size, a.size))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore", FutureWarning)  # torch's exporter trips its own deprecations
        program = torch.onnx.export(
            module,
            (example,),
            input_names=["batch"],
            output_names=list(module(example)),
            dynamic_shapes=({0: torch.export.Dim("B")},),
            opset_version=18,
            optimize=False,  # it would copy W, and fold batch norm into weights under unchanged names
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    return model


def _share_weights(model: onnx.ModelProto, weights: bytes) -> None:
    """A safetensors file is a header's length, the header in JSON, and then the tensors' plain bytes."""
    start = 8 + int.from_bytes(weights[:8], "little")
    header = json.loads(weights[8:start])
    for tensor in model.graph.initializer:
        if entry := header.get(tensor.name.removeprefix("network.")):
            begin, end = (start + offset for offset in entry["data_offsets"])
            if tensor.raw_data != weights[begin:end]:
                raise CapsnetError(f"the exporter changed the weights {tensor.name}")
            set_external_data(tensor, WEIGHTS, begin, end - begin)
            tensor.ClearField("raw_data")


def _strip_notes(model: onnx.ModelProto) -> None:
    """They hold stack traces, with the paths of the machine that trained."""
    graph = model.graph
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
