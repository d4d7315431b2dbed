"""A checkpoint, with the engine that runs it."""

import os

import numpy as np

from capsnet.model.arrays import Floats
from capsnet.model.checkpoint.card import example_shape
from capsnet.model.checkpoint.folder import WEIGHTS, Checkpoint
from capsnet.model.engines.choice import load_engine
from capsnet.model.options import Device, EngineName
from capsnet.model.system.cores import usable_cores

_LARGE = 16_000_000  # bytes of weights. A smaller model answers in about a millisecond, too soon to share the work.


class Model:
    def __init__(
        self, checkpoint: Checkpoint, engine: EngineName = "auto", device: Device = "auto", threads: int | None = None
    ) -> None:
        self.checkpoint = checkpoint
        self.engine = load_engine(checkpoint, engine, device, threads)
        self.name = checkpoint.name
        self.version = checkpoint.sha256[:12]
        self._tensors: dict[str, Floats] = {}

    def tensor(self, name: str) -> Floats:
        if name not in self._tensors:
            self._tensors[name] = self.checkpoint.tensors()[name]
        return self._tensors[name]

    def warm_up(self) -> None:
        """Load the graph that most requests need, and run it once."""
        graph, shape = next(iter(self.checkpoint.card.architecture.graphs.items()))
        self.engine.run(graph, np.zeros((1, *example_shape(shape)), np.float32))


def load_model(
    source: str | os.PathLike[str], engine: EngineName = "auto", device: Device = "auto", threads: int | None = None
) -> Model:
    """For a program that has the machine to itself, unlike one of the service's workers."""
    checkpoint = Checkpoint.open(source)
    if threads is None and len(checkpoint.files[WEIGHTS]) > _LARGE:
        threads = usable_cores()
    return Model(checkpoint, engine, device, threads)
