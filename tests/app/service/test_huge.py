"""A huge picture beside other requests. The engine waits at a gate, so that no test depends on timing."""

import asyncio

import pytest

from capsnet.app.api.application import create_app
from capsnet.app.settings import Settings
from tests.app.service.test_call import DIGITS, Gate, anyio_backend, depth, serving, until  # noqa: F401
from tests.arrows import FINDER, picture, scattered
from tests.pictures import TINY, encoded
from tests.processes import problem_of

pytestmark = pytest.mark.anyio

ORDINARY, HUGE = encoded(picture()), encoded(picture(scattered((700, 700)), (700, 700)))


@pytest.fixture
def app(monkeypatch):
    monkeypatch.setattr("capsnet.app.service.job._TURN", 0)
    monkeypatch.setattr("capsnet.app.service.job._HUGE_WORK", 500_000)
    monkeypatch.setattr("capsnet.model.kinds.finder.maps._TILE", 144)
    return create_app(Settings(checkpoints=[str(TINY), f"arrows={FINDER}"], queue_requests=9))


@pytest.fixture
def gate(app):
    engine = app.state.service.models["arrows"].engine
    engine.run = gate = Gate(engine.run)
    return gate


def find(client, file):
    return asyncio.create_task(client.post("/v1/find", content=file))


def views(gate):
    """Whether each was of the huge picture."""
    return [batch.shape[2] > 200 for graph, batch in gate.calls if graph == "map"]


async def test_huge_and_ordinary_pictures_take_turns_and_neither_crowds_the_other_out(app, gate):
    async with serving(app) as client:
        ordinary = [find(client, ORDINARY) for _ in range(3)]
        await until(lambda: gate.calls and len(app.state.service.lanes().heavy_backlog._charges) == 3)
        assert problem_of(await find(client, ORDINARY), 503, "overloaded")
        huge = find(client, HUGE)
        await until(app.state.service.lanes().huge_slot.locked)
        assert (await client.post("/v1/classify", content=DIGITS[0])).status_code == 200
        gate.open.set()
        assert [reply.json()["count"] for reply in await asyncio.gather(*ordinary)] == [3] * 3
        assert (await huge).json()["count"] == len(scattered((700, 700)))

        gate.calls.clear()
        gate.open.clear()
        huge = find(client, HUGE)
        await until(lambda: gate.calls)
        late = find(client, ORDINARY)
        await until(lambda: not app.state.service.lanes().heavy._waiting.empty())
        gate.open.set()
        await asyncio.gather(huge, late)
    assert views(gate).index(False) == 1 and views(gate).count(True) > 20


async def test_only_one_huge_picture_is_in_memory(app, gate):
    async with serving(app) as client:
        requests, slot = [find(client, HUGE) for _ in range(2)], app.state.service.lanes().huge_slot
        await until(lambda: gate.calls and slot._waiters)
        requests.pop().cancel()
        await until(lambda: depth(app) == 1)
        gate.open.set()
        await asyncio.wait(requests)
        assert (await find(client, HUGE)).status_code == 200 and slot._value == 1


async def test_one_reply_holds_only_so_much(app, monkeypatch):
    monkeypatch.setattr("capsnet.app.service.job._MOST_RESULT_BYTES", 2000)
    monkeypatch.setattr("capsnet.model.kinds.finder.maps.MOST_CAPSULES", 200)
    async with serving(app) as client:
        assert (await find(client, ORDINARY)).status_code == 200
        assert "too many things" in problem_of(await find(client, HUGE), 413, "too_large")
        reply = await client.post("/v1/batch?detail=find", files=[("file", ORDINARY)] * 2)
        assert "send fewer" in problem_of(reply, 413, "too_large")
