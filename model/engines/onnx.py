"""The exported graphs in ONNX Runtime."""

import onnxruntime

from capsnet.model.arrays import Floats
from capsnet.model.checkpoint.card import INPUT, Graph, graph_file
from capsnet.model.checkpoint.folder import WEIGHTS, Checkpoint
from capsnet.model.system.allocator import release_freed_memory


class OnnxEngine:
    batch_size = 8  # A batch reads W only once. With more than eight images, the votes outgrow the cache.

    def __init__(self, checkpoint: Checkpoint, threads: int = 1) -> None:
        self._checkpoint = checkpoint
        self._threads = threads
        self._sessions: dict[Graph, onnxruntime.InferenceSession] = {}

    def run(self, graph: Graph, batch: Floats) -> dict[str, Floats]:
        if graph not in self._sessions:  # each session copies the weights, so unused ones are not loaded
            self._sessions[graph] = self._load(self._checkpoint.files[graph_file(graph)])
        return run_session(self._sessions[graph], batch)

    def rest(self) -> None:
        self._sessions.clear()
        release_freed_memory()

    def _load(self, model: bytes) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._threads
        options.log_severity_level = 3
        weights = self._checkpoint.files[WEIGHTS]
        options.add_external_initializers_from_files_in_memory([WEIGHTS], [weights], [len(weights)])
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        release_freed_memory()  # loading makes and drops several copies of W
        return session


def run_session(session: onnxruntime.InferenceSession, batch: Floats) -> dict[str, Floats]:
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, {INPUT: batch}), strict=True))
