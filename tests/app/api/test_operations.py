"""Keys, CORS, prefixes, metrics, logs and settings."""

import re

import httpx
import numpy as np
import pytest
from starlette.testclient import TestClient

from capsnet.app.api.application import create_app
from capsnet.app.settings import Settings
from tests.pictures import SEVEN, TINY, encoded, sheet
from tests.processes import Server, capsnet, eventually, problem_of

PNG = SEVEN.read_bytes()
KEY = {"Authorization": "Bearer open-sesame"}
ORIGIN = "https://app.example"


@pytest.fixture(scope="module")
def guarded():
    settings = {"api_key": "open-sesame\n", "cors_origins": f"{ORIGIN}, https://b.example", "root_path": "/caps/"}
    kubernetes = {"port": "tcp://127.0.0.1:8000", "service_host": "127.0.0.1", "port_8000_tcp_proto": "tcp"}
    with Server(checkpoints=f"small={TINY},digits", **settings, **kubernetes) as server:
        yield server


def test_models_take_their_given_names_and_the_first_is_the_default(guarded):
    assert httpx.post(f"{guarded.url}/v1/classify", content=PNG, headers=KEY).json()["model"] == "small"


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer open-sesam", "Basic open-sesame", "open-sesame", "Bearer é"])
def test_a_wrong_key_is_refused(guarded, header):
    reply = httpx.post(f"{guarded.url}/v1/classify", content=PNG, headers={"Authorization": header.encode()})
    assert "Bearer" in problem_of(reply, 401, "unauthorized") and reply.headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize("prefix", ["", "/caps"])
def test_only_probes_and_pages_are_open(guarded, prefix):
    def status(path, **options):
        return httpx.get(guarded.url + prefix + path, **options).status_code

    for path in ("/", "/docs", "/openapi.json", "/explorer/main.js", "/healthz", "/readyz", "/v2/health/ready"):
        assert status(path) == 200
    for path in ("/v1/models", "/metrics", "/v2", "/v2/models/digits"):
        assert (status(path), status(path, headers=KEY)) == (401, 200)


@pytest.mark.parametrize("prefix", ["", "/caps"])
def test_an_image_route_answers_with_or_without_the_prefix(guarded, prefix):
    url = f"{guarded.url}{prefix}/v1/classify"
    assert httpx.post(url, content=PNG, headers=KEY).status_code == 200
    assert problem_of(httpx.post(url, headers=KEY), 400, "no_image")
    assert problem_of(httpx.put(url, content=PNG, headers=KEY), 405, "method_not_allowed")


@pytest.mark.parametrize("path", ["/caps", "/caps/", "/"])  # the last is either, as a proxy that strips it sends it
def test_the_explorers_links_hold_without_the_prefixs_closing_slash(guarded, path):
    assert '<base href="/caps/">' in httpx.get(guarded.url + path).raise_for_status().text


def test_a_model_of_the_wrong_kind_is_told_only_of_served_ones(guarded):
    detail = problem_of(httpx.post(f"{guarded.url}/v1/read", content=PNG, headers=KEY), 422, "bad_parameter")
    assert detail.endswith("or serve one that reads whole numbers")


def test_the_docs_page_needs_no_cdn_and_offers_a_file_picker(guarded):
    links = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", httpx.get(f"{guarded.url}/docs").text)
    assert len(links) >= 3
    for link in links:
        assert link.startswith("/caps/") and httpx.get(guarded.url + link).status_code == 200
    schema = httpx.get(f"{guarded.url}/openapi.json").json()
    first, *_ = schema["paths"]["/v1/classify"]["post"]["requestBody"]["content"].values()
    body = schema["components"]["schemas"][first["schema"]["$ref"].rpartition("/")[2]]
    assert body["properties"]["file"]["format"] == "binary"


def test_cors_is_off_unless_configured(server, guarded):
    def allowed(url, origin):
        asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
        reply = httpx.options(f"{url}/v1/classify", headers={"Origin": origin, **asking})
        return reply.headers.get("access-control-allow-origin")

    assert allowed(guarded.url, ORIGIN) == ORIGIN
    assert allowed(guarded.url, "https://other.example") is allowed(server.url, ORIGIN) is None
    refused = httpx.post(f"{guarded.url}/v1/classify", headers={"Origin": ORIGIN})
    assert (refused.status_code, refused.headers["access-control-allow-origin"]) == (401, ORIGIN)


def test_a_request_id_is_passed_through_or_made(http):
    assert http.get("/healthz", headers={"X-Request-ID": "abc-1"}).headers["x-request-id"] == "abc-1"
    made = [http.get("/nowhere", headers={"X-Request-ID": given}).headers["x-request-id"] for given in ("", "a" * 999)]
    assert len(set(made)) == 2 and all(re.fullmatch("[0-9a-f]{24}", one) for one in made)


def test_logs_are_json_and_hold_no_keys_or_images(guarded):
    request_id = '"},{"level":"forged'
    headers = {**KEY, "X-Request-ID": request_id}
    httpx.post(f"{guarded.url}/v1/classify?model=digits", files={"file": ("private.png", PNG)}, headers=headers)
    [entry] = eventually(lambda: guarded.logged(request_id=request_id))
    assert (entry["level"], entry["route"], entry["model"], entry["status"]) == ("info", "/v1/classify", "digits", 200)
    assert not re.search("sesam|private|PNG|iVBOR", guarded.log_text())


def test_metrics_count_every_worker(server):
    labels = {"route": "/v1/capsules", "model": "digits-attention", "status": "200"}
    before = server.metric("capsnet_requests_total", **labels)
    for _ in range(40):
        url = f"{server.url}/v1/capsules?model=digits-attention"
        httpx.post(url, content=PNG, headers={"X-Request-ID": "counted"})
    eventually(lambda: len(server.logged(request_id="counted")) == 40)
    assert len({entry["pid"] for entry in server.logged(request_id="counted")}) == 2
    assert [server.metric("capsnet_requests_total", **labels) for _ in range(4)] == [before + 40] * 4
    for stage in ("upload", "queue", "preprocess", "infer", "encode"):
        assert server.metric("capsnet_stage_seconds_count", stage=stage) >= 40


def test_each_answer_is_counted_by_its_status(server, http):
    def counts(model):
        statuses = "ok", "uncertain", "blank"
        return np.array([server.metric("capsnet_answers_total", model=model, status=status) for status in statuses])

    digits, numbers, blank = counts("digits"), counts("numbers"), encoded(sheet())
    http.post("/v1/batch", files=[("file", file) for file in (PNG, PNG, blank, b"text")])
    http.post("/v2/models/digits/infer", content=PNG, headers={"Inference-Header-Content-Length": "0"})
    http.post("/v1/explore", content=PNG).raise_for_status()
    http.post("/v1/read", content=blank)
    http.post("/v1/read?digits=5", content=PNG)
    assert (counts("digits") - digits).tolist() == [3, 0, 1] and (counts("numbers") - numbers).tolist() == [0, 1, 1]
    assert 'capsnet_answers_total{model="digits-fast",status="blank"}' in http.get("/metrics").text


TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


@pytest.mark.parametrize(
    ("header", "trace_id"),
    [
        (f"00-{TRACE}-{PARENT}-01", TRACE),
        (f"01-{TRACE}-{PARENT}-00-more", TRACE),
        (f"00-{TRACE}-{PARENT}-01-more", None),
        (f"ff-{TRACE}-{PARENT}-01", None),
        (f"00-{'0' * 32}-{PARENT}-01", None),
        (f"00-{TRACE}-{'0' * 16}-01", None),
        (f"00-{TRACE.upper()}-{PARENT}-01", None),
        ("", None),
    ],
)
def test_the_log_has_the_trace_id_of_a_valid_traceparent(server, http, header, trace_id):
    request_id = http.get("/healthz", headers={"traceparent": header}).headers["x-request-id"]
    [entry] = eventually(lambda: server.logged(request_id=request_id))
    assert entry.get("trace_id") == trace_id


def test_clients_cannot_invent_metric_labels(http):
    http.post("/v1/classify?model=invented")
    http.get("/invented")
    http.get("/v1/models/invented")
    assert "invented" not in http.get("/metrics").text


@pytest.mark.parametrize(
    ("arguments", "environment", "words"),
    [
        (["nowhere"], {}, "no checkpoint at 'nowhere'"),
        ([TINY.parent], {}, "card.json"),
        (["digits", f"digits={TINY}"], {}, "two models are named 'digits'"),
        ([], {"CAPSNET_WORKERS": "many"}, "CAPSNET_WORKERS"),
        ([], {"CAPSNET_UPLOAD_TIMEOUT": "inf"}, "CAPSNET_UPLOAD_TIMEOUT"),
        ([], {"CAPSNET_HEADER_TIMEOUT": "nan"}, "CAPSNET_HEADER_TIMEOUT"),
        ([], {"CAPSNET_RECEIVE_BUFFER_BYTES": "10000000000"}, "CAPSNET_RECEIVE_BUFFER_BYTES"),
        (["--engine", "onnx", "--device", "cuda"], {}, "CPU only"),
    ],
)
def test_a_bad_start_prints_one_line(arguments, environment, words):
    [line] = capsnet("serve", "--port", "0", *arguments, status=1, **environment).stderr.splitlines()
    assert words in line


def test_the_port_of_a_hosting_platform_is_the_default(monkeypatch):
    monkeypatch.setenv("PORT", "8080")
    assert Settings().http_port == 8080
    monkeypatch.setenv("CAPSNET_HTTP_PORT", "9000")
    assert Settings().http_port == 9000


@pytest.mark.parametrize("path", ["/healthz", "/readyz", "/v2/health/live", "/", "/explorer/main.js"])
def test_head_is_answered_as_get_is(http, path):
    head, get = http.head(path), http.get(path)
    assert (head.status_code, head.content) == (200, b"") and int(head.headers["content-length"]) == len(get.content)


def test_scripts_keep_their_type_whatever_the_system_says(monkeypatch):
    monkeypatch.setattr("starlette.responses.guess_type", lambda _: ("text/plain", None))
    client = TestClient(create_app(Settings(checkpoints=[str(TINY)])))
    assert client.get("/explorer/main.js").headers["content-type"].startswith("text/javascript")
    assert client.get("/").headers["content-type"].startswith("text/html")


def test_a_port_in_use_is_not_shared(server):
    assert "cannot listen" in capsnet("serve", "--port", server.port, status=1).stderr


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_an_app_is_ready_only_while_it_runs(anyio_backend):
    app = create_app(Settings(checkpoints=[str(TINY)]))
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://test") as client:
        async with app.router.lifespan_context(app):
            assert (await client.post("/v1/classify", content=PNG)).status_code == 200
        for reply in (await client.get("/readyz"), await client.post("/v1/classify", content=PNG)):
            assert problem_of(reply, 503, "not_ready") and reply.headers["retry-after"] == "1"
        protocol = await client.get("/v2/health/ready")
        assert (protocol.status_code, protocol.json()["ready"]) == (400, False)
        assert (await client.get("/healthz")).status_code == 200
