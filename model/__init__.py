"""Run a checkpoint in process. Importing this needs no torch."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

# ONNX Runtime sends telemetry unless this is set before its first import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from capsnet.model.errors import CapsnetError
    from capsnet.model.predictor import Predictor
    from capsnet.model.results import Capsules, Classification, Explanation, Failure, FormReading, Reading, Routing

__all__ = [
    "CapsnetError",
    "Capsules",
    "Classification",
    "Explanation",
    "Failure",
    "FormReading",
    "Predictor",
    "Reading",
    "Routing",
]


def __getattr__(name: str) -> object:
    """Import a public name on first use, so that `capsnet.model.nn` and the supervisor load no image libraries."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = {"CapsnetError": "errors", "Predictor": "predictor"}.get(name, "results")
    return getattr(import_module(f"{__name__}.{module}"), name)
