"""The network itself, in torch."""

import torch

from capsnet.model.arrays import Floats
from capsnet.model.checkpoint.card import Graph
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.nn.device import choose_device, keeping_random_state, using_threads, without_tf32
from capsnet.model.nn.graphs import Network
from capsnet.model.options import Device
from capsnet.model.system.allocator import release_freed_memory


class TorchEngine:
    def __init__(self, checkpoint: Checkpoint, device: Device, threads: int | None = None) -> None:
        self._device = choose_device(device)
        self._checkpoint = checkpoint
        self._threads = threads
        self.network: Network | None = None  # loaded when first needed, unless training sets its own
        self.batch_size = 128 if self._device.type == "cuda" else 16

    def run(self, graph: Graph, batch: Floats) -> dict[str, Floats]:
        if self.network is None:
            with keeping_random_state():  # a new network draws weights, before it gets the checkpoint's
                self.network = self._checkpoint.kind.load_network(self._checkpoint).to(self._device)
        with torch.inference_mode(), without_tf32(self._device), using_threads(self._threads):
            outputs = self.network.outputs(graph, torch.tensor(batch, device=self._device))
            return {name: value.contiguous().cpu().numpy() for name, value in outputs.items()}

    def rest(self) -> None:
        self.network = None
        torch.cuda.empty_cache()
        release_freed_memory()
