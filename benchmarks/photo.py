"""Classifying a 12-megapixel JPEG, against Pillow merely decoding it in full."""

import io
import sys
import timeit
from functools import partial
from pathlib import Path

from PIL import Image

from benchmarks.images import phone_photo
from benchmarks.load import processor
from capsnet.model import Predictor


def decode_in_full(file: bytes) -> None:
    Image.open(io.BytesIO(file)).load()


if __name__ == "__main__":
    print(processor())
    predictor = Predictor(engine="onnx")
    for photo in [Path(name).read_bytes() for name in sys.argv[1:]] or [phone_photo()]:
        steps = partial(predictor.classify, photo), partial(decode_in_full, photo)
        ours, pillow = (1000 * sorted(timeit.repeat(step, number=1, repeat=21))[10] for step in steps)
        print(f"{len(photo) / 1e6:.1f} MB: classify {ours:.0f} ms, Pillow {pillow:.0f} ms, ratio {ours / pillow:.2f}")
