import numpy as np
import pytest

from capsnet.model.checkpoint.attributes import Attribute, read_attributes, with_margins
from capsnet.model.data.samples import Sample
from capsnet.model.evaluation.answers import Answer, Measured, worst_first
from capsnet.model.kinds.classifier.evaluation import report_measure

ANGLE = Attribute("angle", 0, "degrees", 1 / 0.6, 0, period=360, margins=(180, 2))


def pose(x, y, length=0.9):
    return length * np.array([x, y, np.sqrt(1 - x * x - y * y), *[0] * 13], np.float32)


@pytest.mark.parametrize(
    ("given", "angle", "margin"),
    [(pose(0, 0.6), 90, 2), (pose(0, -0.3), 270, 91), (pose(0.6, -1e-7), 0, 2), (pose(-0.6, 0, length=0.25), 180, 91)],
)
def test_an_angle_and_its_margin_come_from_the_pose(given, angle, margin):
    assert read_attributes([ANGLE], given) == {"attributes": {"angle": angle}, "margins": {"angle": margin}}
    assert read_attributes([ANGLE], given, familiar=False)["margins"] == {"angle": 180}


def test_errors_go_the_short_way_round_and_small_values_keep_their_digits():
    assert ANGLE.distance(np.array([359, -90, 450, 0]), np.array([1, 270, 80, 180])).tolist() == [2, 0, 10, 180]
    assert Attribute("gap", 0, "", 2e-4, 0).rounded(1.23456e-4) == 1.235e-4


def test_margins_hold_nine_times_in_ten_and_grow_with_doubt():
    random = np.random.default_rng(0)
    magnitude = random.uniform(0.7, 1, 8000)
    errors = np.abs(random.normal(0, 2 + 40 * (1 - magnitude)))
    fitted = with_margins(ANGLE, errors[:4000], magnitude[:4000])
    held = errors[4000:] <= [fitted.margin(each) for each in magnitude[4000:]]
    assert [held[part].mean() for part in (magnitude[4000:] < 0.85, magnitude[4000:] > 0.85)] == pytest.approx(
        [0.9] * 2, abs=0.02
    )
    assert fitted.margin(0.2) == 180


def test_few_images_widen_a_margin():
    """Of 19 errors, the 90% quantile is 17.2. A new image is within the 18th nine times in ten, and 3/19 is added."""
    assert with_margins(ANGLE, np.arange(1.0, 20), np.ones(19)).margin(1) == pytest.approx(20.9, abs=0.06)


@pytest.mark.parametrize(("period", "margin", "unclear"), [(360, 25, False), (360, 30, True), (None, 3.4, True)])
def test_a_wide_margin_makes_a_measure_unclear(period, margin, unclear):
    measure = Attribute("a", 0, "", 1, 0, period=period, margins=(180 if period else 10, margin))
    assert measure.is_unclear(1) == unclear


def test_the_report_and_the_worst_images_by_hand(tmp_path):
    cases = [(0, 0, 1), (2, 1, 2), (4, 1, 0.5), (6, 12, 20), (8, 0, 1)]  # the truth, the error and the margin
    answers = [
        Answer(
            Sample(tmp_path / str(truth), "a", "test"),
            "a",
            1,
            "ok",
            None,
            1,
            (Measured("size", truth, 0, error, margin),),
        )
        for truth, error, margin in cases
    ]
    report = report_measure(Attribute("size", 0, "", 1, 0), answers)
    assert (report.median_error, report.mean_error, report.within_margin) == (1, 2.8, 0.8)
    assert report.explained == pytest.approx(1 - 146 / 40) and report.worst[0] == str(tmp_path / "6")
    assert worst_first(answers) == [answers[3], answers[2]]
