"""The capsule network in PyTorch. Needs the `train` extra."""

from typing import TYPE_CHECKING

from capsnet.model.nn.capsules import ConvCapsules, DenseCapsules, PrimaryCapsules
from capsnet.model.nn.loss import margin_loss
from capsnet.model.nn.routing import route, squash
from capsnet.model.public import on_first_use

if TYPE_CHECKING:
    from capsnet.model.kinds.classifier.network import CapsuleNetwork, Decoder

__all__ = [
    "CapsuleNetwork",
    "ConvCapsules",
    "Decoder",
    "DenseCapsules",
    "PrimaryCapsules",
    "margin_loss",
    "route",
    "squash",
]
__getattr__ = on_first_use(__name__, {"kinds.classifier.network": ["CapsuleNetwork", "Decoder"]})
