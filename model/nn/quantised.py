"""Linear layers that keep their weights in 8 bits, and compute in floating point."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_LEVELS = 127  # on each side of zero


class QuantisedLinear(nn.Module):
    """Each output has its own scale. ONNX Runtime multiplies the weights out once, when it loads the graph."""

    levels: Tensor
    scale: Tensor

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        scale = layer.weight.abs().amax(dim=1, keepdim=True).clamp(min=1e-12) / _LEVELS
        self.register_buffer("levels", (layer.weight / scale).round().to(torch.int8))
        self.register_buffer("scale", scale)
        self.bias = layer.bias

    @property
    def weight(self) -> Tensor:
        return self.levels.float() * self.scale

    def forward(self, inputs: Tensor) -> Tensor:
        return F.linear(inputs, self.weight, self.bias)


def quantise(model: nn.Module) -> None:
    for name, layer in list(model.named_modules()):
        if type(layer) is nn.Linear:
            model.set_submodule(name, QuantisedLinear(layer))
