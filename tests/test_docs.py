"""The lesson and the page for researchers, run as they are written. The latter trains on the fixture digits."""

import re
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from capsnet.model import Predictor
from tests import lesson
from tests.pictures import DIGIT_FILES, SEVEN

PAGE = Path(__file__).parents[1] / "docs/research.md"


def test_the_lesson_prints_and_draws_what_it_shows(tmp_path):
    for printed, promised in lesson.run(names := {}, tmp_path):
        assert printed == promised
    assert {file.name for file in tmp_path.iterdir()} == {file.name for file in lesson.PAGE.parent.glob("lesson-*.png")}
    torch.testing.assert_close(names["result"].sums[0, -1], names["s"])  # `route` is the page's loop


def test_the_notebook_is_up_to_date():
    assert lesson.NOTEBOOK.read_text() == lesson.notebook(), "run `python -m tests.lesson`"


def test_the_page_for_researchers_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {
        "images": torch.tensor(np.stack([np.asarray(Image.open(file)) for file in DIGIT_FILES]))[:, None] / 255,
        "targets": torch.tensor([int(file.parent.name) for file in DIGIT_FILES]),
    }
    for block in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL):
        if "gzip" not in block:
            exec(block, names)
    couplings = names["by_cosine"](torch.tensor([[[[1.0, 0.0], [0.0, 1.0]], [[1.0, 0.0], [0.0, -1.0]]]]))[1]
    assert couplings[0][0, 0].tolist() == [0.5, 0.5] and couplings[-1][0, :, 0].min() > 0.95
    assert torch.autograd.grad(names["layer"](torch.randn(2, 32, 8)).lengths.sum(), names["layer"].W)[0].any()
    assert Predictor("runs/own").routing(SEVEN).couplings.shape == (3, 288, 10)
    with Image.open("dimensions.png") as figure:
        assert figure.size == (16 * 28, 11 * 28)
    assert re.findall(r"'epoch': (\d), 'loss': .*'validation_error': .*'seconds'", capsys.readouterr().out) == [
        "1",
        "2",
    ]
