import numpy as np
import pytest

from capsnet.model.data.samples import Sample
from capsnet.model.evaluation.answers import Answer
from capsnet.model.kinds.reader.training.validation import OK_ERROR, calibrate, is_right, mean_error


def read(truth, text, probability):
    return Answer(Sample(None, truth, "validation"), text, probability, "ok", None, probability)


def answers(count, slope, offset):
    """Right with the probability that this calibration gives them."""
    random = np.random.default_rng(0)
    logits = random.uniform(-3, 12, count)
    right = random.random(count) < 1 / (1 + np.exp(-slope * logits - offset))
    return [read("1", "1" if hit else "7", 1 / (1 + np.exp(-x))) for x, hit in zip(logits, right, strict=True)]


def test_an_overconfident_reader_is_corrected():
    group = answers(8000, slope=0.6, offset=-0.5)
    calibration = calibrate([group], sharpness=10)
    assert (calibration.slope, calibration.offset) == pytest.approx((0.6, -0.5), abs=0.07)
    ok = [answer.right for answer in group if calibration.confidence(answer.confidence) >= calibration.min_confidence]
    assert 1 - np.mean(ok) == pytest.approx(OK_ERROR, abs=0.005) and len(ok) > 2000


@pytest.mark.parametrize("group", [[], [read("", "", 1)], [read("3", "3", 0.9)] * 3, [read("3", "8", 1)] * 3])
def test_few_answers_give_a_usable_calibration(group):
    calibration = calibrate([group], sharpness=10)
    assert 0 <= calibration.slope < 2 and 0.5 <= calibration.min_confidence <= 0.99


def test_a_word_is_right_unless_it_passes_for_a_number():
    assert is_right(read("???", "", 0)) and is_right(read("???", "10", 0.01))
    assert not is_right(read("???", "10", 0.9))


def test_a_small_group_counts_as_much_as_a_large_one():
    hard, easy = answers(400, slope=0.3, offset=-1), answers(400, slope=1.5, offset=1)
    even, uneven = (calibrate([hard, easy * copies], sharpness=10) for copies in (1, 10))
    assert (uneven.slope, uneven.offset) == pytest.approx((even.slope, even.offset), abs=0.02)
    assert mean_error([[read("1", "7", 1)], [read("1", "1", 1)] * 9]) == 0.5
