"""The choices that users name. This imports nothing heavy, so the command line starts at once."""

from typing import Literal, get_args

from capsnet.model.errors import CapsnetError

Preset = Literal["compact", "paper", "conv"]
ClassifierPreset = Literal[Preset, "pretrained"]
SoftmaxAxis = Literal["parents", "inputs"]
Method = Literal["resize", "pad", "crop", "digit"]
Augmentation = Literal["none", "shift", "mirror", "digit", "upright", "photo", "zoom", "light", "colour"]
Precision = Literal["auto", "float32", "bfloat16"]
Device = Literal["auto", "cpu", "cuda"]
EngineName = Literal["auto", "onnx", "torch"]
Preprocess = Literal["auto", "resize"]
Ink = Literal["auto", "dark", "light"]

LARGEST_COMPONENT = 1000  # of a pose to draw: far beyond any real one, whose length is under 1
MAX_ITERATIONS = 10
MAX_PIXELS = 64_000_000
INPUT_DIM = 8
POSE_DIM = 16
OTHER = "?"  # a letter, a sign or a scribble
NOTHING = ""  # CTC's blank: paper, rules, crossed-out boxes, and the gaps between characters


def check_routing(iterations: int, softmax_over: str) -> None:
    if not 1 <= iterations <= MAX_ITERATIONS:
        raise CapsnetError(f"iterations must be from 1 to {MAX_ITERATIONS}, not {iterations}")
    if softmax_over not in get_args(SoftmaxAxis):
        raise CapsnetError(f"softmax_over must be 'parents' or 'inputs', not {softmax_over!r}")
