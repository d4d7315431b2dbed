"""What a finder's worker takes for a huge picture, and how long other requests wait meanwhile.

The arguments are a finder's checkpoint and a picture of its things. The picture is reduced until a thing is 32 pixels
long, and repeated to fill 12 and then 48 megapixels. All times are the worker's CPU time. It needs Linux.
"""

import io
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import psutil
from PIL import Image

from benchmarks.load import OURS, Work, running
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.kinds.finder.card import FinderCard

_THING = 32
_SIZES = (4000, 3000), (8000, 6000)


def mosaic(piece: Image.Image, width: int, height: int) -> bytes:
    pixels = np.tile(np.asarray(piece), (height // piece.height + 1, width // piece.width + 1, 1))
    Image.fromarray(pixels[:height, :width]).save(file := io.BytesIO(), "JPEG", quality=85)
    return file.getvalue()


def report(url: str, worker: psutil.Process, file: bytes, others: dict[str, bytes]) -> str:
    waits, began = dict.fromkeys(others, 0.0), sum(worker.cpu_times()[:2])
    with ThreadPoolExecutor() as pool, httpx.Client(base_url=url, timeout=None) as client:
        huge = pool.submit(client.post, f"/v1/find?thing_size={_THING}", content=file)
        while not huge.done():
            for path, content in others.items():
                before = sum(worker.cpu_times()[:2])
                client.post(path, content=content).raise_for_status()
                waits[path] = max(waits[path], sum(worker.cpu_times()[:2]) - before)
            time.sleep(1)
    seconds, status = sum(worker.cpu_times()[:2]) - began, Path(f"/proc/{worker.pid}/status").read_text()
    peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024
    longest = ", ".join(f"{path} {wait:.2f} s" for path, wait in waits.items())
    count = huge.result().raise_for_status().json()["count"]
    return f"{count} things, {seconds:.1f} s, a peak of {peak / 1e6:.0f} MB. The longest waits: {longest}"


if __name__ == "__main__":
    checkpoint, photo = sys.argv[1:]
    image = Image.open(photo).convert("RGB")
    factor = _THING / Checkpoint.open(checkpoint).card_of(FinderCard).framing.thing_size(max(image.size))
    piece = image.resize((round(factor * image.width), round(factor * image.height)))
    others = {"/v1/classify": Path("tests/fixtures/digits/7/0.png").read_bytes(), "/v1/find": Path(photo).read_bytes()}
    with running([*OURS, "--workers", "1", "digits", checkpoint], Work([others["/v1/classify"]])) as server:
        worker = max(server.process.children(), key=lambda child: child.memory_info().rss)
        for width, height in _SIZES:
            print(f"{width}x{height}:", report(server.url, worker, mosaic(piece, width, height), others), flush=True)
