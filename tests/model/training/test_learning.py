"""Short real runs, from no weights to a served model."""

import numpy as np
import pytest
import torch

from capsnet.model import Predictor
from capsnet.model.recipe import Recipe
from capsnet.model.training import run
from capsnet.model.training.hardware import Hardware
from tests.pictures import DIGIT_FILES, FIXTURES, SEVEN


@pytest.mark.parametrize(("softmax_over", "decoder"), [("parents", True), ("inputs", False)])
def test_a_short_run_learns_its_digits(tmp_path, softmax_over, decoder):
    options = {"size": 14, "augment": "none", "epochs": 50, "batch_size": 10, "dropout": 0}
    recipe = Recipe((str(FIXTURES / "digits"),), softmax_over=softmax_over, decoder=decoder, **options)
    run.train(recipe, tmp_path, Hardware(torch.device("cpu"), bfloat16=False))
    predictor = Predictor(tmp_path)
    results = {file: predictor.explain(file) for file in DIGIT_FILES}
    assert sum(result.label == file.parent.name for file, result in results.items()) >= 20  # those trained on
    sums = predictor.routing(SEVEN).couplings.sum(axis=2 if softmax_over == "parents" else 1)
    np.testing.assert_allclose(sums, 1, atol=1e-4)
    if decoder:
        images = np.array([result.input_image for result in results.values()], float)
        redrawn = np.array([result.reconstruction for result in results.values()], float)
        assert np.square(redrawn - images).mean() < 0.8 * np.square(images.mean(axis=0) - images).mean()
