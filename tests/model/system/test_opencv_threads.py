import cv2
import pytest

from capsnet.model.system.opencv_threads import one_opencv_thread
from tests.pictures import SEVEN


@pytest.fixture(autouse=True)
def three_threads():
    before = cv2.getNumThreads()
    cv2.setNumThreads(3)
    yield
    cv2.setNumThreads(before)


def test_the_programs_setting_returns_when_the_last_of_overlapping_blocks_ends():
    first, second = one_opencv_thread(), one_opencv_thread()
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert cv2.getNumThreads() == 1
    assert cv2.getNumThreads() == 3


def test_a_predictor_uses_one_thread_and_leaves_the_setting_as_it_was(predictor):
    seen = []
    predictor.classify_many(seen.append(cv2.getNumThreads()) or SEVEN for _ in range(2))
    assert (seen, cv2.getNumThreads()) == ([1, 1], 3)
