"""What `Predictor` and `Client` return. The same classes are the service's reply schemas."""

from capsnet.model.results.classification import Capsules, Classification, ConvLayer, Explanation, Routing
from capsnet.model.results.failure import Failure
from capsnet.model.results.form import FormReading
from capsnet.model.results.reading import Character, Reading

__all__ = [
    "Capsules",
    "Character",
    "Classification",
    "ConvLayer",
    "Explanation",
    "Failure",
    "FormReading",
    "Reading",
    "Routing",
]
