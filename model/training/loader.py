"""Make batches ahead of the training loop, in torch's `DataLoader`."""

import math
import sys
from collections.abc import Iterator
from itertools import chain, islice
from typing import TypeVar

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

Batch = TypeVar("Batch")

MOST_WORKERS = 4


class BatchGroups(Dataset[list[Batch]]):
    """A run's batches, in groups that are made together.

    A group depends only on its index and the seed, so neither the number of workers nor resuming changes it.
    """

    size: int  # batches in a group
    parallel: bool = True  # whether worker processes may make them. They should then be NumPy arrays

    def load(self, first: int, total: int) -> Iterator[Batch]:
        """The batches of the steps from `first` up to `total`."""
        # Elsewhere than on Linux a worker cannot be forked, and a spawned one would run the user's script again.
        workers = min(torch.get_num_threads() - 1, MOST_WORKERS) if self.parallel and sys.platform == "linux" else 0
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=range(first // self.size, math.ceil(total / self.size)),
            num_workers=workers,
            multiprocessing_context="fork" if workers else None,
            collate_fn=list,  # tensors would travel through /dev/shm, of which a container has only 64 MB
        )
        return islice(chain.from_iterable(loader), first % self.size, first % self.size + total - first)


def seed_torch(*numbers: int) -> None:
    torch.manual_seed(int(np.random.SeedSequence(numbers).generate_state(1)[0]))
