"""How a backbone's own image processor turns colours into its input."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

log = logging.getLogger(__name__)

PROCESSOR_FILES = ["preprocessor_config.json", "processor_config.json"]

_IMAGENET_MEAN, _IMAGENET_DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
_PROBES = [(0, 0, 0), (255, 255, 255), (51, 102, 204)]  # the first two fix the scale, and the third the channels' order


@dataclass(frozen=True)
class Normalisation:
    mean: list[float]
    deviation: list[float]
    bgr: bool = False


def measure_normalisation(folder: Path) -> Normalisation:
    """From what the processor makes of plain colours, since its file may leave out any value that is its default."""
    from transformers import AutoImageProcessor

    if not any((folder / name).is_file() for name in PROCESSOR_FILES):
        log.warning("warning: the backbone has no %s, so it gets ImageNet's normalisation", PROCESSOR_FILES[0])
        return Normalisation(_IMAGENET_MEAN, _IMAGENET_DEVIATION)
    processor = AutoImageProcessor.from_pretrained(folder, trust_remote_code=False, backend="pil")
    pixels = processor([Image.new("RGB", (64, 64), colour) for colour in _PROBES], return_tensors="np")["pixel_values"]
    black, white, mixed = pixels[..., pixels.shape[-2] // 2, pixels.shape[-1] // 2].astype(float)
    deviation = 1 / (white - black)
    shades = (255 * (mixed - black) * deviation).round().tolist()
    if shades not in (rgb := list(_PROBES[2]), rgb[::-1]):
        raise ValueError(f"its {type(processor).__name__} does more to colours than scale and shift them")
    return Normalisation((0 - black * deviation).round(6).tolist(), deviation.round(6).tolist(), bgr=shades != rgb)


def stated_normalisation(folder: Path) -> Normalisation:
    """As release 2 read it, for the runs that it began."""
    file = folder / PROCESSOR_FILES[0]
    stated = json.loads(file.read_bytes()) if file.is_file() else {}
    return Normalisation(stated.get("image_mean", _IMAGENET_MEAN), stated.get("image_std", _IMAGENET_DEVIATION))
