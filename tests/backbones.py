"""Tiny backbones with random weights, saved as the hub's are."""

import json

import torch
import transformers

_LAYERS = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
_VIT = _LAYERS | {"intermediate_size": 32, "patch_size": 8, "image_size": 32}
_TEXT = _LAYERS | {"intermediate_size": 8, "vocab_size": 9, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
_SETTINGS = {
    "dinov2": _LAYERS | {"mlp_ratio": 1, "patch_size": 4, "image_size": 16},
    "resnet": {"embedding_size": 16, "hidden_sizes": [32, 32], "depths": [1, 1]},
    "vit": _VIT,
    "vit_mae": _VIT,
    "clip": {"vision_config": _VIT, "text_config": _TEXT},
    "siglip": {"vision_config": _VIT, "text_config": _TEXT},
    "swin": {"embed_dim": 8, "depths": [1, 1], "num_heads": [1, 1], "window_size": 4, "image_size": 32},
    "bert": _TEXT,
}
IMAGENET = {
    "image_processor_type": "BitImageProcessor",
    "image_mean": [0.485, 0.456, 0.406],
    "image_std": [0.229, 0.224, 0.225],
}


def write_backbone(folder, kind="dinov2", processor=IMAGENET, seed=0, **settings):
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(kind, **_SETTINGS[kind] | settings)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    (folder / "README.md").write_text("---\nlicense: mit\n---\n")
    if processor:
        (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return str(folder)
