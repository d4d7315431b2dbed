import numpy as np
import pytest
import torch

from capsnet.model.images.decode import open_image
from capsnet.model.images.preprocess import prepare, to_input
from capsnet.model.kinds.classifier.backbone import attended, on_photo
from tests.pictures import sheet


@pytest.mark.parametrize(
    ("size", "colour", "rows"),
    [
        ((48, 48), "red", [1] * 6),
        ((48, 36), "red", [0, 1, 1, 1, 1, 0]),
        ((48, 44), "red", [0.5, 1, 1, 1, 1, 0.5]),
        ((480, 20), "red", [0, 0, 1, 1, 0, 0]),
        ((48, 36), "grey", [1] * 6),
    ],
)
def test_cells_count_as_far_as_they_lie_on_the_photo(size, colour, rows):
    image = torch.from_numpy(to_input(prepare(open_image(sheet(size, colour)), "pad", 48, 3).pixels))
    wide, tall = on_photo(torch.stack([image, image.mT]), 6)
    np.testing.assert_allclose(wide, np.outer(rows, np.ones(6)), atol=1e-6)
    np.testing.assert_allclose(tall, wide.T)


def test_a_cell_gets_the_class_tokens_attention_to_its_patches():
    """Of two heads, over a class token, a register and 4x4 patches."""
    attention = torch.rand(1, 2, 18, 18)
    attention[0, :, 0] = 0
    attention[0, 0, 0, [0, 1, 2 + 3]] = torch.tensor([0.18, 0.5, 0.32])
    attention[0, 1, 0, [0, 2 + 12]] = torch.tensor([0.92, 0.08])
    np.testing.assert_allclose(attended(attention, patches=4, cells=2)[0], [[0, 0.04], [0.01, 0]], atol=1e-5)
