import numpy as np
from PIL import ImageDraw

from capsnet.model.kinds.reader.line.search import search
from tests.model.kinds.reader.line.test_finder import write
from tests.pictures import sheet


def found_on(paper):
    return search(np.asarray(paper.convert("L")))


def test_writing_that_shows_through_the_page_is_no_second_number():
    paper = sheet((400, 190))
    write(paper, "382", (100, 40), height=36)
    write(paper, "506", (100, 110), height=52, colour=(170,) * 3)
    assert not found_on(paper).several


def test_a_columns_rule_beside_the_number_is_left_out():
    paper = sheet((300, 150))
    boxes = write(paper, "382", (100, 55))
    ImageDraw.Draw(paper).line((70, 0, 70, 150), "black", 2)
    assert abs(found_on(paper).bounds[0] - boxes[0, 0]) < 4
