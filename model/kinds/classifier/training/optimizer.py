"""The optimizer."""

import torch
from torch import nn

from capsnet.model.nn.capsules import RoutingLayer

WEIGHT_DECAY = 0.05


def make_optimizer(network: nn.Module) -> torch.optim.Optimizer:
    """Each group's `lr_scale` multiplies the schedule's learning rate."""
    layers = [module for module in network.modules() if isinstance(module, RoutingLayer)]
    others = [p for p in network.parameters() if all(p is not layer.W for layer in layers)]
    groups = [
        {"params": [p for p in others if p.ndim > 1], "lr_scale": 1, "weight_decay": WEIGHT_DECAY},
        {"params": [p for p in others if p.ndim == 1], "lr_scale": 1},
    ]
    groups += [{"params": [layer.W], "lr_scale": 25 * layer.initial_scale} for layer in layers]
    return torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0, fused=True)
