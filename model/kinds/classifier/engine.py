"""A classifier's stem in ONNX Runtime, and its class layer in the native kernel."""

import onnxruntime

from capsnet.model.arrays import Floats
from capsnet.model.checkpoint.card import Graph, graph_file
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.engines.kernel import WIDTHS, Kernel
from capsnet.model.engines.onnx import OnnxEngine, run_session
from capsnet.model.engines.pruning import without_outputs
from capsnet.model.kinds.classifier.card import ClassifierCard
from capsnet.model.options import MAX_ITERATIONS


class FusedEngine(OnnxEngine):
    """Runs the graph `trace` only as far as the class layer. All requests share that session, and so its weights."""

    def __init__(self, checkpoint: Checkpoint, threads: int = 1) -> None:
        super().__init__(checkpoint, threads)
        self._architecture = checkpoint.card_of(ClassifierCard).architecture
        self._parts: tuple[onnxruntime.InferenceSession, Kernel] | None = None

    def run(self, graph: Graph, batch: Floats) -> dict[str, Floats]:
        if graph == "decoder":
            return super().run(graph, batch)
        stem, kernel = self._parts or self._load_parts()
        outputs = run_session(stem, batch)
        iterations = MAX_ITERATIONS if graph == "trace10" else self._architecture.iterations
        poses, couplings = kernel.route(outputs["input_poses"], iterations, couplings=graph != "classify")
        if graph == "classify":
            return {"poses": poses[:, -1]}
        return outputs | {"iteration_poses": poses, "couplings": couplings}

    def rest(self) -> None:
        self._parts = None
        super().rest()

    def _load_parts(self) -> tuple[onnxruntime.InferenceSession, Kernel]:
        stem = without_outputs(self._checkpoint.files[graph_file("trace")], ("iteration_poses", "couplings"))
        kernel = Kernel(self._checkpoint.tensors()["classes.W"], self._architecture.softmax_over, WIDTHS[0])
        self._parts = parts = self._load(stem), kernel
        return parts
