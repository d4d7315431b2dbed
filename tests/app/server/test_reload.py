"""SIGHUP, with checkpoints that are replaced on disk."""

import hashlib
import json
import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection

import httpx
import pytest

from capsnet.model.checkpoint.folder import Checkpoint
from tests.app.server.test_supervisor import PNG, accepted_upload, patched
from tests.pictures import TINY
from tests.processes import Server, eventually, is_running, read_reply

NEW = Checkpoint.open("digits-fast")
OLD_VERSION, NEW_VERSION = Checkpoint.open(TINY).sha256[:12], NEW.sha256[:12]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(TINY, tmp_path / "mine")


def version(server):
    return httpx.post(f"{server.url}/v1/classify", content=PNG, timeout=60).json()["model_version"]


def reload(server):
    """The line of the log that tells how it ended."""

    def outcomes():
        return [entry for entry in server.logged() if entry["message"] in ("reloaded", "not reloaded")]

    before = len(outcomes())
    server.process.send_signal(signal.SIGHUP)
    return eventually(lambda: outcomes()[before:])[0]


@contextmanager
def under_load(server):
    """Yields the versions that answer. These clients never retry, and half of them keep their connection open."""
    done, versions = threading.Event(), []

    def load(headers):
        connection = HTTPConnection("127.0.0.1", server.port, timeout=60)
        while not done.wait(0.01):
            connection.request("POST", "/v1/classify", PNG, headers)
            versions.append(json.load(connection.getresponse())["model_version"])
            connection.request("GET", "/readyz", headers=headers)
            assert json.load(connection.getresponse()) == {"status": "ready"}
        connection.close()

    with ThreadPoolExecutor(6) as pool:
        clients = [pool.submit(load, headers) for headers in [{}, {"Connection": "close"}] * 3]
        try:
            eventually(lambda: versions)
            yield versions
        finally:
            done.set()
    for client in clients:
        client.result()


def test_a_replaced_checkpoint_comes_in_under_load_with_no_failed_request(folder):
    with Server(folder, workers=2) as server:
        old_workers = server.workers()
        with under_load(server) as versions:
            NEW.write(folder)
            assert version(server) == OLD_VERSION
            for pid in old_workers:  # as when the signal goes to the whole process group
                os.kill(pid, signal.SIGHUP)
            assert reload(server)["versions"] == [NEW_VERSION]
            count = len(versions)
            eventually(lambda: len(versions) > count + 30)
        assert versions[0] == OLD_VERSION and set(versions[count + 6 :]) == {NEW_VERSION}
        eventually(lambda: not any(map(is_running, old_workers)))
        assert len(server.workers()) == 2 and not server.logged(level="error")
        assert server.metric("capsnet_answers_total", model="mine") == len(versions) + 1


def test_an_old_worker_finishes_its_requests_however_long_they_take_and_then_leaves(folder):
    with Server(folder, stall_timeout=600, shutdown_timeout=1) as server:
        [old] = server.workers()
        with accepted_upload(server) as upload, server.begin_upload(len(PNG), PNG) as idle:
            assert read_reply(idle)[0] == 200
            NEW.write(folder)
            server.process.send_signal(signal.SIGHUP)
            assert idle.recv(1) == b"" and version(server) == NEW_VERSION
            upload.sendall(PNG)
            assert read_reply(upload)[1]["model_version"] == OLD_VERSION
        eventually(lambda: server.logged(message="reloaded"))
        eventually(lambda: not is_running(old))
        shutil.rmtree(folder)
        os.kill(*server.workers(), signal.SIGKILL)
        eventually(lambda: server.logged(message="replacing a worker"))
        assert version(server) == NEW_VERSION


def test_a_rollback_does_not_wait_for_open_requests(folder):
    with Server(folder, stall_timeout=600, upload_timeout=600) as server, accepted_upload(server) as first:
        NEW.write(folder)
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: {version(server) for _ in range(20)} == {NEW_VERSION})
        with accepted_upload(server) as second:
            Checkpoint.open(TINY).write(folder)
            server.process.send_signal(signal.SIGHUP)
            eventually(lambda: server.logged(message="reloaded", versions=[OLD_VERSION], changed=["mine"]))
            assert version(server) == OLD_VERSION
            for upload, began_with in ((first, OLD_VERSION), (second, NEW_VERSION)):
                upload.sendall(PNG)
                assert read_reply(upload)[1]["model_version"] == began_with
        eventually(lambda: len(server.workers()) == 1)


def test_a_reload_does_not_wait_for_the_drain_that_a_stop_needs(folder):
    with Server(folder, drain_seconds=600, hang_timeout=600) as server:
        try:
            assert reload(server).items() >= {"message": "reloaded", "changed": []}.items()
        finally:
            server.process.terminate()
            for pid in server.workers():
                os.kill(pid, signal.SIGKILL)


def test_a_damaged_checkpoint_leaves_the_old_model_serving(folder):
    with Server(folder) as server:
        workers = server.workers()
        with under_load(server) as versions:
            NEW.write(folder)
            (folder / "classify.onnx").write_bytes(b"half")
            assert "classify.onnx does not match its SHA-256" in reload(server)["cause"]
            card = json.loads((folder / "card.json").read_text())
            for graph in ("classify.onnx", "trace.onnx"):  # the kernel starts from the second
                (folder / graph).write_bytes(b"half")
                card["files"][graph] = hashlib.sha256(b"half").hexdigest()
            (folder / "card.json").write_text(json.dumps(card))
            assert "cannot be loaded" in reload(server)["cause"]
            Checkpoint.open("numbers").write(folder)
            assert "now holds one that reads whole numbers" in reload(server)["cause"]
            shutil.rmtree(folder)
            assert reload(server)["versions"] == [OLD_VERSION]
        assert set(versions) == {OLD_VERSION} and server.workers() == workers
        NEW.write(folder)
        assert reload(server)["message"] == "reloaded" and version(server) == NEW_VERSION


def test_a_reload_that_fails_halfway_is_undone(folder):
    fourth_worker_dies = (
        "import os; forks = []; os.register_at_fork(before=lambda: forks.append(1), "
        "after_in_child=lambda: len(forks) == 4 and os._exit(3))"
    )
    with Server(folder, workers=2, command=patched(fourth_worker_dies)) as server:
        NEW.write(folder)
        assert reload(server)["cause"] == "a worker died while starting"
        eventually(lambda: len(server.workers()) == 2)
        assert {version(server) for _ in range(20)} == {OLD_VERSION}


def test_stopping_during_a_reload_stops_every_worker(folder):
    with Server(folder, stall_timeout=600) as server, accepted_upload(server) as upload:
        NEW.write(folder)
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: version(server) == NEW_VERSION)
        workers = server.workers()
        server.process.terminate()
        upload.sendall(PNG)
        assert read_reply(upload)[0] == 200
        assert server.process.wait(60) == 0 and len(workers) == 2 and not any(map(is_running, workers))
