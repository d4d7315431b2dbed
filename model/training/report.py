"""What a run leaves beside its checkpoint: per-epoch metrics, and a picture of them."""

import csv
import io
import warnings
from dataclasses import astuple, fields

import numpy as np
from matplotlib.figure import Figure

from capsnet.model.arrays import Integers
from capsnet.model.checkpoint.folder import CURVES, METRICS
from capsnet.model.training.state import Epoch


def report_files(history: list[Epoch], confusion: Integers, labels: tuple[str, ...]) -> dict[str, bytes]:
    table = io.StringIO()
    csv.writer(table).writerows([[field.name for field in fields(Epoch)], *map(astuple, history)])

    figure = Figure(figsize=(15, 4.8), layout="constrained")
    loss, error, matrix = figure.subplots(1, 3)
    epochs = [epoch.epoch for epoch in history]
    loss.plot(epochs, [epoch.loss for epoch in history], marker=".")
    loss.set(title="Training loss", xlabel="epoch", ylim=(0, None))
    error.plot(epochs, [100 * epoch.validation_error for epoch in history], marker=".")
    error.set(title="Validation error", xlabel="epoch", ylabel="%", ylim=(0, None))
    matrix.imshow(np.sqrt(confusion), cmap="Blues", vmax=1.4 * np.sqrt(confusion.max()))
    matrix.set(title="Validation images", xlabel="answer", ylabel="true class")
    if len(labels) <= 30:
        names = [label[:20] for label in labels]
        matrix.set_xticks(range(len(names)), names, rotation=90, parse_math=False)
        matrix.set_yticks(range(len(names)), names, parse_math=False)
        for row, column in np.argwhere(confusion):
            matrix.text(column, row, confusion[row, column], ha="center", va="center", fontsize=7)
    picture = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a label in a script that the font lacks
        figure.savefig(picture, format="png")
    return {METRICS: table.getvalue().encode(), CURVES: picture.getvalue()}
