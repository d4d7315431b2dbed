"""A frozen network from `transformers`, as a grid of features."""

import inspect
import math
from importlib.util import find_spec
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from capsnet.model.checkpoint.pretrained import Backbone
from capsnet.model.errors import CapsnetError
from capsnet.model.nn.cell_weights import attended, on_photo
from capsnet.model.nn.quantised import quantise

# A finer grid is averaged down to this many cells a side, which costs no accuracy and makes the features smaller.
_FINEST_GRID = 8
# Left open, a model's own configuration could name an attention kernel to download and run.
SAFE_OPTIONS: dict[str, Any] = {"trust_remote_code": False, "attn_implementation": "eager"}


def require_transformers() -> None:
    if not find_spec("transformers"):
        raise CapsnetError(
            "torch needs transformers to run a pretrained stem: install the `pretrained` extra, with "
            "pip install '.[pretrained]' in a clone. Serving on a CPU with the onnx engine needs neither"
        )


class FrozenBackbone(nn.Module):
    """Images [B, 3, H, W] in [0, 1] to features [B, 1 + P, C + 1]: a summary of the image, then P cells row by row.

    Each cell's C features are followed by its weight, which is 1 for the cell that counts most.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, model: nn.Module, description: Backbone) -> None:
        super().__init__()
        self.description = description
        self.model = model.float().requires_grad_(False).eval()
        if description.quantised:
            quantise(model)
        # Without this, a transformer with learned positions takes only the size that it was trained at.
        resizes = "interpolate_pos_encoding" in inspect.signature(model.forward).parameters
        self._options = {"interpolate_pos_encoding": True} if resizes else {}
        self.register_buffer("mean", torch.tensor(description.mean)[:, None, None])
        self.register_buffer("deviation", torch.tensor(description.deviation)[:, None, None])

    @classmethod
    def without_weights(cls, description: Backbone) -> Self:
        require_transformers()
        from transformers import AutoConfig, AutoModel

        return cls(AutoModel.from_config(AutoConfig.for_model(**description.config), **SAFE_OPTIONS), description)

    def forward(self, images: Tensor) -> Tensor:
        weighting = self.description.weighting
        output = self._run(images, attentions=weighting == "attention")
        hidden = output.last_hidden_state.float()
        summary, grid = (hidden.mean(dim=(2, 3)), hidden) if hidden.ndim == 4 else _from_tokens(hidden)
        patches = grid.shape[2]
        while grid.shape[2] > _FINEST_GRID and grid.shape[2] % 2 == 0:
            grid = F.avg_pool2d(grid, 2)
        cells = _normalised(grid.flatten(2).mT)

        weights = torch.ones_like(grid[:, 0]) if weighting == "even" else on_photo(images, grid.shape[2])
        if weighting == "attention":
            weights = weights * attended(output.attentions[-1], patches, grid.shape[2])
            cells = _normalised(cells + cells.mean(dim=1, keepdim=True))  # or what the faint cells saw would be lost
        weights = weights.flatten(1) / weights.amax(dim=(1, 2))[:, None]
        features = torch.cat([_normalised(summary[:, None]), cells], dim=1)
        return torch.cat([features, F.pad(weights, (1, 0))[..., None]], dim=2)

    def has_class_attention(self, images: Tensor) -> bool:
        """Whether it has a class token, and tells where that attends in its last layer."""
        hidden = self._run(images).last_hidden_state
        if hidden.ndim == 4 or not _has_class_token(hidden):
            return False
        attentions = self._run(images, attentions=True).get("attentions")
        return bool(attentions) and attentions[-1].shape[2:] == (hidden.shape[1],) * 2

    def _run(self, images: Tensor, attentions: bool = False) -> Any:
        pixels = ((images.flip(1) if self.description.bgr else images) - self.mean) / self.deviation
        options = self._options | ({"output_attentions": True} if attentions else {})
        return self.model(pixel_values=pixels, **options)


def _normalised(features: Tensor) -> Tensor:
    """So that one learning rate suits every backbone."""
    return F.layer_norm(features, features.shape[2:])


def _has_class_token(tokens: Tensor) -> bool:
    return tokens.shape[1] > math.isqrt(tokens.shape[1]) ** 2


def _from_tokens(tokens: Tensor) -> tuple[Tensor, Tensor]:
    """A transformer's patches come last, after its class token if it has one."""
    side = math.isqrt(tokens.shape[1])
    summary = tokens[:, 0] if _has_class_token(tokens) else tokens.mean(dim=1)
    return summary, tokens[:, -side * side :].mT.unflatten(2, (side, side))
