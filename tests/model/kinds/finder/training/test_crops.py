import numpy as np
import pytest

from capsnet.model.kinds.finder.card import ANGLE, CELL, LENGTH, LOG_WEIGHT, PLACE, PLACE_WEIGHT, FinderArchitecture
from capsnet.model.kinds.finder.labels import read_labels
from capsnet.model.kinds.finder.training.crops import targets
from capsnet.model.kinds.finder.training.scenes import Shapes, Shelf, load_scene
from tests.arrows import Arrow, write_labels


@pytest.mark.parametrize(
    ("turn", "flip", "angle"), [(0, 1, 30), (90, 1, 120), (200, 1, 230), (0, -1, 330), (70, -1, 40)]
)
def test_targets_turn_and_mirror_with_the_pixels(tmp_path, turn, flip, angle):
    [picture] = read_labels(write_labels(tmp_path, [("a.png", (300, 300), [Arrow("red", 150, 140, 30, 64)])])).pictures
    scene, a = load_scene(picture, Shapes.of(picture, None), [0.6], 3, Shelf()), FinderArchitecture(1)
    sin, cos = np.sin(np.radians(turn)), np.cos(np.radians(turn))
    linear, centre = 0.6 * np.array([[cos, -sin], [sin, cos]]) * (flip, 1), np.array([41, 53])
    origin = (150, 140) - np.linalg.solve(linear, centre)
    taught = targets(scene, linear, origin, 96, a)
    cells = np.flatnonzero(taught["closeness"][:, 0] == 1)
    assert len(cells) and (taught["owners"][cells] == 0).all()
    for cell, pose in zip(cells, taught["wanted"][cells], strict=True):
        middle = CELL * (np.array(divmod(cell, 96 // CELL))[::-1] + 0.5)
        np.testing.assert_allclose(middle + a.size * pose[PLACE] / PLACE_WEIGHT, centre, atol=0.1)
        assert ANGLE.read(pose)[0] == pytest.approx(angle, abs=0.5)
        assert a.size * np.exp(pose[LENGTH] / LOG_WEIGHT) == pytest.approx(0.6 * 64, abs=0.2)
    # The head holds most of the ink.
    rows, columns = np.nonzero(scene.pyramid.view(linear, origin, 96, 96)[1] < 100)
    x, y = np.array([columns.mean(), rows.mean()]) + 0.5 - centre
    assert ANGLE.distance(np.degrees(np.arctan2(x, -y)), angle) < 20
