"""Run a checkpoint in process. Importing this needs no torch."""

import os
from typing import TYPE_CHECKING

from capsnet.model.public import on_first_use

# ONNX Runtime sends telemetry unless this is set before its first import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from capsnet.model.errors import CapsnetError
    from capsnet.model.kinds.classifier.results import Capsules, Classification, Explanation, Routing
    from capsnet.model.kinds.finder.results import Finding, Thing
    from capsnet.model.kinds.reader.results import FormReading, Reading
    from capsnet.model.predictor import Predictor
    from capsnet.model.results import Failure

__all__ = [
    "CapsnetError",
    "Capsules",
    "Classification",
    "Explanation",
    "Failure",
    "Finding",
    "FormReading",
    "Predictor",
    "Reading",
    "Routing",
    "Thing",
]
__getattr__ = on_first_use(
    __name__,
    {
        "errors": ["CapsnetError"],
        "predictor": ["Predictor"],
        "results": ["Failure"],
        "kinds.classifier.results": ["Capsules", "Classification", "Explanation", "Routing"],
        "kinds.reader.results": ["FormReading", "Reading"],
        "kinds.finder.results": ["Finding", "Thing"],
    },
)
