"""What the torch engine runs and export records, for any kind of network."""

from typing import Self

import torch
from torch import Tensor, nn

from capsnet.model.checkpoint.card import Graph
from capsnet.model.checkpoint.folder import Checkpoint

TOLERANCE = 1e-4  # how far an exported graph's outputs may be from torch's

Outputs = dict[str, Tensor]


class Network(nn.Module):
    """Each kind's network says what its checkpoint's graphs compute."""

    opset = 18  # of ONNX

    def outputs(self, graph: Graph, batch: Tensor) -> Outputs:
        raise NotImplementedError

    def export_check(self, graph: Graph, examples: Tensor) -> tuple[Tensor, float]:
        """A batch on which to compare the exported graph with torch, and the tolerance."""
        return examples, TOLERANCE

    def with_weights(self, checkpoint: Checkpoint) -> Self:
        """With the checkpoint's weights, in evaluation mode."""
        self.load_state_dict({name: torch.tensor(value) for name, value in checkpoint.tensors().items()})
        return self.eval()


class NetworkGraph(nn.Module):
    def __init__(self, network: Network, graph: Graph) -> None:
        super().__init__()
        self.network, self.name = network, graph

    def forward(self, batch: Tensor) -> Outputs:
        return self.network.outputs(self.name, batch)
