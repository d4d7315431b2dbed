"""Real clients, and the limits on what comes before a body."""

import json
import socket
import sys

import httpx
import pytest

from tests.pictures import SEVEN, TINY
from tests.processes import Server, eventually, read_reply, run, tool

PNG = SEVEN.read_bytes()
UPGRADE = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABkAAQ\r\n"

# Each posts the file twice, as its library does by default, and prints the replies.
JAVA = """
import java.net.URI; import java.net.http.*; import java.nio.file.*;
class Post { public static void main(String[] a) throws Exception {
    var client = HttpClient.newHttpClient();
    var file = Path.of(a[1]);
    var chunked = HttpRequest.BodyPublishers.fromPublisher(HttpRequest.BodyPublishers.ofFile(file));
    for (var body : java.util.List.of(chunked, HttpRequest.BodyPublishers.ofFile(file))) {
        var request = HttpRequest.newBuilder(URI.create(a[0])).POST(body).build();
        System.out.println(client.send(request, HttpResponse.BodyHandlers.ofString()).body());
    }
} }
"""
NODE = """
import { readFileSync } from "node:fs";
const bytes = readFileSync(process.argv[3]), form = new FormData();
form.append("file", new Blob([bytes]), "7.png");
for (const body of [bytes, form]) console.log(await (await fetch(process.argv[2], { method: "POST", body })).text());
"""
PYTHON = """
import pathlib, sys, urllib.request, requests
content = pathlib.Path(sys.argv[2]).read_bytes()
print(urllib.request.urlopen(sys.argv[1], content).read().decode())
print(requests.post(sys.argv[1], files={"file": content}).text)
"""


@pytest.fixture(scope="module", params=[0, 2_000_000], ids=["small", "large"])
def upload(request, tmp_path_factory):
    file = tmp_path_factory.mktemp("upload") / "7.png"
    file.write_bytes(PNG + bytes(request.param))
    return file


def labels(output):
    return [json.loads(line)["label"] for line in output.splitlines()]


@pytest.mark.parametrize("name", ["Post.java", "post.mjs", "post.py"])
def test_other_languages_clients_work_unchanged(server, upload, tmp_path, name):
    program, source = {"Post.java": ("java", JAVA), "post.mjs": ("node", NODE)}.get(name, (sys.executable, PYTHON))
    (tmp_path / name).write_text(source)
    assert labels(run(tool(program), tmp_path / name, f"{server.url}/v1/classify", upload)) == ["7", "7"]


@pytest.mark.parametrize("form", [("--form", "file=@{}"), ("--data-binary", "@{}")], ids=["form", "raw"])
def test_curl_may_offer_http2(server, upload, form):
    url = f"{server.url}/v1/classify"
    output = run(tool("curl"), "--silent", "--http2", "--write-out", "\n", form[0], form[1].format(upload), url, url)
    assert labels(output) == ["7", "7"]


@pytest.mark.parametrize("closes", ["", "Connection: close\r\n"])
@pytest.mark.parametrize("split", [0, 50, len(PNG)])
def test_an_offer_to_upgrade_is_declined_wherever_the_packets_end(server, split, closes):
    with server.begin_upload(len(PNG), PNG[:split], headers=UPGRADE + closes) as connection:
        assert httpx.get(f"{server.url}/healthz").status_code == 200
        connection.sendall(PNG[split:])
        assert read_reply(connection)[1]["label"] == "7"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (f"Cookie: {'a' * 32_000}\r\n", 200),
        (f"Cookie: {'a' * 33_000}\r\n", 431),
        (f"Cookie: {'a' * 8_000_000}\r\n", 431),
        ("A: b\r\n" * 98, 200),
        ("A: b\r\n" * 99, 431),
    ],
    ids=lambda value: str(len(value) if isinstance(value, str) else value),
)
def test_headers_have_a_limit(server, headers, status):
    with server.begin_upload(len(PNG), PNG, headers=headers) as connection:
        got, document = read_reply(connection)
    assert (got, document.get("code")) == (status, "headers_too_large" if status == 431 else None)


@pytest.mark.parametrize(
    "sent", [b"nonsense\r\n\r\n", b"CONNECT test:1 HTTP/1.1\r\n\r\n", b"GET /healthz HTTP/1.1\r\n\r\n" * 200]
)
def test_what_is_no_request_of_ours_is_a_400(server, sent):
    with server.connect() as connection:
        connection.sendall(sent)
        assert connection.recv(12) == b"HTTP/1.1 400"


@pytest.mark.skipif(not socket.has_dualstack_ipv6(), reason="needs IPv6")
def test_listening_on_every_ipv6_address_takes_ipv4_too():
    with Server(TINY, "--host", "::") as server:
        assert httpx.get(f"http://127.0.0.1:{server.port}/healthz").status_code == 200


def test_a_client_that_does_not_read_is_dropped_and_counted():
    request = httpx.Request("POST", "http://test", files=[("file", SEVEN.read_bytes())] * 16)
    body, headers = request.read(), f"Content-Type: {request.headers['content-type']}\r\n"
    with (
        Server("digits", stall_timeout=1, upload_timeout=600, shutdown_timeout=600) as server,
        server.begin_upload(len(body), body, "/v1/batch?detail=routing&iterations=10", headers),
    ):
        assert eventually(lambda: server.logged(route="/v1/batch"))[0]["status"] == 499
        server.process.terminate()
        assert server.process.wait(60) == 0  # so the connection has gone too
