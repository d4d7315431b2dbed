"""An .npz archive of pictures of single characters."""

import zipfile

import numpy as np

from capsnet.model.data.samples import Sample, split_named
from capsnet.model.errors import CapsnetError


def holds_characters(data: str) -> bool:
    return data.lower().endswith(".npz")


def character_samples(file: str) -> list[Sample]:
    """It holds `images` [N, H, W] as bytes, each one's `text`, and perhaps each one's `split`."""
    try:
        with np.load(file) as archive:
            images, texts = archive["images"], archive["text"]
            splits = [split_named(str(name)) for name in archive.get("split", ["train"] * len(texts))]
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise CapsnetError(f"cannot read the arrays 'images' and 'text' from {file}: {error}") from None
    if images.ndim != 3 or images.dtype != np.uint8 or not len(images) == len(texts) == len(splits) or None in splits:
        raise CapsnetError(
            f"{file} must hold uint8 images [N, H, W], a text for each, and no split but train, validation or test"
        )
    return [Sample(images[k], str(texts[k]), split, index=k) for k, split in enumerate(splits) if split]
