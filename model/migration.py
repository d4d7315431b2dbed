"""All that brings what earlier releases stored up to date. It runs at loading, and rewrites no file."""

import json
from pathlib import Path
from typing import Any

CARD_FORMAT = 4  # a release ignores keys that it does not know, so a card that depends on a new key needs a new format
STATE_FORMAT = 2
IMAGENET = {"mean": [0.485, 0.456, 0.406], "deviation": [0.229, 0.224, 0.225]}

Fields = dict[str, Any]


def current_card(card: Fields) -> Fields:
    """Formats 1 to 3 gave a classifier no `kind`, and called `min_confidence` `sure`."""
    calibration = {**card["calibration"]}
    if "sure" in calibration:
        calibration["min_confidence"] = calibration.pop("sure")
    return {"kind": "classifier", **card, "format": CARD_FORMAT, "calibration": calibration}


def current_name(tensor: str) -> str:
    """Releases 1 to 3 called the `W` of `ConvCapsules` `dense.W`."""
    return tensor.replace("dense.W", "W")


def current_progress(progress: Fields, format: int) -> Fields:
    """Format 1 kept a recipe's first source apart, and described any backbone at the end of the data's digest."""
    if format > 1:
        return progress
    recipe, digest = {**progress["recipe"]}, progress["data_digest"]
    recipe["sources"] = [recipe.pop("data"), *recipe.pop("more_data", ())]
    revision, _, details = digest[64:].partition(" ")
    settled: Fields = {"revision": revision} if revision else {}
    if details:  # release 3 wrote "[MEAN] [DEVIATION] BGR"
        mean, deviation, bgr = json.loads(f"[{details.replace('] ', '], ').lower()}]")
        settled |= {"mean": mean, "deviation": deviation, "bgr": bgr}
    elif revision:  # release 2
        settled |= {"bgr": False, "weighting": "even", "quantised": False, "size": 224}
    elif "negatives" not in recipe:  # the filters took AdamW's steps, and only some runs saw pictures of no class
        settled |= {"muon": 0, "negatives": any(map(recipe.get, ("measure", "turn", "generate", "keep_classes")))}
    return {**progress, "recipe": recipe, "data_digest": digest[:64], "settled": settled}


def unrecorded_defaults(backbone: Path) -> Fields:
    """What a state of format 1 left to the backbone's folder: release 2 its normalisation, and release 3 its size."""
    config, file = json.loads((backbone / "config.json").read_bytes()), backbone / "preprocessor_config.json"
    stated = json.loads(file.read_bytes()) if file.is_file() else {}
    return {
        "mean": stated.get("image_mean", IMAGENET["mean"]),
        "deviation": stated.get("image_std", IMAGENET["deviation"]),
        "size": 168 if config.get("vision_config", config)["model_type"] == "dinov2" else 224,
    }
