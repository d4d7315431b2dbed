"""Whole numbers read right, beside RapidOCR if it is installed.

python -m benchmarks.numbers accuracy FIELDS.csv...     each file's test split, or all of it
python -m benchmarks.numbers pasted FOLDER DIGITS       numbers pasted from a folder of digits, a subfolder each
python -m benchmarks.numbers speed FIELDS.csv...        milliseconds for a field, on one core
"""

import argparse
import importlib.util
import re
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from capsnet.model import Predictor, Reading
from capsnet.model.arrays import Pixels
from capsnet.model.data.listing import list_samples
from capsnet.model.data.samples import Sample
from capsnet.model.images.decode import decode, open_image
from capsnet.model.kinds.reader.data import field_samples

Field = tuple[Pixels, str]
Readers = dict[str, Callable[[Pixels], str]]
PASTED = 500


def accuracy(predictor: Predictor, peers: Readers, sets: dict[str, list[Field]]) -> None:
    """An answer is sure if it is `ok`, or doubted only for its separator."""
    columns = "Set", "Fields", "Digits right", "Text right", "Sure", "Sure and right", "`blank`", *peers
    print("|", *(f"{name} |" for name in columns))
    means, pooled, blanks = [], list[bool](), 0
    for name, fields in sets.items():
        readings = [(predictor.read(pixels), text) for pixels, text in fields]
        right = [digits(reading.text) == digits(text) for reading, text in readings]
        sure = [hit for hit, (reading, _) in zip(right, readings, strict=True) if is_sure(reading)]
        theirs = [share([digits(read(pixels)) == digits(text) for pixels, text in fields]) for read in peers.values()]
        exact = share([reading.text == text for reading, text in readings])
        blank = sum(reading.status == "blank" and text != "" for reading, text in readings)
        ours = cells(share(right), exact, len(sure) / len(fields), share(sure))
        print(f"| {name} | {len(fields)} | {ours} {blank} |", cells(*theirs), flush=True)
        means.append([share(right), *theirs])
        pooled, blanks = pooled + sure, blanks + blank
    (mean, *theirs), count = np.mean(means, axis=0), sum(map(len, sets.values()))
    ours = f"{cells(mean)} | {cells(len(pooled) / count, share(pooled))}"
    print(f"| mean of the sets; the rest pooled | {count} | {ours} {blanks} |", cells(*theirs))


def is_sure(reading: Reading) -> bool:
    return reading.status == "ok" or reading.reason == "ambiguous_separator"


def speed(predictor: Predictor, peers: Readers, fields: list[Field]) -> None:
    """From pixels to text. The readers take turns on each field, so that a busy machine slows all alike."""
    readers: Readers = {"capsnet": lambda pixels: predictor.read(pixels).text, **peers}
    seconds: dict[str, list[float]] = {name: [] for name in readers}
    for pixels, _ in fields:
        for name, read in readers.items():
            began = time.process_time()
            read(pixels)
            seconds[name].append(time.process_time() - began)
    for name, times in seconds.items():
        print(f"{name}: mean {1000 * statistics.mean(times):.1f} ms of CPU time, over {len(times)} fields")


def rapidocr(with_detector: bool) -> Readers:
    """Its recogniser alone, which suits tight fields, and behind its detector, which suits loose crops."""
    if not importlib.util.find_spec("rapidocr"):
        return {}
    threads = {f"EngineConfig.onnxruntime.{kind}_op_num_threads": 1 for kind in ("intra", "inter")}
    engine = importlib.import_module("rapidocr").RapidOCR(params={**threads, "Global.log_level": "error"})

    def read(pixels: Pixels, detect: bool) -> str:
        bgr = cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR if pixels.ndim == 2 else cv2.COLOR_RGB2BGR)
        texts = getattr(engine(bgr, use_det=detect, use_cls=False, use_rec=True), "txts", None) or ()
        return next((text for text in texts if digits(text)), "")

    readers: Readers = {"RapidOCR": partial(read, detect=False)}
    return {**readers, "with its detector": partial(read, detect=True)} if with_detector else readers


def fields_to_test(data: str) -> list[Field]:
    samples = field_samples(data)
    return [loaded(sample) for sample in [s for s in samples if s.split == "test"] or samples]


def pasted(folder: str, length: int) -> list[Field]:
    """Whole pictures side by side, at the height of the first."""
    singles, random, fields = [loaded(sample) for sample in list_samples(folder)], np.random.default_rng(0), []
    for _ in range(PASTED):
        pictures, texts = zip(*(singles[index] for index in random.integers(len(singles), size=length)), strict=True)
        height = len(pictures[0])
        greys = [cv2.cvtColor(p, cv2.COLOR_RGB2GRAY) if p.ndim == 3 else p for p in pictures]
        row = np.hstack([cv2.resize(grey, (grey.shape[1] * height // len(grey), height)) for grey in greys])
        fields.append((row.astype(np.uint8), "".join(texts)))
    return fields


def loaded(sample: Sample) -> Field:
    return decode(open_image(sample.source)).pixels, sample.label


def digits(text: str) -> str:
    return re.sub("[^0-9]", "", text)


def share(hits: list[bool]) -> float:
    return sum(hits) / len(hits) if hits else float("nan")


def cells(*shares: float) -> str:
    return " ".join(f"{value:.1%} |" for value in shares)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["accuracy", "pasted", "speed"])
    parser.add_argument("data", nargs="+")
    parser.add_argument("--checkpoint", default="numbers")
    parser.add_argument("--no-peer", action="store_true", help="leave RapidOCR out")
    parser.add_argument("--detector", action="store_true", help="run RapidOCR behind its detector too")
    arguments = parser.parse_args()
    cv2.setNumThreads(0)
    reader, data = Predictor(arguments.checkpoint, device="cpu"), arguments.data
    peers = {} if arguments.no_peer else rapidocr(arguments.detector)
    if arguments.measure == "accuracy":
        accuracy(reader, peers, {Path(file).parent.name: fields_to_test(file) for file in data})
    elif arguments.measure == "pasted":
        accuracy(reader, peers, {Path(data[0]).name: pasted(data[0], int(data[1]))})
    else:
        speed(reader, peers, [field for file in data for field in fields_to_test(file)])
