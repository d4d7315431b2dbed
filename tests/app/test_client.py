import asyncio
import socket
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from capsnet.app.api.v1.queries import IMAGE_ROUTES
from capsnet.app.client import AsyncClient, Client
from capsnet.model import CapsnetError, Predictor
from capsnet.model.results import fields
from tests.pictures import DIGIT_FILES, SEVEN, digit
from tests.processes import Server, run


@contextmanager
def scripted(replies):
    """A server that gives these (status, headers, body) replies in turn."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            status, headers, body = replies.pop(0)
            self.send_response_only(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as mock:
        threading.Thread(target=mock.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{mock.server_port}"
        finally:
            mock.shutdown()


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr("capsnet.app.client.time.sleep", (waits := []).append)
    return waits


@pytest.mark.parametrize("method", ["classify", "capsules", "routing", "explain"])
def test_the_client_returns_what_the_predictor_does(server, predictor, method):
    expected = getattr(predictor, method)(SEVEN)
    with Client(server.url) as client:
        for image in (SEVEN, str(SEVEN), SEVEN.read_bytes(), digit(7), np.asarray(digit(7))):
            result = getattr(client, method)(image)
            assert type(result) is type(expected)
            np.testing.assert_equal(vars(result), vars(expected))


def awaited(url, method, *arguments, **options):
    async def call():
        async with AsyncClient(url) as client:
            return await getattr(client, method)(*arguments, **options)

    return asyncio.run(call())


@pytest.mark.parametrize("route", IMAGE_ROUTES)
def test_every_route_has_a_method_for_one_image_and_one_for_many(server, predictor, route):
    other, options = {"read": "numbers", "find": "digit-finder"}.get(route), {"box": (1, 2, 27, 28)}
    local = Predictor(other) if other else predictor
    expected = getattr(local, route)(SEVEN, **options)
    results = [awaited(server.url, route, SEVEN, **options)]
    with Client(server.url) as client:
        batches = [getattr(one, f"{route}_many")([b"text", SEVEN], **options) for one in (local, client)]
    for failure, result in [*batches, awaited(server.url, f"{route}_many", [b"text", SEVEN], **options)]:
        assert failure.code == "unsupported_format"
        results.append(result)
    for result in results:
        assert type(result) is IMAGE_ROUTES[route].result
        np.testing.assert_equal(fields(result), fields(expected))


def test_the_async_client_has_all_of_the_clients_methods(server, predictor):
    assert {name for name in dir(Client) if not name.startswith("_")} <= set(dir(AsyncClient))
    pose = predictor.capsules(SEVEN).poses[7]
    assert np.array_equal(awaited(server.url, "reconstruct", "7", pose), predictor.reconstruct("7", pose))
    with pytest.raises(CapsnetError, match="use classify for one"):
        awaited(server.url, "classify_many", SEVEN)


def test_the_async_client_leaves_the_event_loop_free_while_it_waits_to_retry(http, monkeypatch, waits):
    async def sleep(seconds):
        pauses.append(seconds)

    pauses, answer = [], http.post("/v1/classify", content=SEVEN.read_bytes()).content
    monkeypatch.setattr("capsnet.app.client.asyncio.sleep", sleep)
    with scripted([(503, {"Retry-After": "4"}, b""), (200, {}, answer), (404, {}, b"")]) as url:
        assert awaited(url, "classify", SEVEN).label == "7"
        with pytest.raises(CapsnetError, match="404"):
            awaited(url, "classify", SEVEN)
    assert waits == [] and 4 <= max(pauses) <= 6


def test_the_clients_load_neither_opencv_nor_an_engine(server):
    program = """
import sys, numpy
from capsnet.app.client import Client
from capsnet.model import CapsnetError, Explanation
assert isinstance(Client(sys.argv[1]).explain(numpy.eye(28, dtype="uint16") * 999, box="0,0,20,20"), Explanation)
print(*sys.modules)
"""
    assert not {"cv2", "onnxruntime", "torch", "fastapi"} & set(run(sys.executable, "-c", program, server.url).split())


def test_classify_many_splits_to_fit_the_services_limits(tmp_path):
    files = [*DIGIT_FILES * 10, tmp_path / "absent.png", bytes(50_000), b"text", SEVEN]
    with (
        Server("digits", max_batch_files=100, max_body_bytes=40_000, api_key="k") as server,
        Client(server.url, api_key="k") as client,
    ):
        results = client.classify_many(iter(files))
    assert [result.label for result in results[:300]] == [file.parent.name for file in files[:300]]
    assert [result.code for result in results[300:303]] == ["no_image", "too_large", "unsupported_format"]
    assert results[303].label == "7"


def test_a_mistake_raises_at_once_with_the_services_code(server, waits):
    with Client(server.url, model="cats") as client, pytest.raises(CapsnetError, match="digits") as caught:
        client.classify(SEVEN)
    assert (caught.value.code, waits) == ("unknown_model", [])


def test_retries_wait_as_asked(http, waits):
    answer = http.post("/v1/classify", content=SEVEN.read_bytes()).content
    replies = [(503, {"Retry-After": "4"}, b""), (502, {}, b"<html>"), (200, {}, answer)]
    with scripted(replies) as url, Client(url) as client:
        assert client.classify(SEVEN).label == "7"
    assert len(waits) == 2 and 4 <= waits[0] <= 6 and waits[1] < 1


@pytest.mark.parametrize("wait", ["3600", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_wait_beyond_the_timeout_is_not_made(wait, waits):
    with (
        scripted([(503, {"Retry-After": wait}, b"")]) as url,
        Client(url) as client,
        pytest.raises(CapsnetError, match="503"),
    ):
        client.classify(SEVEN)
    assert waits == []


def test_a_silent_server_times_out(waits):
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        Client(f"127.0.0.1:{silent.getsockname()[1]}", timeout=0.1, retries=2) as client,
        pytest.raises(CapsnetError, match="Timeout"),
    ):
        client.classify(SEVEN)
    assert len(waits) == 2


def test_a_reply_from_another_kind_of_server_is_named():
    with scripted([(200, {}, b"<html>")]) as url, Client(url) as client, pytest.raises(CapsnetError, match="not JSON"):
        client.classify(SEVEN)
