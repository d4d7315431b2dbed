"""The shortcuts of serving change nothing: the glance, routing only some cells, and tiles."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from capsnet.model.kinds.finder import maps
from capsnet.model.kinds.finder.card import CELL, REACH, FinderArchitecture
from capsnet.model.kinds.finder.maps import Capsules, Mapper, agree
from capsnet.model.kinds.finder.network import FinderNetwork
from capsnet.model.kinds.finder.views import Pyramid
from capsnet.model.tasks.base import load_model
from tests.arrows import FINDER, picture, scattered

SIZE = 560, 430


@pytest.fixture(scope="module")
def mapper():
    model = load_model(FINDER)
    return Mapper(model.engine, model.checkpoint.card)


@pytest.fixture(scope="module")
def crowd():
    return Pyramid(np.asarray(picture(scattered(SIZE), SIZE)), SIZE, 3)


@pytest.mark.parametrize(("softmax_over", "gain"), [("parents", 3), ("inputs", 1)])
def test_the_glance_is_the_first_iteration(softmax_over, gain):
    torch.manual_seed(0)
    a = FinderArchitecture(2, widths=(4, 4, 8, 8), softmax_over=softmax_over, iterations=1)
    network, images = FinderNetwork(a).double(), torch.rand(2, 3, 32, 48).double()
    lengths = network(images).lengths[..., :-1]
    torch.testing.assert_close(network.glance(images)[1], gain * lengths / (1 - lengths), rtol=1e-3, atol=1e-7)


def test_no_cell_depends_on_a_pixel_beyond_the_reach():
    torch.manual_seed(0)
    network = FinderNetwork(FinderArchitecture(1, widths=(8, 8, 16, 16))).double()
    for cell in (20, 21):  # the first and the second of a coarse cell
        images = torch.rand(1, 3, 336, 336).double().requires_grad_()
        network.eval()(images).poses[0, cell, cell].sum().backward()
        pixels = images.grad[0].abs().sum(dim=0).nonzero()
        assert REACH / 2 < max(cell * CELL - pixels.min(), pixels.max() + 1 - (cell + 1) * CELL) <= REACH


def test_capsules_agree_by_their_centres_however_their_boxes_overlap():
    """Three name one thing, the last of them as another class. The fourth's box overlaps theirs by 0.45."""
    lengths, centres = np.float32([0.8, 0.4, 0.5, 0.7]), np.float32([[50, 50], [55, 50], [50, 52], [62, 50]])
    poses, rest = lengths[:, None] * np.eye(16)[0], (np.full((4, 3), 32.0), np.zeros((4, 4)), np.zeros((4, 0, 8)))
    things = agree([Capsules(np.array([0, 0, 1, 0]), lengths, poses, centres, *rest, np.zeros(4))])
    np.testing.assert_allclose(things.centres, [[51, 50], [62, 50]], atol=1e-4)
    assert things.rivals.tolist() == [0.5, 0]


def test_routing_some_cells_finds_what_routing_all_does(mapper, crowd):
    some, every = (each.things(crowd, [1]) for each in (mapper, replace(mapper, worth_routing=0)))
    some, every = (each[np.flatnonzero(each.lengths > 0.2)] for each in (some, every))
    assert len(some.classes) >= len(scattered(SIZE)) and some.classes.tolist() == every.classes.tolist()
    np.testing.assert_allclose(some.lengths, every.lengths, atol=1e-5)
    np.testing.assert_allclose(some.boxes, every.boxes, atol=0.1)


@pytest.mark.parametrize(("scale", "within"), [(1, 1e-3), (0.87, 0.1)])  # OpenCV samples in 32nds of a pixel
def test_tiles_leave_no_seams(mapper, crowd, monkeypatch, scale, within):
    def things():
        found = mapper.things(crowd, [scale])
        kept = np.flatnonzero(found.lengths > mapper.card.calibration.present)
        return found[kept[np.lexsort((found.centres[kept] // 48).T)]]

    whole = things()
    monkeypatch.setattr(maps, "_TILE", 112)
    assert len(list(mapper.tiles(crowd, [scale]))) >= 15
    np.testing.assert_allclose(things().boxes, whole.boxes, atol=within)
    np.testing.assert_allclose(things().poses, whole.poses, atol=within / 10)
