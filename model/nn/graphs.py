"""What each of a checkpoint's graphs computes. The torch engine runs these, and export records them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.checkpoint.graphs import Graph
from capsnet.model.kinds.classifier.network import CapsuleNetwork
from capsnet.model.kinds.classifier.pretrained import load_classifier
from capsnet.model.kinds.reader.card import ReaderCard
from capsnet.model.kinds.reader.network import ReaderNetwork
from capsnet.model.options import MAX_ITERATIONS

Outputs = dict[str, Tensor]


def load_network(checkpoint: Checkpoint) -> nn.Module:
    """The network of any kind of checkpoint, in evaluation mode."""
    if not isinstance(checkpoint.card, ReaderCard):
        return load_classifier(checkpoint)
    network = ReaderNetwork(checkpoint.card.architecture)
    network.load_state_dict({name: torch.tensor(value) for name, value in checkpoint.tensors().items()})
    return network.eval()


class NetworkGraph(nn.Module):
    def __init__(self, network: nn.Module, graph: Graph) -> None:
        super().__init__()
        self.network = network
        self.compute = _COMPUTATIONS[graph]

    def forward(self, batch: Tensor) -> Outputs:
        return self.compute(self.network, batch)


def _classify(network: CapsuleNetwork, images: Tensor) -> Outputs:
    return {"poses": network(images).poses}


def _trace(network: CapsuleNetwork, images: Tensor, iterations: int | None = None) -> Outputs:
    trace = network(images, iterations)
    outputs = {
        "iteration_poses": trace.iteration_poses,
        "couplings": trace.couplings,
        "input_poses": trace.input_poses,
    }
    if trace.familiarity is not None:
        outputs["familiarity"] = trace.familiarity
    for k, (poses, couplings) in enumerate(trace.conv_layers):
        outputs |= {f"conv_layers.{k}.poses": poses, f"conv_layers.{k}.couplings": couplings}
    return outputs


def _decode(network: CapsuleNetwork, masked_poses: Tensor) -> Outputs:
    assert network.decoder is not None
    return {"images": network.decoder(masked_poses)}


def _read(network: ReaderNetwork, strips: Tensor) -> Outputs:
    poses, couplings = network(strips)
    return {"poses": poses.squeeze(1), "couplings": couplings}


_COMPUTATIONS: dict[Graph, Callable[[Any, Tensor], Outputs]] = {
    "classify": _classify,
    "trace": _trace,
    "trace10": partial(_trace, iterations=MAX_ITERATIONS),
    "decoder": _decode,
    "read": _read,
}
