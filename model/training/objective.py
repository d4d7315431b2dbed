"""What training minimises, and the optimizer that does it."""

import torch
from torch import Tensor, nn

from capsnet.model.nn import CapsuleNetwork, DenseCapsules, margin_loss
from capsnet.model.nn.capsules import initial_scale

RECONSTRUCTION = 0.0005
# A price on the input capsules' mean length. Without it all of them fire a little for every image, no
# single vote is long enough to win a coupling, and the couplings stay nearly uniform.
SPARSITY = 0.03
# With the softmax over inputs the opposite happens: a class comes to attend to two or three of them.
# This is a price on the present class's squared couplings.
CONCENTRATION = 0.05
WEIGHT_DECAY = 0.05


class Objective(nn.Module):
    """One module for the whole loss, so that DistributedDataParallel and `torch.compile` see the decoder."""

    def __init__(self, network: CapsuleNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor, targets: Tensor) -> Tensor:
        """`targets` [B] are class indices, negative for an image of no class."""
        a = self.network.architecture
        present = targets[:, None] == torch.arange(a.classes, device=targets.device)  # [B, J]
        trace = self.network(images)
        loss = margin_loss(trace.lengths, present)
        if a.preset == "compact" and a.softmax_over == "parents":
            loss = loss + SPARSITY * torch.linalg.vector_norm(trace.input_poses, dim=-1).mean()
        if a.softmax_over == "inputs":
            loss = loss + CONCENTRATION * (trace.couplings[:, -1].square().sum(dim=1) * present).sum(dim=1).mean()
        if self.network.decoder is not None:
            redrawn = self.network.decoder(trace.poses * present[..., None])
            errors = (redrawn.float() - images).square().sum(dim=(1, 2, 3)) * present.any(dim=1)
            # The weight was chosen for MNIST's 784 pixels. More would outweigh the margin loss.
            loss = loss + RECONSTRUCTION * min(1, 784 / images[0].numel()) * errors.mean()
        return loss


def make_optimizer(network: CapsuleNetwork) -> torch.optim.Optimizer:
    """Each group's `pace` multiplies the schedule's learning rate."""
    layers = [module for module in network.modules() if isinstance(module, DenseCapsules)]
    others = [p for p in network.parameters() if all(p is not layer.W for layer in layers)]
    groups = [
        {"params": [p for p in others if p.ndim > 1], "pace": 1, "weight_decay": WEIGHT_DECAY},
        {"params": [p for p in others if p.ndim == 1], "pace": 1},
    ]
    for layer in layers:
        inputs, parents, _, parent_dim = layer.W.shape
        pace = 25 * initial_scale(inputs, parents, parent_dim, layer.softmax_over)
        groups.append({"params": [layer.W], "pace": pace})
    return torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0, fused=True)
