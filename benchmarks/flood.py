"""500 connections post costly requests for 20 seconds, while probes and small digits arrive on new ones.

Arguments are the names of the floods to run: by default, all.
"""

import base64
import gzip
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from urllib.request import urlopen

import httpx
import orjson

from benchmarks.costly import FILES, blank_png
from benchmarks.decoding import resident_bytes
from benchmarks.images import digit_files, phone_photo
from benchmarks.load import OURS, Work, processor, running
from capsnet.app.settings import Settings
from capsnet.model.images.decode import KEPT_SIDE, open_image

LIMITS = Settings()
_LARGEST_SIDE = 8000
_READER_SIDE = 4000  # what a reader keeps of an image when it is given a box


def largest_admitted(name: str, kept_side: int = KEPT_SIDE) -> bytes:
    """That kind of file, within a few percent of the largest size that the default limits let in."""
    side = 2000
    for _ in range(8):
        cost = open_image(file := FILES[name](side), kept_side=kept_side).cost
        room = min(LIMITS.max_decode_bytes / cost.memory, LIMITS.max_request_pixels / cost.work)
        if room >= 1 and (room < 1.1 or side == _LARGEST_SIDE):
            break
        side = min(_LARGEST_SIDE, int(side * room**0.5 * 0.99))
    return file


def batch(files: list[bytes], query: str = "") -> Work:
    request = httpx.Request("POST", "/", files=[("file", file) for file in files])
    return Work([request.read()], f"/v1/batch{query}", request.headers["content-type"])


def padded(file: bytes, size: int) -> bytes:
    return file + bytes(size - len(file))


def costliest() -> list[Work]:
    kinds = "PNG, RGBA", "WebP, lossless", "TIFF, float in one strip", "JPEG, progressive CMYK", "AVIF"
    return [Work([largest_admitted(kind) for kind in kinds])]


def refused() -> list[Work]:
    kinds = "WebP, lossless", "PNG, one column", "BMP, run-length"
    return [Work([FILES[kind](_LARGEST_SIDE) for kind in kinds]), batch([blank_png(8000, 8000)] * 16)]


def mixed() -> list[Work]:
    """All that takes memory at once: decoding, full bodies, base64, compressed bodies and the largest replies."""
    png, webp = largest_admitted("PNG, RGBA"), largest_admitted("WebP, lossless")
    text = base64.b64encode(padded(png, LIMITS.max_body_bytes * 7 // 10)).decode()
    tensor = {"name": "image", "datatype": "BYTES", "shape": [1], "data": [text]}
    as_json = Work([orjson.dumps({"image": text})], content_type="application/json")
    compressed = [gzip.compress(orjson.dumps({"inputs": [tensor]}))]
    return [
        Work([webp]),
        Work([padded(png, LIMITS.max_body_bytes)]),
        as_json,
        replace(as_json, bodies=compressed, path="/v2/models/digits/infer", encoding="gzip"),
        batch(digit_files(LIMITS.max_routing_files), "?detail=routing&iterations=10"),
        Work([largest_admitted("PNG, RGBA", _READER_SIDE)], "/v1/read?box=0,0,3000,3000"),
    ]


FLOODS: dict[str, Callable[[], list[Work]]] = {
    "photos": lambda: [Work([phone_photo()])],
    "costliest": costliest,
    "refused": refused,
    "mixed": mixed,
}


def socket_megabytes(url: str) -> float:
    """What waits in the service's receive buffers, which no process's memory shows."""
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:])
    port = f":{int(url.rpartition(':')[2]):04X}"
    return sum(int(row[4].partition(":")[2], 16) for row in rows if row[1].endswith(port)) / 1e6


def seconds_for(url: str, body: bytes | None = None) -> float:
    began = time.monotonic()
    urlopen(url, body, timeout=60).close()
    return time.monotonic() - began


def flood(name: str, works: list[Work], digit: bytes) -> None:
    probes, digits, memory, sockets = [], [], [], []
    with running(OURS, Work([digit])) as server, ThreadPoolExecutor(len(works)) as pool:
        workers = server.process.children()
        loads = [pool.submit(server.load, work, 500 // len(works), 20) for work in works]
        while not all(load.done() for load in loads):
            probes.append(seconds_for(f"{server.url}/readyz"))
            digits.append(seconds_for(f"{server.url}/v1/classify", digit))
            memory.append(server.megabytes())
            sockets.append(socket_megabytes(server.url))
            time.sleep(0.1)
        ended = time.monotonic()
        while works[0].post_one(server.url).status_code == 503:
            time.sleep(0.05)
        recovery, results = time.monotonic() - ended, [load.result() for load in loads]
        peak = max(resident_bytes("VmHWM", worker.pid) for worker in workers) / 1e6  # it fails if one was replaced
    rate, refusals, broken = (sum(getattr(r, key) for r in results) for key in ("rate", "refused", "broken"))
    print(f"{name}: {rate:.1f} served a second, {refusals} refused, {broken} connections broken")
    print(f"  slowest of {len(probes)} probes {max(probes):.2f} s, slowest small digit {max(digits):.2f} s")
    print(f"  a worker's peak RSS {peak:.0f} MB, peak PSS {max(memory):.0f} MB, socket buffers {max(sockets):.0f} MB")
    print(f"  the next one after the flood took {recovery:.2f} s", flush=True)


if __name__ == "__main__":
    print(processor())
    for name in sys.argv[1:] or FLOODS:
        flood(name, FLOODS[name](), digit_files(1)[0])
