"""Measure a model of either kind, on the data that a command names."""

from pathlib import Path

from capsnet.model.checkpoint.classifier import ClassifierCard
from capsnet.model.checkpoint.reader import ReaderCard
from capsnet.model.data.corrected import reader_samples
from capsnet.model.data.listing import list_samples
from capsnet.model.data.samples import Sample
from capsnet.model.errors import CapsnetError
from capsnet.model.evaluation import classifier, reader
from capsnet.model.evaluation.answers import Answer
from capsnet.model.tasks.model import Model


def samples_for(
    model: Model, data: str, encoding: str | None, fields: Path | None = None, reference: Path | None = None
) -> list[Sample]:
    if _reads(model):
        return reader_samples(data, encoding, fields, reference)
    if fields or reference:
        raise CapsnetError(
            f"--fields and --reference are for a reader, unlike {model.name}: name one with --checkpoint"
        )
    return list_samples(data, encoding, [a.name for a in model.checkpoint.card_of(ClassifierCard).measures])


def evaluate(
    model: Model, samples: list[Sample], iterations: int | None = None
) -> tuple[classifier.Evaluation | reader.ReaderEvaluation, list[Answer]]:
    if not _reads(model):
        return classifier.evaluate(model, samples, iterations)
    if iterations:
        raise CapsnetError("a reader always routes as it was trained to: leave --iterations out")
    return reader.evaluate(model, samples)


def _reads(model: Model) -> bool:
    return isinstance(model.checkpoint.card, ReaderCard)
