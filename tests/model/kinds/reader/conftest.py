import pytest

from capsnet.model import Predictor


@pytest.fixture(scope="module")
def reader():
    return Predictor("numbers")
