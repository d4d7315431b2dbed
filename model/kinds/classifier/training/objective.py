"""What training a classifier minimises."""

from dataclasses import dataclass
from functools import reduce

import torch
from torch import Tensor, nn

from capsnet.model.checkpoint.attributes import Attribute
from capsnet.model.kinds.classifier.network import Decoder
from capsnet.model.kinds.classifier.training.measures import AttributeLoss
from capsnet.model.kinds.classifier.training.stem import Trainable
from capsnet.model.nn.loss import margin_loss
from capsnet.model.nn.routing import length_of

RECONSTRUCTION = 0.0005
_MNIST_PIXELS = 784
_CLASSES_BESIDE_AN_ANGLE = 4  # the margin loss's weight there. An angle's loss is far steeper, and would drown it


@dataclass(frozen=True)
class Penalties:
    """Weights of the terms that shape the routing."""

    sparsity: float = 0  # of the input capsules' mean length
    evenness: float = 0  # of that mean over their root mean square, which is 1 if all are as long
    concentration: float = 0  # of the present class's summed squared couplings


class Objective(nn.Module):
    """One module for the whole loss, so that DistributedDataParallel and `torch.compile` see the decoder."""

    def __init__(self, network: Trainable, penalties: Penalties, attributes: tuple[Attribute, ...] = ()) -> None:
        super().__init__()
        self.network = network
        self.penalties = penalties
        self.attribute_loss = AttributeLoss(attributes) if attributes else None
        both = network.architecture.classes > 1 and any(a.period for a in attributes)
        self.margin_weight = _CLASSES_BESIDE_AN_ANGLE if both else 1

    def forward(
        self, images: Tensor, targets: Tensor, parts: Tensor | None = None, values: Tensor | None = None
    ) -> Tensor:
        """`targets` [B, K] are class indices, padded with negative ones. `parts` [B, K, C, H, W] picture each alone.

        `values` [B, M] are those of the measures.
        """
        classes, penalties = self.network.architecture.classes, self.penalties
        masks = targets[..., None] == torch.arange(classes, device=targets.device)  # [B, K, J]
        present = masks.any(dim=1)
        trace = self.network(images)
        loss = self.margin_weight * margin_loss(trace.lengths, present)
        if penalties.sparsity:
            loss = loss + penalties.sparsity * length_of(trace.input_poses).mean()
        if penalties.evenness:
            lengths = length_of(trace.input_poses)  # [B, I]
            loss = loss + penalties.evenness * (lengths.mean(dim=1) / lengths.square().mean(dim=1).sqrt()).mean()
        if penalties.concentration:
            squares = trace.couplings[:, -1].square().sum(dim=1)  # [B, J]
            loss = loss + penalties.concentration * (squares * present).sum(dim=1).mean()
        poses = (trace.poses[:, None] * masks[..., None]).sum(dim=2)  # [B, K, 16], of each target
        if self.attribute_loss:  # which is only for one label an image
            # Replies read the winner, so where another class wins, its pose should hold the values too.
            shown, winning = present.any(dim=1), trace.lengths == trace.lengths.amax(dim=1, keepdim=True)
            winners = (trace.poses * winning[..., None]).sum(dim=1)
            named = torch.stack([torch.where(shown[:, None], poses[:, 0], winners), winners])
            loss = loss + self.attribute_loss(named, images, values, shown).mean()
        if self.network.decoder is not None:
            if self.attribute_loss:
                poses, images = self.attribute_loss.varied(poses[:, 0], images, values)
                poses = poses[:, None]
            errors = _redrawing_errors(self.network.decoder, poses, masks, images, parts)
            # The weight was chosen for MNIST. Unless it shrank, a larger image's error would swamp the margin loss.
            loss = loss + RECONSTRUCTION * min(1, _MNIST_PIXELS / images[0].numel()) * errors.mean()
        return loss


def _redrawing_errors(decoder: Decoder, poses: Tensor, masks: Tensor, images: Tensor, parts: Tensor | None) -> Tensor:
    """[B]. Each target is drawn alone. Without separate pictures, the drawings together must make the image."""
    shown = masks.any(dim=2)  # [B, K]
    drawn: Tensor = decoder((poses[:, :, None] * masks[..., None]).flatten(0, 1)).float().unflatten(0, shown.shape)
    if parts is not None:
        return ((drawn - parts).square().sum(dim=(2, 3, 4)) * shown).sum(dim=1)
    together = reduce(lambda under, over: under + over - under * over, (drawn * shown[..., None, None, None]).unbind(1))
    return (together - images).square().sum(dim=(1, 2, 3)) * shown.any(dim=1)
