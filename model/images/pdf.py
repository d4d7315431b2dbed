"""The pages of a PDF, each drawn by a process of its own.

A small PDF can take PDFium any time and memory, PDFium ends its process when memory runs out, and it is not safe to
call from two threads. A child process can be limited and stopped.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from PIL import Image

from capsnet.model.errors import CapsnetError
from capsnet.model.images.decode import KEPT_PIXELS, Opened

SECONDS = 15  # for one page. A scan takes under one, and the service takes a worker to hang after twenty.


def count_pages(pdf: Path | bytes) -> int:
    return int(_ask(pdf)[0]["pages"])


def open_page(pdf: Path | bytes, index: int, max_pixels: int, kept_side: int) -> Opened:
    """A large page is drawn at a reduced scale, so it is never over `max_pixels`."""
    answer, pixels = _ask(pdf, index, min(max_pixels, KEPT_PIXELS), 2 * kept_side)
    return Opened(Image.frombytes("RGB", answer["drawn"], pixels), tuple(answer["size"]), kept_side)


def _ask(pdf: Path | bytes, *arguments: int) -> tuple[dict[str, Any], memoryview]:
    path, content = ("", pdf) if isinstance(pdf, bytes) else (str(pdf), b"")
    command = [sys.executable, "-P", "-m", f"{__package__}.pdf_drawing", path, *map(str, arguments)]
    remedy = "print it to a new PDF, or export it as images"
    try:
        done = subprocess.run(command, input=content, capture_output=True, timeout=SECONDS)
    except subprocess.TimeoutExpired:
        raise CapsnetError(f"the PDF takes over {SECONDS} seconds to draw: {remedy}", "too_large") from None
    if done.returncode == 1:  # an exception in Python, and so no fault of the file
        raise RuntimeError(done.stderr.decode(errors="replace"))
    if done.returncode:
        raise CapsnetError(f"the PDF takes too much memory to draw, or is damaged: {remedy}", "too_large")
    end = done.stdout.index(b"\n")
    answer = json.loads(done.stdout[:end])
    if "code" in answer:
        raise CapsnetError(answer["detail"], answer["code"])
    return answer, memoryview(done.stdout)[end + 1 :]
