"""Check that the exported graphs compute what the network does."""

import numpy as np
import torch
from torch import nn

from capsnet.model.arrays import Floats
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.checkpoint.graphs import Graph
from capsnet.model.engines.onnx import OnnxEngine
from capsnet.model.errors import CapsnetError
from capsnet.model.nn.graphs import NetworkGraph

TOLERANCE = 1e-4
# Each iteration amplifies rounding errors, so the graph that runs ten of them gets a wider tolerance.
_TOLERANCES: dict[Graph, float] = {"trace10": 1e-2}


@torch.no_grad()
def check_parity(network: nn.Module, checkpoint: Checkpoint, images: Floats) -> None:
    """Compare every output of every graph, for one image and for several."""
    engine = OnnxEngine(checkpoint)
    for graph in checkpoint.card.architecture.graphs:
        inputs = engine.run("classify", images)["poses"] if graph == "decoder" else images
        for batch in (inputs[:1], inputs):
            exported = engine.run(graph, batch)
            for name, expected in NetworkGraph(network, graph)(torch.from_numpy(batch)).items():
                difference = np.abs(exported[name] - expected.numpy()).max()
                if not difference <= _TOLERANCES.get(graph, TOLERANCE):
                    raise CapsnetError(f"the exported {graph} graph's {name} differ from torch's by {difference:.2g}")
        engine.rest()
