"""Load a backbone from the Hugging Face hub or a folder, and check that it suits the run. No code is loaded."""

import hashlib
import json
import logging
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from capsnet.model.errors import CapsnetError
from capsnet.model.kinds.classifier.architecture import Backbone
from capsnet.model.kinds.classifier.backbone import SAFE_OPTIONS, FrozenBackbone, require_transformers
from capsnet.model.migration import IMAGENET, unrecorded_defaults
from capsnet.model.recipe import Recipe

log = logging.getLogger(__name__)

_USUAL_SIZE = 224
_REPEATABLE = 1e-3  # two passes over one image differ by less than this, unless the backbone draws random numbers

PROCESSOR_FILES = ["preprocessor_config.json", "processor_config.json"]

_PROBES = [(0, 0, 0), (255, 255, 255), (51, 102, 204)]  # the first two fix the scale, and the third the channels' order

DEFAULT_BACKBONE = "facebook/dinov2-small"

_PINNED = {DEFAULT_BACKBONE: "ed25f3a31f01632728cabb09d1542f84ab7b0056"}
_FILES = ["config.json", *PROCESSOR_FILES, "README.md", "model*.safetensors", "model.safetensors.index.json"]
_UNUSED_SETTINGS = ("id2label", "label2id", "architectures", "auto_map")


def recorded(backbone: Backbone) -> dict[str, Any]:
    """What a state keeps of its backbone, so that the run resumes on the same features."""
    return {
        name: getattr(backbone, name) for name in ("revision", "mean", "deviation", "bgr", "weighting", "quantised")
    }


def choose_backbone(recipe: Recipe, settled: dict[str, Any]) -> tuple[FrozenBackbone, int]:
    """With the input's size. `settled` is what a resumed run recorded, and is empty for a new one."""
    plain = load_backbone(recipe.backbone or DEFAULT_BACKBONE, settled)
    size = recipe.size or settled.get("size", _USUAL_SIZE)
    feature_shape(plain, size)
    weighting: Any = settled.get("weighting") or (
        "attention" if plain.has_class_attention(_test_image(size)) else "photo"
    )
    description = replace(plain.description, weighting=weighting, quantised=settled.get("quantised", True))
    return FrozenBackbone(plain.model, description), size


@torch.no_grad()
def feature_shape(backbone: FrozenBackbone, size: int) -> tuple[int, int]:
    """Of one image's features."""
    name, native = backbone.description.name, backbone.description.config.get("image_size")
    problem = f"the backbone {name!r} cannot take --size {size}"
    try:
        first, second = (backbone(_test_image(size))[0] for _ in range(2))
    except Exception as error:  # each kind of model fails in its own way
        advice = f". It was made for --size {native}" if isinstance(native, int) and native != size else ""
        raise CapsnetError(f"{problem} ({first_line(error)}){advice}") from None
    if not (first - second).abs().max() < _REPEATABLE:
        raise CapsnetError(
            f"the backbone {name!r} gives other features each time it sees an image, as one that masks patches at "
            "random does: choose another"
        )
    rows, columns = first.shape
    if size % math.isqrt(rows - 1):
        raise CapsnetError(f"{problem}: give a multiple of its stride, such as {_USUAL_SIZE}")
    return rows, columns


def _test_image(size: int) -> Tensor:
    return torch.linspace(0, 1, 3 * size * size).view(1, 3, size, size)


def _normalisation(folder: Path) -> dict[str, Any]:
    """From what the processor makes of plain colours, since its file may leave out any value that is its default."""
    from transformers import AutoImageProcessor

    if not any((folder / name).is_file() for name in PROCESSOR_FILES):
        log.warning("warning: the backbone has no %s, so it gets ImageNet's normalisation", PROCESSOR_FILES[0])
        return IMAGENET
    processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False, backend="pil")
    pixels = processor([Image.new("RGB", (64, 64), colour) for colour in _PROBES], return_tensors="np")["pixel_values"]
    black, white, mixed = pixels[..., pixels.shape[-2] // 2, pixels.shape[-1] // 2].astype(float)
    deviation = 1 / (white - black)
    shades = (255 * (mixed - black) * deviation).round().tolist()
    if shades not in (rgb := list(_PROBES[2]), rgb[::-1]):
        raise ValueError(f"its {type(processor).__name__} does more to colours than scale and shift them")
    return {
        "mean": (0 - black * deviation).round(6).tolist(),
        "deviation": deviation.round(6).tolist(),
        "bgr": shades != rgb,
    }


def load_backbone(name: str, settled: dict[str, Any] | None = None) -> FrozenBackbone:
    """`name` is a folder, or a model on the hub with an optional `@REVISION`.

    A resumed run gets the revision and the normalisation that `settled` records. Any gap in that is filled in.
    """
    require_transformers()
    settled = settled or {}
    local = Path(name).is_dir()
    name, _, asked = (name, "", "") if local else name.partition("@")
    folder = Path(name) if local else _download(name, settled.get("revision") or asked or _PINNED.get(name, "main"))
    weights = sorted(folder.glob("model*.safetensors"))
    if not (weights and (folder / "config.json").is_file()):
        raise CapsnetError(f"the backbone {name!r} needs config.json and model.safetensors: no other format is loaded")
    try:
        model = _load_model(folder)
        if settled:
            settled.update(unrecorded_defaults(folder) | settled)
        normalisation = (
            {key: settled[key] for key in ("mean", "deviation", "bgr")} if settled else _normalisation(folder)
        )
        licence = _licence(folder / "README.md")
    except Exception as error:  # `transformers` raises many kinds of exception, with paragraphs of advice
        raise CapsnetError(f"cannot load the backbone {name!r}: {first_line(error)}") from None
    config = json.loads(model.config.to_json_string(use_diff=False))
    description = Backbone(
        name=name,
        revision=_sha256(weights) if local else folder.name,
        licence=licence,
        **normalisation,
        config={key: value for key, value in config.items() if key not in _UNUSED_SETTINGS and key[0] != "_"},
    )
    return FrozenBackbone(model, description)


def _download(name: str, revision: str) -> Path:
    """A copy in the hub's cache serves when there is no network."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import RevisionNotFoundError

    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=_FILES))
    except RevisionNotFoundError:
        raise CapsnetError(
            f"the backbone {name!r} has no revision {revision!r}: give a branch, tag or commit"
        ) from None
    except Exception as error:  # those of the hub's client, of its HTTP library and of the disk
        raise CapsnetError(
            f"the backbone {name!r} is not a folder, and cannot be downloaded ({type(error).__name__}). Check the "
            f"name. With no network, run `hf download {name} --local-dir FOLDER --revision {revision}` on a machine "
            "that has one, copy the folder here, and add --backbone FOLDER"
        ) from None


def _load_model(folder: Path) -> Any:
    from transformers import AutoConfig, AutoModel, logging

    logging.set_verbosity_error()  # it would report the classifier that a backbone's weights often include
    logging.disable_progress_bar()
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    config = getattr(config, "vision_config", config)  # CLIP and its kin also have a network for text
    vars(config).pop("transformers_weights", None)  # it could name a pickle, which `use_safetensors` would let pass
    model, report = AutoModel.from_pretrained(
        folder, config=config, use_safetensors=True, output_loading_info=True, **SAFE_OPTIONS
    )
    if model.main_input_name != "pixel_values":
        raise ValueError("it does not take images")
    if missing := [key for key in report["missing_keys"] if not key.startswith("pooler.")]:  # the pooler is unused
        raise ValueError(f"its weights lack {min(missing)}")
    return model


def _licence(readme: Path) -> str | None:
    from huggingface_hub import metadata_load

    stated = (metadata_load(readme) or {}).get("license") if readme.is_file() else None
    return None if stated is None else str(stated)


def _sha256(files: list[Path]) -> str:
    digest = hashlib.sha256()
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
