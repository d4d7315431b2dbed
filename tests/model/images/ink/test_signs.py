import numpy as np
import pytest

from capsnet.model.images.ink.signs import has_sign

MARKS = {
    "a minus": (np.s_[13:15, 3:9], True),
    "a point before": (np.s_[22:24, 6:8], True),
    "a comma after": (np.s_[21:26, 20:22], True),
    "a dash after": (np.s_[13:15, 20:26], False),
    "a speck high up": (np.s_[4:6, 6:8], False),
    "the loose bar of a 5": (np.s_[4:6, 18:24], False),
}


@pytest.mark.parametrize("mark", MARKS)
def test_a_small_mark_is_a_sign_only_where_a_sign_stands(mark):
    frame, (place, is_sign) = np.zeros((28, 28), np.uint8), MARKS[mark]
    frame[4:24, 12:17] = frame[place] = 255
    assert has_sign(frame) == is_sign
