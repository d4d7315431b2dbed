from types import SimpleNamespace

import numpy as np
import pytest

from capsnet.model.evaluation.confidence import calibration_error, error_range, least_score
from capsnet.model.kinds.classifier.evaluation import spread_and_lift
from capsnet.model.kinds.classifier.fitting import Scores, calibrate


def test_calibration_recovers_the_true_odds():
    random = np.random.default_rng(0)
    lengths = random.random((20_000, 4), np.float32)
    targets = (8 * lengths + random.gumbel(size=lengths.shape)).argmax(axis=1)
    assert calibrate(Scores(lengths, targets[:, None])).sharpness == pytest.approx(8, rel=0.08)


@pytest.mark.parametrize(
    ("targets", "lengths", "reason"),
    [([[0], [1]], [0.56, 0.48, 0.45], "several_classes"), ([[0, 1], [0, 2]], [0.6, 0.6, 0.4], "unclear")],
)
def test_no_answer_is_ok_below_even_odds(targets, lengths, reason):
    validation = np.array([[0.9, 0.8, 0.1], [0.9, 0.1, 0.8]]) if len(targets[0]) > 1 else np.eye(3)[:2] * 0.5
    fitted = calibrate(Scores(validation, np.array(targets)), familiar=0.5)
    confidence = float(fitted.confidence(np.array(lengths)))
    assert confidence < 0.5 and fitted.doubt(lengths, confidence, familiarity=1) == reason
    assert fitted.doubt(lengths, 0.5, familiarity=1) is None


def test_calibration_error_by_hand():
    confidence, right = np.array([0.9, 0.9, 0.5, 0.5]), np.array([1, 1, 0, 0])
    assert calibration_error(confidence, right) == pytest.approx((0.1 + 0.5) / 2)


def test_spread_and_lift_by_hand():
    """The weighted votes are 0.5, 0.25, 0.2 and 0.05, so three inputs pass 80%."""
    c = np.array([[[0.5, 0.5]] * 4, [[1, 0], [0.5, 0.5], [0.8, 0.2], [0.5, 0.5]]])
    routing = SimpleNamespace(
        input_poses=np.array([[0.5], [0.5], [0.25], [0.1]]),
        couplings=c,
        poses=np.array([[0.5], [0.1]]),
        probabilities=np.array([0.5, 0.1]),
    )
    lift = (0.5 * 1 + 0.25 * 0.5 + 0.2 * 0.8 + 0.05 * 0.5) / 0.5
    assert spread_and_lift(routing, np.ones((4, 2, 1, 1))) == (3, pytest.approx(lift))


def test_wilsons_interval_matches_its_tables():
    assert error_range(0, 10) == pytest.approx((0, 0.2775), abs=1e-4)
    assert error_range(10, 100) == pytest.approx((0.0552, 0.1744), abs=1e-4)


def test_the_least_score_keeps_the_most_answers_and_never_parts_a_tie():
    scores, right = np.array([0.9, 0.8, 0.7, 0.7, 0.5, 0.4]), np.array([1, 1, 1, 0, 1, 0], bool)
    assert [least_score(scores, right, most) for most in (0, 0.2, 0.5)] == [0.75, 0.45, 0]
    assert least_score(scores, ~right, 0.1) is None


def test_a_confusion_has_a_row_for_each_true_class():
    lengths, targets = np.array([[0.9, 0.1], [0.8, 0.2], [0.7, 0.3]], np.float32), np.array([[0], [1], [1]])
    assert Scores(lengths, targets).outcome().confusion.tolist() == [[1, 0], [2, 0]]
