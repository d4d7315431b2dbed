import asyncio

import pytest

from capsnet.app.api.application import create_app
from capsnet.app.service.compression import compress
from capsnet.app.settings import Settings
from tests.app.service.test_call import Gate, serving, until
from tests.pictures import SEVEN

PNG = SEVEN.read_bytes()
PLAIN = {"Accept-Encoding": "identity"}


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.mark.parametrize("files", [1, 3], ids=["sent whole", "sent in pieces"])
def test_large_json_is_compressed_on_request(http, files):
    plain, packed = (
        http.post("/v1/batch?detail=routing", files=[("file", PNG)] * files, headers={"Accept-Encoding": accepted})
        for accepted in ("identity", "deflate, GZIP;q=0.5")
    )
    assert "content-encoding" not in plain.headers and packed.headers["content-encoding"] == "gzip"
    assert plain.headers["vary"] == packed.headers["vary"] == "Accept-Encoding"
    assert packed.content == plain.content and packed.num_bytes_downloaded < plain.num_bytes_downloaded / 2


@pytest.mark.parametrize(
    ("route", "headers"),
    [("capsules", {}), ("routing", {"Accept-Encoding": "gzip;q=0"}), ("routing", {"Accept": "application/x-npz"})],
    ids=["small", "declined", "not JSON"],
)
def test_other_replies_are_not(http, route, headers):
    reply = http.post(f"/v1/{route}", content=PNG, headers={"Accept-Encoding": "gzip"} | headers)
    assert reply.status_code == 200 and "content-encoding" not in reply.headers


@pytest.mark.anyio
async def test_no_other_request_waits_for_compression(monkeypatch):
    monkeypatch.setattr("capsnet.app.service.call.compress", gate := Gate(compress))
    async with serving(create_app(Settings(checkpoints=["digits"]))) as client:
        held = asyncio.ensure_future(client.post("/v1/routing", content=PNG))
        await until(lambda: gate.calls)
        for body in (PNG, PNG + bytes(300_000)):  # for the threads of small and of large work
            assert (await client.post("/v1/routing", content=body, headers=PLAIN)).json()["label"] == "7"
        assert not held.done()
        gate.open.set()
        assert (await held).json()["label"] == "7"
