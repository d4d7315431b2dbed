"""The four computations that a checkpoint offers. The torch engine runs them, and export records them."""

from torch import Tensor, nn

from capsnet.model.engines.base import Graph
from capsnet.model.nn.network import CapsuleNetwork
from capsnet.model.options import MAX_ITERATIONS


class NetworkGraph(nn.Module):
    def __init__(self, network: CapsuleNetwork, graph: Graph) -> None:
        super().__init__()
        self.network = network
        self.graph = graph

    def forward(self, batch: Tensor) -> dict[str, Tensor]:
        """`batch` is masked poses [B, J, 16] for the decoder, and images [B, C, H, W] for the others."""
        if self.graph == "decoder":
            assert self.network.decoder is not None
            return {"images": self.network.decoder(batch)}
        trace = self.network(batch, MAX_ITERATIONS if self.graph == "trace10" else None)
        if self.graph == "classify":
            return {"poses": trace.poses}
        outputs = {
            "iteration_poses": trace.iteration_poses,
            "couplings": trace.couplings,
            "input_poses": trace.input_poses,
        }
        for k, (poses, couplings) in enumerate(trace.conv_layers):
            outputs |= {f"conv_layers.{k}.poses": poses, f"conv_layers.{k}.couplings": couplings}
        return outputs
