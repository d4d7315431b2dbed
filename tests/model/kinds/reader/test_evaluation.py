from dataclasses import replace

import numpy as np
import pytest

from capsnet.model import Predictor
from capsnet.model.data.samples import Sample
from capsnet.model.kinds.reader.evaluation import ReaderEvaluator, edit_distance
from capsnet.model.tasks.base import load_model
from tests.forms import number
from tests.pictures import digit


@pytest.mark.parametrize(
    ("first", "second", "edits"), [("", "12", 2), ("123", "13", 1), ("123", "321", 2), ("7", "7", 0)]
)
def test_edit_distance(first, second, edits):
    assert edit_distance(first, second) == edit_distance(second, first) == edits


def test_calibration_makes_a_wrong_answer_uncertain(tmp_path):
    """The least confident of three answers is labelled as wrong."""
    reader, model = Predictor("numbers"), load_model("numbers")
    images = sorted((number(text) for text in ("326", "3268", "32680451")), key=lambda one: reader.read(one).confidence)
    labels = ["0", *(reader.read(image).text for image in images[1:])]
    tightened = ReaderEvaluator(model).tighten(
        [Sample(np.asarray(i), label, "test") for i, label in zip(images, labels, strict=True)], 0.01
    )
    replace(model.checkpoint, card=tightened.card).write(tmp_path)
    assert [one.status for one in Predictor(tmp_path).read_many(images)] == ["uncertain", "ok", "ok"]
    assert (tightened.before.wrong, tightened.after.wrong) == (1, 0)


def test_a_missed_point_is_wrong_but_not_by_its_digits():
    image = np.asarray(number("3268"))
    report, _ = ReaderEvaluator(load_model("numbers")).evaluate(
        [Sample(image, text, "test") for text in ("3268", "32.68", "3269", "-3268")]
    )
    assert (report.error, report.digits_error, report.character_error) == (0.75, 0.25, 3 / 18)


@pytest.mark.parametrize(("name", "draw", "text"), [("numbers", number, "3268"), ("digits", digit, "7")])
def test_calibration_loosens_no_threshold(name, draw, text):
    model = load_model(name)
    assert (
        model.checkpoint.kind.evaluator(model).tighten([Sample(np.asarray(draw(text)), text, "test")], 0.5).card
        == model.checkpoint.card
    )
