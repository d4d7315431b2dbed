"""What an engine does."""

from typing import Protocol

from capsnet.model.arrays import Floats
from capsnet.model.checkpoint.card import Graph


class Engine(Protocol):
    batch_size: int
    """The most images worth running at once."""

    def run(self, graph: Graph, batch: Floats) -> dict[str, Floats]:
        """The graph's outputs by name, as its network's `outputs` defines them."""

    def rest(self) -> None:
        """Free whatever the next run can load again."""
