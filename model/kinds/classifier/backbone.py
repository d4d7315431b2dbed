"""A frozen network from `transformers`, as a grid of features.

Axes: B images, H heads, N tokens, S cells along a side.
"""

import inspect
import math
from importlib.util import find_spec
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from capsnet.model.errors import CapsnetError
from capsnet.model.kinds.classifier.architecture import Backbone

# A finer grid is averaged down to this many cells a side, which costs no accuracy and makes the features smaller.
_FINEST_GRID = 8
_PADDING = 128  # the shade of the bars that the preprocessing `pad` puts beside a photo
_TINY = 1e-12
_LEVELS = 127  # of an 8-bit weight, on each side of zero
# Without these, a model's own configuration could name code or an attention kernel to download and run.
SAFE_OPTIONS: dict[str, Any] = {"trust_remote_code": False, "attn_implementation": "eager"}


def require_transformers() -> None:
    if not find_spec("transformers"):
        raise CapsnetError(
            "torch needs transformers to run a pretrained stem: install the `pretrained` extra, with "
            "pip install '.[pretrained]' in a clone. Serving on a CPU with the onnx engine needs neither"
        )


class FrozenBackbone(nn.Module):
    """Images [B, 3, H, W] in [0, 1] to features [B, 1 + P, C + 1]: a summary of the image, then P cells row by row.

    Each cell's C features are followed by its weight, which is 1 for the cell that counts most. Every cell of a deep
    backbone has seen the whole picture: unweighted, the background and the padding would vote as the object does.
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
            # Adding the mean cell keeps what the cells of little weight saw.
            cells = _normalised(cells + cells.mean(dim=1, keepdim=True))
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
    """Features of mean 0 and variance 1 let one learning rate suit every backbone."""
    return F.layer_norm(features, features.shape[2:])


def _has_class_token(tokens: Tensor) -> bool:
    return tokens.shape[1] > math.isqrt(tokens.shape[1]) ** 2


def _from_tokens(tokens: Tensor) -> tuple[Tensor, Tensor]:
    """A transformer's patches come last, after its class token if it has one."""
    side = math.isqrt(tokens.shape[1])
    summary = tokens[:, 0] if _has_class_token(tokens) else tokens.mean(dim=1)
    return summary, tokens[:, -side * side :].mT.unflatten(2, (side, side))


def on_photo(images: Tensor, cells: int) -> Tensor:
    """[B, S, S]: 1 for a cell that lies on the photo, falling to 0 for one that lies half on the padding."""
    shown = ((255 * images - _PADDING).abs().amax(dim=1) > 0.5).float()
    rows, columns = (_along_side(shown.amax(dim=axis), cells) for axis in (2, 1))
    return rows[:, :, None] * columns[:, None]


def _along_side(shown: Tensor, cells: int) -> Tensor:
    """Each cell's cover is relative to the best covered cell's, so a very thin or wholly grey photo keeps some."""
    shares = shown.unflatten(1, (cells, -1)).mean(dim=2) + _TINY
    return F.relu(2 * shares / shares.amax(dim=1, keepdim=True) - 1)


def attended(attention: Tensor, patches: int, cells: int) -> Tensor:
    """[B, S, S]: the class token's share of a layer's `attention` [B, H, N, N], over `patches` a side."""
    grid = attention[:, :, 0, -patches * patches :].float().mean(dim=1, keepdim=True).unflatten(2, (patches, patches))
    return F.avg_pool2d(grid, patches // cells)[:, 0] + _TINY


class QuantisedLinear(nn.Module):
    """Keeps its weights in 8 bits, with a scale for each output. ONNX Runtime expands them once, when it loads."""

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
