"""The peak memory of `capsnet train` on 5,000 and on 50,000 photos, each far larger than the network's input."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

SIZE = 32


def peak_megabytes(folder: Path, count: int) -> float:
    """Over reading, one epoch and the export."""
    for j in range(2):
        (classes := folder / "data" / str(j)).mkdir(parents=True)
        Image.new("RGB", (320, 240), (200 * j, 90, 40)).save(classes / "0.jpg")
        for k in range(1, count // 2):
            (classes / f"{k}.jpg").hardlink_to(classes / "0.jpg")
    options = ["--out", str(folder / "run"), "--size", str(SIZE), "--epochs", "1", "--batch-size", "64"]
    process = subprocess.Popen([sys.executable, "-m", "capsnet.app", "train", str(folder / "data"), *options])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("training failed")
    return usage.ru_maxrss * 1024 / 1e6


if __name__ == "__main__":
    for count in (5000, 50_000):
        with tempfile.TemporaryDirectory() as scratch:
            peak = peak_megabytes(Path(scratch), count)
        print(f"{count} photos: peak {peak:.0f} MB, of which the input pixels need {count * 3 * SIZE**2 / 1e6:.0f} MB")
