"""The shipped classifiers in CPU time on one core, beside a plain CNN with the same stem, which is untrained."""

from collections.abc import Callable
from functools import partial

import numpy as np
import onnx_ir as ir
import onnxruntime
import torch

from benchmarks.experiment import build
from benchmarks.kernel import microseconds
from benchmarks.load import processor
from capsnet.model.arrays import Floats
from capsnet.model.engines.onnx import OnnxEngine
from capsnet.model.export import speed_up
from capsnet.model.tasks.base import load_model


def plain_cnn() -> Callable[[Floats], object]:
    free = ({0: torch.export.Dim("B")},)
    network, example = build("cnn", 28, decoder=False).eval(), torch.zeros(3, 1, 28, 28)
    program = torch.onnx.export(network, (example,), input_names=["batch"], dynamic_shapes=free, verbose=False)
    assert program is not None
    speed_up(program.model)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(ir.to_proto(program.model).SerializeToString(), options)
    return lambda batch: session.run(None, {"batch": batch})


if __name__ == "__main__":
    print(processor())
    graphs: dict[str, Callable[[Floats], object]] = {"a plain CNN": plain_cnn()}
    for name in ("digits", "digits-attention", "digits-fast"):
        model = load_model(name, "onnx")
        graphs[name] = partial(model.engine.run, "classify")
        graphs[f"{name} without the kernel"] = partial(OnnxEngine(model.checkpoint).run, "classify")
    for batch in (1, 8):
        images = np.random.default_rng(0).random((batch, 1, 28, 28), np.float32)
        times = microseconds(*(partial(run, images) for run in graphs.values()))
        for name, each in zip(graphs, times, strict=True):
            print(f"{name}, batches of {batch}: {each / batch:.0f} microseconds an image")
