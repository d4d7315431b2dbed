"""Measure a model of either kind, on the data that a command names."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from capsnet.model.data.listing import check_encoding, list_with_left_out
from capsnet.model.data.samples import UNREADABLE, Sample, usable
from capsnet.model.errors import CapsnetError
from capsnet.model.evaluation.answers import Answer
from capsnet.model.kinds.classifier import evaluation as classifier
from capsnet.model.kinds.classifier.card import ClassifierCard
from capsnet.model.kinds.reader import evaluation as reader
from capsnet.model.kinds.reader.card import ReaderCard
from capsnet.model.kinds.reader.forms.corrected import check_fields_used, reader_samples
from capsnet.model.tasks.model import Model


def samples_for(
    model: Model, data: str, encoding: str | None, fields: Path | None = None, reference: Path | None = None
) -> list[Sample]:
    """With those that are left out."""
    check_encoding([data], encoding)
    if _reads(model):
        check_fields_used(samples := reader_samples(data, encoding, fields, reference), fields)
        return samples
    if fields or reference:
        raise CapsnetError(
            f"--fields and --reference are for a reader, unlike {model.name}: name one with --checkpoint"
        )
    return list_with_left_out(data, encoding, [a.name for a in model.checkpoint.card_of(ClassifierCard).measures])


def evaluate(
    model: Model, samples: list[Sample], iterations: int | None = None
) -> tuple[classifier.Evaluation | reader.ReaderEvaluation, list[Answer]]:
    if iterations and _reads(model):
        raise CapsnetError("a reader always routes as it was trained to: leave --iterations out")
    kept = usable(samples)
    report, answers = reader.evaluate(model, kept) if _reads(model) else classifier.evaluate(model, kept, iterations)
    reasons = Counter(sample.left_out for sample in samples if sample.left_out) + Counter({UNREADABLE: report.skipped})
    return replace(report, skipped=reasons.total(), left_out=dict(reasons)), answers


def _reads(model: Model) -> bool:
    return isinstance(model.checkpoint.card, ReaderCard)
