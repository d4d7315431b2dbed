"""Bounds, stalls and hang-ups, on real sockets."""

import asyncio
import gzip
import json
import re
import struct
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest
import requests

from benchmarks.costly import FILES, blank_png
from benchmarks.decoding import resident_bytes
from tests.pictures import SEVEN, encoded, photographed, sheet, written
from tests.processes import Server, eventually, problem_of, read_reply

PNG = SEVEN.read_bytes()
MIB = 1 << 20


@pytest.fixture(scope="module")
def tight():
    with Server("digits", max_body_bytes=8 * MIB, queue_bytes=4 * MIB, stall_timeout=3, header_timeout=0.5) as server:
        yield server


def summary(reply):
    return reply.status_code, reply.headers.get("retry-after"), reply.json()


def by_httpx(url, body):
    return summary(httpx.post(url, content=body, timeout=120))


def by_chunks(url, body):
    return by_httpx(url, (body[start : start + 65536] for start in range(0, len(body), 65536)))


def by_async_httpx(url, body):
    async def post():
        async with httpx.AsyncClient(timeout=120) as client:
            return await client.post(url, content=body)

    return summary(asyncio.run(post()))


def by_requests(url, body):
    return summary(requests.post(url, body, timeout=120))


def by_urllib(url, body):
    try:
        reply = urllib.request.urlopen(url, body, timeout=120)
    except urllib.error.HTTPError as error:
        reply = error
    with reply:
        return reply.status, reply.headers["retry-after"], json.load(reply)


CLIENTS = [by_httpx, by_chunks, by_async_httpx, by_requests, by_urllib]


@pytest.mark.parametrize("post", CLIENTS)
def test_every_client_receives_its_413(tight, post):
    status, _, document = post(f"{tight.url}/v1/classify", bytes(20 * MIB))
    assert (status, document["code"]) == (413, "too_large")


def test_expect_100_continue_is_refused_before_the_body(tight):
    with tight.begin_upload(20 * MIB, headers="Expect: 100-continue\r\n") as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_stalled_upload_times_out_and_blocks_no_one(tight):
    with ExitStack() as stack:
        stalled = [stack.enter_context(tight.begin_upload(8 * MIB, b"some")) for _ in range(20)]
        assert httpx.post(f"{tight.url}/v1/classify", content=PNG + bytes(MIB), timeout=60).json()["label"] == "7"
        for status, document in map(read_reply, stalled):
            assert (status, document["code"]) == (408, "upload_timeout")


def test_a_stalled_upload_loses_its_room():
    with Server("digits", queue_bytes=4 * MIB, stall_timeout=600) as server:
        url = f"{server.url}/v1/classify"
        with server.begin_upload(8 * MIB, bytes(7 * MIB)) as stalled:
            eventually(lambda: httpx.post(url, content=PNG + bytes(MIB), timeout=60).status_code == 200)
            stalled.sendall(bytes(MIB))
            assert read_reply(stalled)[1]["code"] == "overloaded"


def test_a_trickling_upload_has_a_deadline():
    with Server("digits", upload_timeout=0.5, stall_timeout=600) as server, server.begin_upload(9, b"1") as slow:
        assert read_reply(slow)[0] == 408


@pytest.mark.parametrize("sent", [b"", b"POST /v1/classify HTTP/1.1\r\nHo"])
@pytest.mark.parametrize("first", [True, False], ids=["first request", "second request"])
def test_a_connection_without_a_whole_header_is_closed(tight, sent, first):
    with tight.connect() if first else tight.begin_upload(len(PNG), PNG) as connection:
        assert first or read_reply(connection)[0] == 200
        connection.sendall(sent if first else sent + b"P")
        assert connection.recv(100) == b""


@pytest.mark.parametrize("bound", [{"queue_requests": 2}, {"queue_bytes": 2 * MIB}, {"queue_pixels": 1}], ids=str)
def test_a_flood_is_refused_intact_and_the_service_recovers(bound):
    photo = encoded(photographed(written(7, sheet((1900, 1400)), 500)), "JPEG", quality=92)
    with Server("digits", **bound) as server, ThreadPoolExecutor(24) as pool:
        flood = [pool.submit(post, f"{server.url}/v1/classify", photo) for post in CLIENTS * 15]
        while not flood[-1].done():
            assert httpx.get(f"{server.url}/readyz", timeout=60).status_code == 200
        replies = [future.result() for future in flood]
        outcomes = {(status, wait, body.get("code") or body["label"]) for status, wait, body in replies}
        assert outcomes == {(200, None, "7"), (503, "1", "overloaded")}
        assert httpx.post(f"{server.url}/v1/classify", content=photo, timeout=60).json()["label"] == "7"
        assert server.metric("capsnet_queue_depth") == 0


def test_a_hang_up_in_mid_upload_frees_its_room(tight):
    before = tight.metric("capsnet_requests_total", status="499")
    for count in range(1, 4):
        tight.begin_upload(8 * MIB, bytes(3 * MIB)).close()
        eventually(lambda count=count: tight.metric("capsnet_requests_total", status="499") == before + count)
    assert httpx.post(f"{tight.url}/v1/classify", content=PNG + bytes(3 * MIB), timeout=60).status_code == 200
    assert not tight.logged(level="error")


def test_the_limit_on_pixels_is_a_setting():
    with Server("digits", max_image_pixels=700) as server:
        assert "700" in problem_of(httpx.post(f"{server.url}/v1/classify", content=PNG), 413, "too_large")


def test_what_would_not_fit_is_refused_by_name_and_a_setting_lets_it_in(tight):
    column = blank_png(1, 64_000_000)
    detail = problem_of(httpx.post(f"{tight.url}/v1/classify", content=column), 413, "too_large")
    assert "PNG of 1x64000000" in detail and "CAPSNET_MAX_DECODE_BYTES" in detail
    webp = FILES["WebP, lossless"](1500)
    with Server("digits", max_decode_bytes=20 * MIB) as server:
        assert "WEBP" in problem_of(httpx.post(f"{server.url}/v1/classify", content=webp), 413, "too_large")
    assert httpx.post(f"{tight.url}/v1/classify", content=webp, timeout=60).json()["label"] == "7"


def test_a_batch_has_a_limit_on_its_pixels(tight):
    reply = httpx.post(f"{tight.url}/v1/batch", files=[("file", blank_png(8000, 8000))] * 16)
    assert "CAPSNET_MAX_REQUEST_PIXELS" in problem_of(reply, 413, "too_large")


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on a process's data")
def test_an_avif_larger_than_it_declares_cannot_pass_the_limit_on_memory():
    honest = FILES["AVIF"](4000)
    lying = re.sub(rb"(ispe\0{4}).{8}", lambda box: box[1] + struct.pack(">II", 64, 64), honest, flags=re.DOTALL)
    with Server("digits", max_decode_bytes=12 * MIB) as server:
        [worker] = server.workers()
        before = resident_bytes("VmRSS", worker)
        assert httpx.post(f"{server.url}/v1/classify", content=lying, timeout=60).status_code in (400, 413)
        assert resident_bytes("VmRSS", worker) < before + 12 * MIB
        assert httpx.post(f"{server.url}/v1/classify", content=FILES["AVIF"](64)).json()["label"] == "7"


def test_a_compressed_body_is_charged_for_what_it_inflates_to():
    headers = {"Content-Encoding": "gzip", "Inference-Header-Content-Length": "0"}
    large, small = gzip.compress(PNG + bytes(4 * MIB)), gzip.compress(PNG)
    with Server("digits", queue_bytes=4 * MIB, stall_timeout=600) as server:

        def post(body):
            return httpx.post(f"{server.url}/v2/models/digits/infer", content=body, headers=headers, timeout=60)

        assert post(large).status_code == 200
        with server.begin_upload(MIB, b"0") as other:
            eventually(lambda: other.sendall(b"0") or post(large).status_code == 503)
            assert post(small).status_code == 200


def test_replies_that_no_one_reads_are_bounded_and_time_out():
    request = httpx.Request("POST", "http://test", files=[("file", PNG)] * 32)
    body, path = request.read(), "/v1/batch?detail=routing&iterations=5"
    headers = {"Content-Type": request.headers["content-type"]}
    with Server("digits", queue_bytes=24 * MIB, stall_timeout=5) as server:

        def post():
            return httpx.post(server.url + path, content=body, headers=headers, timeout=60)

        with server.begin_upload(len(body), body, path, f"Content-Type: {headers['Content-Type']}\r\n") as idle:
            assert idle.recv(12) == b"HTTP/1.1 200"
            assert "large replies" in problem_of(post(), 503, "overloaded")
            assert httpx.post(f"{server.url}/v1/classify", content=PNG).status_code == 200
            eventually(lambda: server.metric("capsnet_requests_total", route="/v1/batch", status="499"))
            assert len(post().json()["results"]) == 32
