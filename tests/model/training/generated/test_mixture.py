import numpy as np
import pytest

from capsnet.model.data.dataset import NO_CLASS
from capsnet.model.data.listing import list_samples
from capsnet.model.data.loading import load
from capsnet.model.training.generated.digits import mixture
from capsnet.model.training.generated.fonts import Fonts
from tests.pictures import FIXTURES

DIGITS = "forms", "font", "segments", "cell", "box", "meter"


@pytest.mark.parametrize("kind", mixture._SHARES)
def test_each_kind_shows_what_its_label_says(monkeypatch, predictor, kind):
    monkeypatch.setattr(mixture, "_SHARES", {kind: 1})
    images, targets = mixture.generate(40, load(list_samples(str(FIXTURES / "digits")), "digit", 28, 1), Fonts(None), 7)
    results = predictor.classify_many(images[:, 0], preprocess="resize")
    if kind in DIGITS:
        right = np.array([result.label_index for result in results]) == targets
        assert np.mean(targets != NO_CLASS) > 0.7 and right[targets != NO_CLASS].mean() >= 0.7  # some are blotted
    else:
        assert set(targets) == {NO_CLASS} and np.mean([result.status == "ok" for result in results]) <= 0.2
