"""The CPU time that each checkpoint takes to classify a photo from its file, in turns.

python -m benchmarks.photo_models DATA RUN...
"""

import sys
import time

import numpy as np

from benchmarks.load import processor
from benchmarks.pretrained import photos_of
from capsnet.model import Predictor
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.data.samples import Sample

PHOTOS = 30


def milliseconds(predictor: Predictor, photo: Sample) -> float:
    began = time.process_time()
    predictor.classify(photo.source)
    return 1000 * (time.process_time() - began)


if __name__ == "__main__":
    data, *runs = sys.argv[1:]
    predictors = [Predictor(run, engine="onnx", threads=1) for run in runs]
    times = np.median([[milliseconds(each, photo) for each in predictors] for photo in photos_of(data, PHOTOS)], axis=0)
    print(processor())
    for run, taken in zip(runs, times, strict=True):
        megabytes = sum(map(len, Checkpoint.open(run).files.values())) / 1e6
        print(f"{run}: {megabytes:.0f} MB, {taken:.0f} ms, {times[0] / taken:.2f} times as fast as the first")
