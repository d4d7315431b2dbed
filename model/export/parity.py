"""Check that the exported graphs compute what the network does."""

import numpy as np
import torch

from capsnet.model.arrays import Floats
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.engines.onnx import OnnxEngine
from capsnet.model.errors import CapsnetError
from capsnet.model.nn.graphs import Network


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
