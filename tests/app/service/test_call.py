"""Batching and cancellation, with a gate before the real engines so that no test depends on timing."""

import asyncio
import threading
from contextlib import asynccontextmanager

import httpx
import numpy as np
import pytest
from PIL import Image

from benchmarks.costly import blank_png
from capsnet.app.api.application import create_app
from capsnet.app.settings import Settings
from capsnet.model.engines.onnx import OnnxEngine
from capsnet.model.images import preprocess
from capsnet.model.kinds.classifier.task import Classify
from capsnet.model.kinds.reader.task import Read
from tests.pictures import DIGIT_FILES, TINY, encoded, sheet, written
from tests.processes import problem_of

pytestmark = pytest.mark.anyio

DIGITS = [file.read_bytes() for file in DIGIT_FILES[::3]]


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(params=["onnx/cpu", "torch/cpu", pytest.param("torch/cuda", marks=pytest.mark.cuda)])
def app(request):
    engine, device = request.param.split("/")
    return create_app(Settings(checkpoints=["digits"], engine=engine, device=device))


class Gate:
    """Wraps a function, holding its calls until it is opened."""

    def __init__(self, function):
        self.function, self.calls, self.open = function, [], threading.Event()

    def __call__(self, *arguments):
        self.calls.append(arguments)
        self.open.wait(60)
        return self.function(*arguments)


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.005)


@asynccontextmanager
async def serving(app):
    async with (
        app.router.lifespan_context(app),
        httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://test") as client,
    ):
        yield client


async def post_until_hung_up(app, body, hang_up):
    """httpx's transport cannot disconnect, so this speaks ASGI itself. Returns the status."""
    messages, sent = [{"type": "http.request", "body": body}], []

    async def receive():
        return messages.pop() if messages else await hang_up.wait() and {"type": "http.disconnect"}

    async def send(message):
        sent.append(message)

    await app(
        {"type": "http", "method": "POST", "path": "/v1/classify", "query_string": b"", "headers": []}, receive, send
    )
    return sent[0]["status"]


def depth(app):
    return app.state.service.metrics.queue_depth.collect()[0].samples[0].value


def gate_engine(app):
    engine = app.state.service.models["digits"].engine
    engine.run = Gate(engine.run)
    return engine.run


async def test_waiting_requests_share_a_batch_and_keep_their_own_answers(app):
    gate = gate_engine(app)
    async with serving(app) as client:
        tasks = [asyncio.create_task(client.post("/v1/classify", content=DIGITS[0]))]
        await until(lambda: gate.calls)
        tasks += [asyncio.create_task(client.post("/v1/classify", content=body)) for body in (*DIGITS[1:4], b"text")]
        await until(lambda: depth(app) == 5)
        assert (await client.get("/healthz")).status_code == 200  # the busy engine does not hold the event loop
        gate.open.set()
        replies = await asyncio.gather(*tasks)
    assert [reply.json().get("label") for reply in replies] == [*"0123", None]
    assert [len(batch) for _, batch in gate.calls] == [1, 3]


async def test_a_hang_up_costs_no_work_and_spares_its_batch_mates(app):
    gate, hang_up = gate_engine(app), asyncio.Event()
    async with serving(app) as client:
        leavers = [asyncio.create_task(post_until_hung_up(app, DIGITS[0], hang_up))]
        await until(lambda: gate.calls)
        leavers += [asyncio.create_task(post_until_hung_up(app, body, hang_up)) for body in DIGITS[1:3]]
        stayers = [asyncio.create_task(client.post("/v1/classify", content=body)) for body in DIGITS[4:6]]
        await until(lambda: depth(app) == 5)
        hang_up.set()
        assert await asyncio.gather(*leavers) == [499] * 3
        gate.open.set()
        assert [reply.json()["label"] for reply in await asyncio.gather(*stayers)] == ["4", "5"]
        await until(lambda: depth(app) == 0)
    assert [len(batch) for _, batch in gate.calls] == [1, 2]


async def test_an_engine_failure_is_a_500_and_the_next_request_works(app, caplog):
    gate = gate_engine(app)
    gate.open.set()
    working, gate.function = gate.function, lambda *_: 1 / 0
    async with serving(app) as client:
        assert "log" in problem_of(await client.post("/v1/classify", content=DIGITS[3]), 500, "internal_error")
        gate.function = working
        assert (await client.post("/v1/classify", content=DIGITS[3])).json()["label"] == "3"
    assert "ZeroDivisionError" in caplog.text


def gate_decoding(monkeypatch):
    """Holds every image larger than a digit."""
    decode = preprocess.decode
    gate = Gate(decode)
    monkeypatch.setattr(
        preprocess, "decode", lambda image, *rest: (gate if image.size[0] > 28 else decode)(image, *rest)
    )
    return gate


def batch_of(client, files, query=""):
    return asyncio.create_task(client.post(f"/v1/batch{query}", files=[("file", file) for file in files]))


PHOTO = encoded(written(2, sheet((900, 900)), 300))
CHECKERBOARD = encoded(Image.fromarray(np.indices((300, 300)).sum(axis=0) % 2 == 0))


@pytest.mark.parametrize("large", [PHOTO, CHECKERBOARD], ids=["photo", "checkerboard"])
async def test_a_small_image_overtakes_a_large_one(monkeypatch, large):
    app, gate = create_app(Settings(checkpoints=["digits"])), gate_decoding(monkeypatch)
    async with serving(app) as client:
        photo = asyncio.create_task(client.post("/v1/classify", content=large))
        await until(lambda: gate.calls)
        assert (await client.post("/v1/classify", content=DIGITS[5])).json()["label"] == "5" and not photo.done()
        gate.open.set()
        assert (await photo).status_code == 200


async def test_a_photo_gets_in_beside_a_long_batch_and_need_not_wait_for_its_end(monkeypatch):
    monkeypatch.setattr("capsnet.app.service.job._TURN", 0)
    app, gate = create_app(Settings(checkpoints=["digits"], queue_pixels=25_000_000)), gate_decoding(monkeypatch)
    pages = [blank_png(2000, 2000)] * 8
    async with serving(app) as client:
        batch = batch_of(client, pages)
        await until(lambda: gate.calls)
        assert problem_of(await batch_of(client, pages), 503, "overloaded")
        photo = asyncio.create_task(client.post("/v1/classify", content=PHOTO))
        await until(lambda: depth(app) == 2)
        assert (await client.post("/v1/classify", content=DIGITS[5])).status_code == 200  # so the photo is admitted
        gate.open.set()
        assert (await photo).json()["label"] == "2"
        assert [result["status"] for result in (await batch).json()["results"]] == ["blank"] * 8
    assert [image.size[0] for image, *_ in gate.calls].index(900) == 1


async def test_a_heavy_model_delays_and_crowds_out_no_other(monkeypatch):
    monkeypatch.setattr("capsnet.app.service.job._TURN", 600)
    monkeypatch.setattr(Classify, "heavy", property(lambda task: task.model.name == "digits", lambda *_: None))
    app = create_app(Settings(checkpoints=[str(TINY), "digits"], queue_requests=6))
    gate = gate_engine(app)
    async with serving(app) as client:
        batches = [batch_of(client, DIGITS, "?model=digits") for _ in range(2)]
        await until(lambda: gate.calls and depth(app) == 2)
        assert problem_of(await client.post("/v1/classify?model=digits", content=DIGITS[0]), 503, "overloaded")
        for body in (DIGITS[0], PHOTO):
            assert (await client.post("/v1/classify", content=body)).status_code == 200
        gate.open.set()
        for reply in await asyncio.gather(*batches):
            assert [result["label"] for result in reply.json()["results"]] == list("0123456789")
    assert max(len(batch) for _, batch in gate.calls) == OnnxEngine.batch_size < len(DIGITS)


@pytest.mark.parametrize("files", [1, 14], ids=["small", "large"])
async def test_a_thread_shows_progress_step_by_step_and_none_while_it_hangs(files, monkeypatch):
    monkeypatch.setattr("capsnet.app.service.job._TURN", 0)
    app = create_app(Settings(checkpoints=["digits"]))
    service, turns = app.state.service, threading.Semaphore(0)
    gate = gate_engine(app)
    run, gate.function = gate.function, lambda *arguments: turns.acquire(timeout=60) and run(*arguments)
    gate.open.set()
    async with serving(app) as client:
        batch = batch_of(client, [DIGITS[0]] * files)
        for calls in range(1, files + 1):
            await until(lambda calls=calls: len(gate.calls) == calls)
            assert service.has_progressed() or calls == 1
            assert not service.has_progressed()
            turns.release()
        assert (await batch).status_code == 200
        await until(service.has_progressed)


async def test_slow_small_requests_show_progress_one_by_one_within_their_round(monkeypatch):
    app = create_app(Settings(checkpoints=["numbers"]))
    service, turns, infer = app.state.service, threading.Semaphore(0), Read.infer
    gate = Gate(lambda *arguments: turns.acquire(timeout=60) and infer(*arguments))
    monkeypatch.setattr(Read, "infer", lambda *arguments: gate(*arguments))
    async with serving(app) as client:
        reads = [asyncio.create_task(client.post("/v1/read", content=DIGITS[0]))]
        await until(lambda: gate.calls)
        reads += [asyncio.create_task(client.post("/v1/read", content=body)) for body in DIGITS[1:4]]
        await until(lambda: depth(app) == 4)
        gate.open.set()
        for calls in range(1, 5):
            await until(lambda calls=calls: len(gate.calls) == calls)
            assert service.has_progressed() and not service.has_progressed()
            turns.release()
        assert [reply.status_code for reply in await asyncio.gather(*reads)] == [200] * 4


async def test_a_large_reply_is_not_thrown_away_for_the_sake_of_an_upload(monkeypatch):
    app, gate = create_app(Settings(checkpoints=["digits"], queue_bytes=400_000)), gate_decoding(monkeypatch)
    async with serving(app) as client:
        photo = asyncio.create_task(client.post("/v1/classify", content=PHOTO.ljust(200_000, b"\0")))
        await until(lambda: gate.calls)
        reply = await client.post("/v1/routing", content=DIGITS[3])
        gate.open.set()
        assert reply.json()["label"] == "3" and len(reply.content) > 300_000 and (await photo).status_code == 200


async def test_each_answered_request_gives_back_its_room_for_a_heavy_model(monkeypatch):
    monkeypatch.setattr(Classify, "heavy", property(lambda _: True, lambda *_: None))
    async with serving(create_app(Settings(checkpoints=[str(TINY)], queue_requests=3))) as client:
        assert [(await client.post("/v1/classify", content=body)).status_code for body in DIGITS[:3]] == [200] * 3


async def test_an_avif_holds_up_no_small_image_however_small_it_claims_to_be(monkeypatch):
    app, gate = create_app(Settings(checkpoints=[str(TINY)])), gate_decoding(monkeypatch)
    async with serving(app) as client:
        avif = asyncio.create_task(client.post("/v1/classify", content=encoded(sheet((32, 32)), "AVIF")))
        await until(lambda: gate.calls)
        assert (await client.post("/v1/classify", content=DIGITS[5])).status_code == 200 and not avif.done()
        gate.open.set()
        assert (await avif).status_code == 200


async def test_a_hang_up_ends_a_long_batch_and_frees_its_room(monkeypatch):
    app, gate = create_app(Settings(checkpoints=["digits"], queue_pixels=1)), gate_decoding(monkeypatch)
    async with serving(app) as client:
        batch = batch_of(client, [PHOTO] * 3)
        await until(lambda: gate.calls)
        batch.cancel()
        await asyncio.wait([batch])
        gate.open.set()
        assert depth(app) == 0 and (await client.post("/v1/classify", content=PHOTO)).status_code == 200
    assert len(gate.calls) == 2
