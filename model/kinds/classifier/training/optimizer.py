"""The optimizer."""

from torch import nn

from capsnet.model.nn.capsules import RoutingLayer
from capsnet.model.training.muon import WEIGHT_DECAY, Muon


def make_optimizer(network: nn.Module, muon: float) -> Muon:
    """Every convolution but the first takes Muon's steps, at `muon` times the learning rate. With 0, none does."""
    layers = [module for module in network.modules() if isinstance(module, RoutingLayer)]
    filters = [module.weight for module in network.modules() if isinstance(module, nn.Conv2d)][1:] if muon else []
    special = {id(p) for p in (*filters, *(layer.W for layer in layers))}
    decaying = [p for p in network.parameters() if p.ndim > 1 and id(p) not in special]
    groups = [{"params": decaying, "lr_scale": 1, "weight_decay": WEIGHT_DECAY}]
    groups += [{"params": [layer.W], "lr_scale": 25 * layer.initial_scale} for layer in layers]
    return Muon(network, filters, groups, muon)
