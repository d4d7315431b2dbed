from tests.pictures import FIXTURES
from tests.surface import documented, surface

RELEASED = set((FIXTURES / "surface.txt").read_text().splitlines())


def test_nothing_that_a_release_documented_has_gone(http):
    assert {line.split()[0] for line in RELEASED} == {
        *("route", "reply", "tensor", "model", "metric", "flag", "setting", "python")
    }
    assert RELEASED - surface(http) == set()


def test_the_docs_show_all_that_is_held():
    assert RELEASED - documented(RELEASED) == set()
