"""The capsule network in PyTorch. Needs the `train` extra."""

from capsnet.model.nn.capsules import ConvCapsules, DenseCapsules, PrimaryCapsules
from capsnet.model.nn.loss import margin_loss
from capsnet.model.nn.network import CapsuleNetwork, Decoder
from capsnet.model.nn.routing import route, squash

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
