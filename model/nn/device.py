"""Choose a torch device."""

import torch

from capsnet.model.errors import CapsnetError
from capsnet.model.options import Device


def choose_device(name: Device) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise CapsnetError("the device is 'cuda', but torch finds no CUDA device: use 'cpu' or 'auto'")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")
