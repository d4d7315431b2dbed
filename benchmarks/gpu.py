"""Every check and timing that needs a GPU. `make gpu` installs what it needs, and runs it."""

import subprocess
import sys
import time

import torch

from benchmarks.images import digit_files
from capsnet.model import CapsnetError, Predictor
from capsnet.model.nn.device import choose_device

# A new reader, nearly all on generated fields. Its log has each epoch's seconds.
_READER = ["tests/fixtures/format-2/reader/fields.csv", "--preset=reader", "--epochs=3"]
_READER += ["--out=runs/gpu-reader", "--overwrite"]
_FINDER = ["runs/gpu-arrows", "--preset=finder", "--epochs=3", "--out=runs/gpu-finder", "--overwrite"]
# Each runs in a process of its own, so that one failure does not cost the other figures.
STEPS = [
    ["pytest", "--quiet", "-m", "cuda"],
    ["benchmarks.epochs", "--preset", "paper"],
    ["benchmarks.epochs", "--preset", "paper", "--batch-size", "512"],
    ["benchmarks.epochs", "--preset", "paper", "--compile"],
    ["benchmarks.epochs", "--preset", "compact"],
    ["benchmarks.training"],
    ["capsnet.app", "train", *_READER],
    ["capsnet.app", "train", *_READER, "--compile"],
    ["tests.arrows", "runs/gpu-arrows"],
    ["capsnet.app", "train", *_FINDER],
    ["capsnet.app", "train", *_FINDER, "--compile"],
    ["capsnet.app", "evaluate", "runs/gpu-arrows", "--checkpoint=runs/gpu-finder", "--device=cuda"],
]


def report_inference(count: int = 2000) -> None:
    predictor, files = Predictor(device="cuda"), digit_files(count)
    list(predictor.classify_many(files))
    began = time.perf_counter()
    list(predictor.classify_many(files))
    between = time.perf_counter()
    for file in files:
        predictor.classify(file)
    alone = (time.perf_counter() - between) / count
    print(f"digits, with decoding: {count / (between - began):.0f} images a second, or {1000 * alone:.2f} ms for one")


if __name__ == "__main__":
    try:
        choose_device("cuda")
    except CapsnetError as error:
        sys.exit(str(error))
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}", flush=True)
    failed = [" ".join(step) for step in STEPS if subprocess.run([sys.executable, "-m", *step]).returncode]
    report_inference()
    sys.exit(f"failed: {'; '.join(failed)}" if failed else 0)
