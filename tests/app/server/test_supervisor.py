"""Signals, and workers that die or hang."""

import os
import shutil
import signal
import sys

import httpx
import pytest

from tests.pictures import SEVEN, TINY
from tests.processes import Server, eventually, is_running, problem_of, read_reply

PNG = SEVEN.read_bytes()


def accepted_upload(server):
    """An upload that a worker has begun to read."""
    connection = server.begin_upload(len(PNG), headers="Expect: 100-continue\r\n")
    assert connection.recv(100).startswith(b"HTTP/1.1 100")
    return connection


def refuses_connections(server):
    try:
        server.connect().close()
    except ConnectionError:
        return True


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_stopping_finishes_accepted_requests_and_refuses_new_ones(number):
    with Server("digits", workers=2, stall_timeout=600) as server, accepted_upload(server) as upload:
        workers = server.workers()
        server.process.send_signal(number)
        eventually(lambda: refuses_connections(server))
        upload.sendall(PNG)
        assert read_reply(upload)[1]["label"] == "7"
        assert server.process.wait(60) == 0 and not any(map(is_running, workers))
        assert not server.logged(level="error")


def test_a_stalled_upload_does_not_block_shutdown():
    with Server(TINY, stall_timeout=600, shutdown_timeout=1) as server, accepted_upload(server):
        server.process.terminate()
        assert server.process.wait(60) == 0


def test_a_draining_service_is_not_ready_but_still_answers():
    with Server("digits", drain_seconds=600) as server:
        server.process.terminate()
        eventually(lambda: httpx.get(f"{server.url}/readyz").status_code != 200)
        assert problem_of(httpx.get(f"{server.url}/readyz"), 503, "not_ready")
        assert httpx.post(f"{server.url}/v1/classify", content=PNG).json()["label"] == "7"
        for pid in server.workers():
            os.kill(pid, signal.SIGKILL)


def test_a_dead_worker_is_replaced_even_if_its_checkpoint_is_gone(tmp_path):
    with Server(shutil.copytree(TINY, tmp_path / "tiny")) as server:
        shutil.rmtree(tmp_path / "tiny")
        [first] = server.workers()
        os.kill(first, signal.SIGKILL)
        eventually(lambda: server.logged(message="replacing a worker"))
        assert httpx.post(f"{server.url}/v1/classify", content=PNG, timeout=60).status_code == 200
        assert len(server.workers()) == 1 and server.workers() != [first]


def patched(code):
    """The command, after `code` has run in the supervisor, which the workers are forked from."""
    return [sys.executable, "-c", f"{code}\nfrom capsnet.app.commands.main import main\nmain()"]


def test_a_paused_worker_is_replaced():
    with Server(TINY, hang_timeout=3) as server:
        [first] = server.workers()
        os.kill(first, signal.SIGSTOP)
        assert httpx.get(f"{server.url}/healthz", timeout=60).status_code == 200
        assert server.logged(worker=first, cause="a worker hung") and not is_running(first)


def test_a_worker_whose_engine_hangs_is_replaced():
    hang = "import time, capsnet.model.kinds.classifier.task as c; c.Classify.infer = lambda *_: time.sleep(600)"
    with Server(TINY, command=patched(hang), hang_timeout=3) as server:
        [first] = server.workers()
        with pytest.raises(httpx.TransportError):
            httpx.post(f"{server.url}/v1/classify", content=PNG, timeout=60)
        assert eventually(lambda: server.logged(worker=first, cause="a worker hung"))
        assert httpx.get(f"{server.url}/readyz", timeout=60).status_code == 200


def test_a_worker_is_replaced_even_if_the_metrics_folder_is_gone(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with Server(TINY) as server:
        shutil.rmtree(*tmp_path.glob("capsnet-metrics-*"))
        os.kill(*server.workers(), signal.SIGKILL)
        eventually(lambda: server.logged(message="replacing a worker"))
        assert httpx.post(f"{server.url}/v1/classify", content=PNG, timeout=60).status_code == 200
        assert eventually(lambda: server.metric("capsnet_requests_total", route="/v1/classify")) == 1


def test_the_service_exits_if_a_worker_cannot_be_replaced(tmp_path):
    fault = f"import os; os.register_at_fork(after_in_child=lambda: os.listdir({str(tmp_path)!r}) and os._exit(3))"
    with Server(TINY, command=patched(fault)) as server:
        (tmp_path / "broken").touch()
        os.kill(*server.workers(), signal.SIGKILL)
        assert server.process.wait(60) == 1
        assert "cannot be replaced" in server.log_text().splitlines()[-1]


def test_workers_exit_when_the_supervisor_is_killed():
    with Server(TINY, workers=2) as server:
        workers = server.workers()
        server.process.kill()
        assert len(workers) == 2 and eventually(lambda: not any(map(is_running, workers)))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_the_torch_engine_serves_what_onnx_does(http, device):
    with Server("digits", "--engine", "torch", "--device", device) as server:
        reply = httpx.post(f"{server.url}/v1/explain", content=PNG, timeout=60).json()
        drawing = httpx.post(f"{server.url}/v1/reconstruct", json={"label": "7", "pose": reply["poses"][7]})
    assert reply["probabilities"] == pytest.approx(
        http.post("/v1/explain", content=PNG).json()["probabilities"], abs=1e-4
    )
    assert drawing.headers["content-type"] == "image/png"
