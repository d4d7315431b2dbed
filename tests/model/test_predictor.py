from dataclasses import replace

import numpy as np
import pytest
from PIL import ExifTags, Image

from capsnet.model import CapsnetError, Predictor
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.kinds.classifier.card import Calibration
from tests import oracle
from tests.pictures import DIGIT_FILES, SEVEN, TINY, digit, encoded, sheet, written

MODELS = ["digits", "digits-attention", pytest.param(TINY, id="conv")]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("model", MODELS)
def test_the_engines_agree(class_layer, model, device):
    engines = Predictor(model, engine="onnx"), Predictor(model, engine="torch", device=device)
    for image in [*DIGIT_FILES[::2], sheet()]:
        for iterations in (None, 2):
            first, second = (engine.routing(image, iterations=iterations, input_poses=True) for engine in engines)
            for name in ("probabilities", "poses", "couplings", "iteration_poses", "input_poses"):
                np.testing.assert_allclose(getattr(first, name), getattr(second, name), atol=1e-4, rtol=0)
        first, second = (engine.capsules(image) for engine in engines)
        np.testing.assert_allclose(first.poses, second.poses, atol=1e-4, rtol=0)
        first, second = (engine.explain(image) for engine in engines)
        np.testing.assert_allclose(first.contributions, second.contributions, atol=1e-4, rtol=0)
        if first.reconstruction is not None:
            assert np.abs(first.reconstruction.astype(int) - second.reconstruction).max() <= 1


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("iterations", [1, 3, 5])
def test_the_reply_and_the_weights_suffice_to_redo_the_routing(class_layer, model, iterations):
    result = Predictor(model).routing(SEVEN, iterations=iterations, input_poses=True)
    W = Checkpoint.open(model).tensors()["classes.W"]
    poses, couplings = oracle.dense(result.input_poses, W, iterations, result.softmax_over)
    np.testing.assert_allclose(result.iteration_poses, poses, atol=1e-4)
    np.testing.assert_allclose(result.couplings, couplings, atol=1e-4)
    np.testing.assert_allclose(result.probabilities, np.linalg.norm(poses[-1], axis=-1), atol=1e-4)
    assert (result.confidence is None) == (iterations != 3)


@pytest.mark.parametrize("engine", ["onnx", "torch"])
@pytest.mark.parametrize("model", MODELS)
def test_contributions_add_up_to_the_lengths(model, engine):
    predictor = Predictor(model, engine=engine, device="cpu")
    for image in [*DIGIT_FILES[::5], sheet()]:
        result, routing = predictor.explain(image), predictor.routing(image)
        assert result.contributions.shape == (10, *routing.input_grid[:2])
        np.testing.assert_allclose(result.contributions.sum(axis=(1, 2)), result.probabilities, atol=1e-5)
        lengths = np.linalg.norm(routing.iteration_poses, axis=-1)
        np.testing.assert_allclose(result.iteration_contributions.sum(axis=(2, 3)), lengths, atol=1e-5)


def test_a_cells_contribution_comes_from_its_own_capsules(predictor):
    routing, (row, column) = predictor.routing(SEVEN, input_poses=True), (1, 4)
    W = Checkpoint.open("digits").tensors()["classes.W"]
    weighted = np.einsum("i,id,ide->ie", routing.couplings[-1, :, 7], routing.input_poses, W[:, 7])
    s = weighted.sum(axis=0)
    expected = weighted.reshape(6, 6, 32, 16)[row, column].sum(axis=0) @ s / (1 + s @ s)
    assert predictor.explain(SEVEN).contributions[7, row, column] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", ["digits", "digits-attention"])
def test_the_reconstruction_resembles_the_input(name):
    results = map(Predictor(name).explain, DIGIT_FILES)
    assert np.median([np.corrcoef(r.reconstruction.ravel(), r.input_image.ravel())[0, 1] for r in results]) > 0.7


def test_resize_hides_nothing(predictor):
    moved = np.roll(np.asarray(digit(7)), 3, axis=1)
    assert np.array_equal(predictor.explain(255 - moved, preprocess="resize").input_image, 255 - moved)


@pytest.mark.parametrize("preprocess", ["auto", "resize"])
def test_a_box_answers_as_its_crop_does(predictor, preprocess):
    page, box = written(3, written(7, sheet((600, 300)), 100, (0.2, 0.5)), 100, (0.7, 0.5)), (330, 60, 510, 240)
    boxed = predictor.explain(page, box=box, preprocess=preprocess)
    cropped = predictor.explain(page.crop(box), preprocess=preprocess)
    assert np.array_equal(boxed.input_image, cropped.input_image)
    assert np.subtract(boxed.source_box, cropped.source_box).tolist() == [330, 60, 330, 60]


def test_a_small_box_of_a_large_turned_photo_keeps_its_detail(predictor):
    photo, box = written(7, sheet((4000, 2000)), 24, (0.25, 0.75)), (980, 1480, 1020, 1520)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    file = encoded(photo.transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif, quality=95)
    boxed = predictor.explain(file, preprocess="resize", box=box)
    cropped = predictor.explain(photo.crop(box), preprocess="resize")
    assert np.abs(boxed.input_image.astype(int) - cropped.input_image).max() < 16
    assert predictor.classify(file, box=box).label == "7"


def test_a_batch_answers_as_single_images_do(predictor, tmp_path):
    results = predictor.classify_many([*DIGIT_FILES[:11], b"text", tmp_path / "absent.png", *DIGIT_FILES[11:]])
    assert [results.pop(11).code, results.pop(11).code] == ["unsupported_format", "no_image"]
    for file, result in zip(DIGIT_FILES, results, strict=True):
        assert result.probabilities == pytest.approx(predictor.classify(file).probabilities, abs=1e-5)


@pytest.mark.parametrize(
    "options", [{"iterations": 0}, {"iterations": 11}, {"ink": "red"}, {"ink": "dark", "preprocess": "resize"}]
)
def test_bad_options_are_named(predictor, options):
    with pytest.raises(CapsnetError, match=next(iter(options))):
        predictor.routing(SEVEN, **options)


@pytest.mark.parametrize(
    ("present", "rival", "min_confidence", "verdict"),
    [
        (0, 1, 0, ("ok", None)),
        (1, 1, 0, ("uncertain", "no_class")),
        (0, 0, 0, ("uncertain", "several_classes")),
        (0, 1, 0.5, ("uncertain", "several_classes")),
    ],
)
def test_the_status_follows_the_cards_thresholds(tmp_path, present, rival, min_confidence, verdict):
    checkpoint = Checkpoint.open(TINY)
    card = replace(checkpoint.card, calibration=Calibration(0, present, rival, min_confidence=min_confidence))
    replace(checkpoint, card=card).write(tmp_path)
    result = Predictor(tmp_path).classify(SEVEN)
    assert (result.status, result.reason, result.confidence) == (*verdict, 0.1)
