"""500 connections post huge images for 20 seconds, while probes and small digits arrive on new ones."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import urlopen

from PIL import Image

from benchmarks.images import digit_files, phone_photo
from benchmarks.load import OURS, Work, processor, running
from capsnet.model.images.png import to_png


def socket_megabytes(url: str) -> float:
    """What waits in the service's receive buffers, which no process's memory shows."""
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:])
    port = f":{int(url.rpartition(':')[2]):04X}"
    return sum(int(row[4].partition(":")[2], 16) for row in rows if row[1].endswith(port)) / 1e6


def seconds_for(url: str, body: bytes | None = None) -> float:
    began = time.monotonic()
    urlopen(url, body, timeout=60).close()
    return time.monotonic() - began


def flood(name: str, work: Work, digit: bytes) -> None:
    probes, digits, memory, sockets = [], [], [], []
    with running(OURS, work) as server, ThreadPoolExecutor(1) as pool:
        load = pool.submit(server.load, work, 500, 20)
        while not load.done():
            probes.append(seconds_for(f"{server.url}/readyz"))
            digits.append(seconds_for(f"{server.url}/v1/classify", digit))
            memory.append(server.megabytes())
            sockets.append(socket_megabytes(server.url))
            time.sleep(0.1)
        ended = time.monotonic()
        while not work.post_one(server.url).is_success:
            time.sleep(0.05)
        recovery, result = time.monotonic() - ended, load.result()
    print(f"{name}: {result.rate:.1f} served a second, {result.refused} refused, {result.broken} connections broken")
    print(f"  slowest of {len(probes)} probes {max(probes):.2f} s, slowest small digit {max(digits):.2f} s")
    print(f"  peak PSS {max(memory):.0f} MB, peak socket buffers {max(sockets):.0f} MB")
    print(f"  the next one after the flood took {recovery:.2f} s")


if __name__ == "__main__":
    print(processor())
    [small] = digit_files(1)
    flood("12-megapixel JPEGs", Work([phone_photo()]), small)
    flood("63-megapixel PNGs", Work([to_png(Image.new("RGBA", (9000, 7000), "white"))]), small)
