"""What training a reader minimises."""

import torch
from torch import Tensor, nn

from capsnet.model.kinds.reader.card import BOX_DIMENSIONS, BOX_SCALE, BOX_USUAL
from capsnet.model.kinds.reader.network import ReaderNetwork
from capsnet.model.nn.loss import margin_terms

# Weights of the margin loss and the box loss. CTC alone teaches neither a capsule's absolute length nor its pose, so
# these two do, for characters whose place is known.
MARGIN = 0.6
BOX = 2.0
_USUAL_POSITIONS = 24  # the loss is for a strip this long, so that a batch of wide ones does not outweigh the others


class ReaderObjective(nn.Module):
    """Axes: B strips, P positions, J classes, L characters of the longest text."""

    usual_box: Tensor

    def __init__(self, network: ReaderNetwork) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("usual_box", torch.tensor(BOX_USUAL))

    def forward(self, strips: Tensor, texts: Tensor, text_lengths: Tensor, boxes: Tensor, located: Tensor) -> Tensor:
        """`texts` [B, L] are classes, then -1. `boxes` [B, L, 4] are in pixels, and count where `located` [B] is.

        `text_lengths` [B] stay on the CPU, where `ctc_loss` reads them: from a GPU, it would have to wait for them.
        """
        characters = self.network(strips)
        poses, lengths = characters.poses.squeeze(1), characters.lengths.squeeze(1)
        count, positions, classes = lengths.shape
        log_probabilities = (self.network.sharpness * lengths).log_softmax(dim=2).transpose(0, 1)
        ctc = nn.functional.ctc_loss(
            log_probabilities,
            texts.clamp(min=0),
            torch.full_like(text_lengths, positions),
            text_lengths,
            blank=classes - 1,
            reduction="sum",
            zero_infinity=True,  # a text too long for its strip
        )

        stride, height = self.network.architecture.stride, self.network.architecture.height
        centres, sizes = (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]
        offsets = centres[:, None, :, 0] - stride * (torch.arange(positions, device=strips.device)[:, None] + 0.5)
        known = ((texts >= 0) & located[:, None])[:, None]  # [B, 1, L]
        at, near = ((offsets.abs() <= reach * stride) & known for reach in (0.5, 1.25))  # [B, P, L]
        one_hot = (texts[..., None] == torch.arange(classes, device=texts.device)).to(lengths.dtype)  # [B, L, J]
        margin = _margin(lengths, at.to(lengths.dtype) @ one_hot > 0, near.to(lengths.dtype) @ one_hot > 0)

        named = nn.functional.normalize(poses, dim=3)[..., : len(BOX_DIMENSIONS)]
        named = torch.einsum("bpje,blj->bple", named, one_hot)
        rest = torch.cat([centres[..., 1:], sizes], dim=2)[:, None].expand(-1, positions, -1, -1)
        wanted = (torch.cat([offsets[..., None], rest], dim=3) / height - self.usual_box) * BOX_SCALE
        box = ((named - wanted).square().sum(dim=3) * near).sum()
        loss: Tensor = (ctc + MARGIN * (margin * located).sum() + BOX * box) * _USUAL_POSITIONS / (count * positions)
        return loss


def _margin(lengths: Tensor, at: Tensor, near: Tensor) -> Tensor:
    """[B]: the margin loss, with a character present `at` its middle, and left free elsewhere `near` it.

    The last class is CTC's blank. It is present where no character is near, and absent at a character's middle.
    """
    present = torch.cat([at[..., :-1], ~near.any(dim=2, keepdim=True)], dim=2)
    absent = torch.cat([~near[..., :-1], at.any(dim=2, keepdim=True)], dim=2)
    return margin_terms(lengths, present, absent).sum(dim=(1, 2))
