"""How much each cell of a backbone's grid counts. Axes: B images, H heads, N tokens, S cells along a side.

Every cell of a deep backbone has seen the whole picture. Unweighted, the background and even the padding would vote
as the object does.
"""

import torch.nn.functional as F
from torch import Tensor

_PADDING = 128  # the shade of the bars that the preprocessing `pad` puts beside a photo
_TINY = 1e-12


def on_photo(images: Tensor, cells: int) -> Tensor:
    """[B, S, S]: 1 for a cell that lies on the photo, falling to 0 for one that lies half on the padding."""
    shown = ((255 * images - _PADDING).abs().amax(dim=1) > 0.5).float()
    rows, columns = (_along_side(shown.amax(dim=axis), cells) for axis in (2, 1))
    return rows[:, :, None] * columns[:, None]


def _along_side(shown: Tensor, cells: int) -> Tensor:
    """Shares count from the largest, so that a photo thinner than a cell, or a wholly grey one, keeps some cells."""
    shares = shown.unflatten(1, (cells, -1)).mean(dim=2) + _TINY
    return F.relu(2 * shares / shares.amax(dim=1, keepdim=True) - 1)


def attended(attention: Tensor, patches: int, cells: int) -> Tensor:
    """[B, S, S]: the class token's share of a layer's `attention` [B, H, N, N], over `patches` a side."""
    grid = attention[:, :, 0, -patches * patches :].float().mean(dim=1, keepdim=True).unflatten(2, (patches, patches))
    return F.avg_pool2d(grid, patches // cells)[:, 0] + _TINY
