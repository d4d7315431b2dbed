import cv2
import numpy as np
import pytest

from capsnet.model.data.dataset import NO_CLASS
from capsnet.model.data.listing import list_samples
from capsnet.model.data.loading import load
from capsnet.model.images.decode import open_image
from capsnet.model.images.preprocess import prepare
from capsnet.model.training.generated.digits import mixture
from capsnet.model.training.generated.fonts import Fonts
from tests.pictures import FIXTURES

DIGITS = "forms", "font", "segments", "cell", "box", "meter", "crop"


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


@pytest.mark.parametrize(("at", "target"), [((100, 150), NO_CLASS), ((5, 5), None)])
def test_a_sign_that_the_normaliser_drops_labels_nothing(at, target):
    picture = np.zeros((200, 300), np.uint8)
    cv2.polylines(picture, [np.array([(130, 50), (190, 50), (150, 150)])], False, 255, 10)
    cv2.circle(picture, at, 8, 255, -1)
    prepared = prepare(open_image(picture), "digit", 28, 1)
    assert mixture._what_is_left(NO_CLASS, prepared, mixture._smallest_mark(picture)) == target
