"""Load a backbone from the Hugging Face hub or a folder: only safetensors, and no code."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from capsnet.model.errors import CapsnetError
from capsnet.model.kinds.classifier.backbone import SAFE_OPTIONS, FrozenBackbone, require_transformers
from capsnet.model.kinds.classifier.pretrained_architecture import Backbone
from capsnet.model.kinds.classifier.training.normalisation import PROCESSOR_FILES, Normalisation, measure_normalisation

DEFAULT_BACKBONE = "facebook/dinov2-small"

_PINNED = {DEFAULT_BACKBONE: "ed25f3a31f01632728cabb09d1542f84ab7b0056"}
_FILES = ["config.json", *PROCESSOR_FILES, "README.md", "model*.safetensors", "model.safetensors.index.json"]
_UNUSED_SETTINGS = ("id2label", "label2id", "architectures", "auto_map")


def load_backbone(
    name: str, read_normalisation: Callable[[Path], Normalisation] = measure_normalisation, revision: str = ""
) -> FrozenBackbone:
    """`name` is a folder, or a model on the hub with an optional `@REVISION`, which `revision` overrides."""
    require_transformers()
    local = Path(name).is_dir()
    name, _, asked = (name, "", "") if local else name.partition("@")
    folder = Path(name) if local else _download(name, revision or asked or _PINNED.get(name, "main"))
    weights = sorted(folder.glob("model*.safetensors"))
    if not (weights and (folder / "config.json").is_file()):
        raise CapsnetError(f"the backbone {name!r} needs config.json and model.safetensors: no other format is loaded")
    try:
        model = _load_model(folder)
        normalisation = read_normalisation(folder)
        licence = _licence(folder / "README.md")
    except Exception as error:  # `transformers` raises many kinds of exception, with paragraphs of advice
        raise CapsnetError(f"cannot load the backbone {name!r}: {first_line(error)}") from None
    config = json.loads(model.config.to_json_string(use_diff=False))
    description = Backbone(
        name=name,
        revision=_sha256(weights) if local else folder.name,
        licence=licence,
        **vars(normalisation),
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
