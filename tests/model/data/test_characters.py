import numpy as np
import pytest

from capsnet.model import CapsnetError
from capsnet.model.data.listing import list_samples

IMAGES = np.zeros((2, 8, 8), np.uint8)


@pytest.mark.parametrize(("more", "splits"), [({}, ["train"] * 2), ({"split": ["test", "train"]}, ["test", "train"])])
def test_each_picture_has_its_text_and_split(tmp_path, more, splits):
    np.savez(tmp_path / "digits.npz", images=IMAGES, text=[4, 7], **more)
    samples = list_samples(str(tmp_path / "digits.npz"))
    assert [(sample.label, sample.split) for sample in samples] == list(zip("47", splits, strict=True))


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"images": IMAGES}, "cannot read"),
        ({"images": IMAGES / 255, "text": [4, 7]}, "uint8"),
        ({"images": IMAGES, "text": [4]}, "a text for each"),
        ({"images": IMAGES, "text": [4, 7], "split": ["a", "b"]}, "no split but"),
    ],
)
def test_another_archive_is_refused(tmp_path, arrays, words):
    np.savez(tmp_path / "digits.npz", **arrays)
    with pytest.raises(CapsnetError, match=words):
        list_samples(str(tmp_path / "digits.npz"))
