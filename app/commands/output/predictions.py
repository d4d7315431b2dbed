"""The output of `capsnet predict`."""

import io
import logging
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import numpy as np

from capsnet.app.api.replies import to_json
from capsnet.app.commands.output.table import start_table
from capsnet.model.arrays import Bounds
from capsnet.model.data.text import printable, spreadsheet_text
from capsnet.model.kinds.classifier.card import ClassifierCard
from capsnet.model.kinds.classifier.results import Capsules, Classification
from capsnet.model.kinds.classifier.task import Classify
from capsnet.model.options import POSE_DIM
from capsnet.model.results import Failure, fields
from capsnet.model.system.outputs import write_output

log = logging.getLogger(__name__)

Rows = Iterable[tuple[str, Classification | Failure]]


def write_predictions(rows: Rows, task: Classify, form: Literal["text", "json", "csv"] | Path) -> None:
    """A path as `form` is the archive to write."""
    if isinstance(form, Path):
        _write_archive(rows, task, form)
    elif form == "csv":
        _print_table(rows, task.card, task.query.box)
    elif form == "json":
        for path, result in rows:
            print(to_json({"path": printable(path), **fields(result)}).decode())
    else:
        doubted = False
        for path, result in rows:
            print(_line(path, result, task.card))
            doubted |= result.status == "uncertain"
        if doubted and task.card.reads_digits:
            log.warning("this model reads a single digit: for a whole number, use `capsnet read`")


def _answer(result: Classification, card: ClassifierCard) -> str:
    return ", ".join(result.present) if card.calibration.several else result.label or ""


def measured(result: Classification) -> list[str]:
    """Such as "angle 212.4 ± 3.1", for each measure."""
    if not isinstance(result, Capsules):
        return []
    return [f"{name} {result.attributes[name]:g} ± {margin:g}" for name, margin in result.margins.items()]


def _line(path: str, result: Classification | Failure, card: ClassifierCard) -> str:
    if isinstance(result, Failure):
        answer = f"error: {result.detail}"
    elif result.status == "blank":
        answer = "blank"
    else:
        doubt = f", uncertain: {result.reason}" if result.reason else ""
        answer = f"{_answer(result, card) or 'none'} (confidence {result.confidence:.3f}{doubt})"
        answer += "".join(f", {text}" for text in measured(result))
    return printable(f"{path}: {answer}")


def _print_table(rows: Rows, card: ClassifierCard, box: Bounds | None) -> None:
    labels = card.labels
    fixed = ["path", "status", "present" if card.calibration.several else "label", "confidence", "error"]
    fixed += [a.name + suffix for a in card.measures for suffix in ("", "_margin")]
    print_row = start_table(
        map(spreadsheet_text, fixed + [f"class {label}" if label in fixed else label for label in labels]), box
    )
    for path, result in rows:
        if isinstance(result, Failure):
            cells = ["", "", spreadsheet_text(result.detail), *[""] * (2 * len(card.measures) + len(labels))]
        else:
            confidence = "" if result.confidence is None else str(result.confidence)
            named = (result.attributes, result.margins) if isinstance(result, Capsules) else ()
            numbers = [*(each.get(a.name, "") for a in card.measures for each in named), *result.probabilities]
            cells = [spreadsheet_text(_answer(result, card)), confidence, "", *map(str, numbers)]
        print_row([spreadsheet_text(path), result.status, *cells])


def is_archive(file: Path) -> bool:
    with zipfile.ZipFile(file) as archive:
        return archive.namelist()[-3:] == ["labels.npy", "model.npy", "model_version.npy"]


def _write_archive(rows: Rows, task: Classify, out: Path) -> None:
    """The archive has a row for every file. A missing value is an empty string, or NaN."""
    labels = task.card.labels
    missing: dict[str, Any] = {
        **dict.fromkeys(("path", "status", "label", "error"), ""),
        "confidence": np.nan,
        "probabilities": np.full(len(labels), np.nan, np.float32),
        "poses": np.full((len(labels), POSE_DIM), np.nan, np.float32),
    }
    records = [{**vars(result), "path": path, "error": getattr(result, "detail", None)} for path, result in rows]
    columns: dict[str, Any] = {
        name: [absent if record.get(name) is None else record[name] for record in records]
        for name, absent in missing.items()
    }
    columns["present"] = [np.isin(labels, record.get("present", ())) for record in records]
    for field, attributes in (("attributes", task.card.attributes), ("margins", task.card.measures)):
        for a in attributes:
            columns[f"{field}.{a.name}"] = [record.get(field, {}).get(a.name, np.nan) for record in records]
    file = io.BytesIO()
    np.savez(file, **columns, labels=labels, model=task.model.name, model_version=task.model.version)
    write_output(out, file.getvalue())
