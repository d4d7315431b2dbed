"""Put paper behind the transparent parts of a picture."""

import numpy as np
from PIL import Image

from capsnet.model.options import Ink


def flatten(image: Image.Image, ink: Ink) -> Image.Image:
    """LA or RGBA to RGB. The paper is black or white, whichever shows what is drawn."""
    flat = Image.new("RGB", image.size, paper_for(image, ink))
    flat.paste(image, mask=image)
    return flat


def paper_for(image: Image.Image, ink: Ink) -> tuple[int, ...]:
    alpha = np.asarray(image.getchannel("A"))
    if alpha.min() == 255 or alpha.max() == 0:
        return 255, 255, 255
    drawn = alpha > alpha.max() // 2
    grey = np.asarray(image.convert("L"))[drawn]
    fills_its_box = drawn.sum() > 0.75 * drawn.any(axis=0).sum() * drawn.any(axis=1).sum()
    if fills_its_box and np.ptp(grey) > 60:  # a cut-out that brings its own paper
        planes = map(image.getchannel, "RGB" if image.mode == "RGBA" else "LLL")
        return tuple(int(np.median(np.asarray(plane)[drawn])) for plane in planes)
    return (0, 0, 0) if ink == "light" or (ink == "auto" and grey.mean() > 140) else (255, 255, 255)
