"""The routing kernel in CPU time on one core, beside what the core's arithmetic allows."""

import time
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np

from benchmarks.load import processor
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.engines.kernel import WIDTHS, Kernel
from capsnet.model.engines.onnx import OnnxEngine
from capsnet.model.kinds.classifier.card import ClassifierCard

SIDE = 384  # of matrices whose product runs from the cache, close to the processor's peak


def microseconds(*runs: Callable[[], object]) -> list[float]:
    """Each one's median. They take turns, and each turn begins with a run that fills the caches."""
    times: list[list[float]] = [[] for _ in runs]
    for _ in range(7):
        for run, own in zip(runs, times, strict=True):
            run()
            for _ in range(5):
                began = time.process_time()
                run()
                own.append(time.process_time() - began)
    return [1e6 * median(own) for own in times]


if __name__ == "__main__":
    random = np.random.default_rng(0)
    a, b, product = random.random((3, SIDE, SIDE), np.float32)
    limit = SIDE**3 / microseconds(partial(np.matmul, a, b, out=product))[0]
    print(f"{processor()}, {32 * WIDTHS[0]}-bit vectors. BLAS does {limit / 1000:.0f} multiply-adds a nanosecond.")
    for name in ("digits", "digits-attention", "digits-fast"):
        checkpoint = Checkpoint.open(name)
        W, architecture = checkpoint.tensors()["classes.W"], checkpoint.card_of(ClassifierCard).architecture
        (I, J, D, E), T = W.shape, architecture.iterations
        multiply_adds = I * J * E * (D + 2 * T - 1)  # the votes, T weighted sums and T - 1 agreements
        kernel = Kernel(W, architecture.softmax_over, WIDTHS[0])
        u = OnnxEngine(checkpoint).run("trace", random.random((8, 1, 28, 28), np.float32))["input_poses"]
        alone, eight = microseconds(*(partial(kernel.route, batch, T, couplings=False) for batch in (u[:1], u)))
        print(f"{name}: {multiply_adds:,} multiply-adds take {multiply_adds / limit:.0f} microseconds at that rate.")
        print(f"  The kernel takes {alone:.0f} alone, and {eight / 8:.0f} an image in batches of 8.")
