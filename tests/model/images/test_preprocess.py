import pytest

from capsnet.model.images.decode import open_image
from capsnet.model.images.preprocess import prepare
from tests.pictures import sheet


@pytest.mark.parametrize(("size", "box"), [((100, 200), (-50, 0, 150, 200)), ((200, 100), (0, -50, 200, 150))])
def test_a_padded_pictures_box_takes_in_its_bars(size, box):
    assert prepare(open_image(sheet(size)), "pad", 16, 3).source_box == box
