"""What a classifier's network gives, whichever its stem, and what each of its graphs keeps of that."""

from dataclasses import dataclass

from torch import Tensor, nn

from capsnet.model.checkpoint.card import Graph
from capsnet.model.nn.capsules import CapsuleMap
from capsnet.model.nn.graphs import TOLERANCE, Network, Outputs
from capsnet.model.nn.routing import Iterations
from capsnet.model.options import MAX_ITERATIONS


@dataclass(frozen=True)
class Trace(Iterations):
    """The class layer's routing, and the capsules that led to it."""

    input_poses: Tensor  # [B, I, 8]
    conv_layers: list[CapsuleMap]
    familiarity: Tensor | None = None  # [B]: likeness to the nearest training image, if the network can tell


class ClassifierNetwork(Network):
    decoder: nn.Module | None

    def outputs(self, graph: Graph, batch: Tensor) -> Outputs:
        if graph == "decoder":
            assert self.decoder is not None
            return {"images": self.decoder(batch)}
        trace: Trace = self(batch, MAX_ITERATIONS if graph == "trace10" else None)
        if graph == "classify":
            return {"poses": trace.poses}
        outputs = {name: getattr(trace, name) for name in ("iteration_poses", "couplings", "input_poses")}
        if trace.familiarity is not None:
            outputs["familiarity"] = trace.familiarity
        for k, (poses, couplings) in enumerate(trace.conv_layers):
            outputs |= {f"conv_layers.{k}.poses": poses, f"conv_layers.{k}.couplings": couplings}
        return outputs

    def export_check(self, graph: Graph, examples: Tensor) -> tuple[Tensor, float]:
        """Each iteration amplifies rounding errors, so the graph that runs ten of them gets a wider tolerance."""
        return self(examples).poses if graph == "decoder" else examples, 1e-2 if graph == "trace10" else TOLERANCE
