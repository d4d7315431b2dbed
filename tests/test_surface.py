import pytest

from tests.pictures import FIXTURES
from tests.surface import surface


@pytest.mark.parametrize("release", [1, 2, 3])
def test_nothing_of_a_release_has_gone(http, release):
    released = set((FIXTURES / f"surface-{release}.txt").read_text().splitlines())
    assert {line.split()[0] for line in released} == {
        *("route", "reply", "tensor", "model", "metric", "flag", "setting", "python")
    }
    # Release 2's list gives `**options` a place, which no caller can rely on.
    assert {line for line in released - surface(http) if "(options at " not in line} == set()
