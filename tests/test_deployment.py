"""The package as users install it, and the files in deploy/."""

import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest
import yaml

from capsnet.app.settings import Settings
from capsnet.model.engines import kernel
from tests.pictures import SEVEN, TINY
from tests.processes import Server, capsnet, eventually, run, tool

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the working tree's package."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("app", "model", "weights"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", "state", "*.so"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = [tool("git"), "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Source"]):
        run(*git, *arguments)
    return folder


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_package_works_without_torch(source, environment, tmp_path, origin, monkeypatch):
    """The install from git finds no compiler either."""
    monkeypatch.delenv("PYTHONPATH", raising=False)  # which could put a working tree before the installed package
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, source)  # by way of the sdist
    package = next(tmp_path.glob("*.whl")) if origin == "wheel" else f"git+{source.as_uri()}"
    run(environment / "pip", "uninstall", "--yes", "capsnet")
    options = ["--no-compile", "--constraint", ROOT / "constraints.txt"]
    run(environment / "pip", "install", *options, package, env=os.environ | {"CC": "no-such-compiler"})
    installed = {"command": [environment / "capsnet"], "cwd": tmp_path}

    [folder] = environment.parent.glob("lib/*/site-packages/capsnet")
    assert {file.relative_to(source) for file in source.glob("[am]*/**/*.*")} <= {
        file.relative_to(folder) for file in folder.rglob("*")
    }
    assert ": 7 (" in capsnet("predict", SEVEN, **installed).stdout
    assert "0 wrong" in capsnet("evaluate", SEVEN.parent.parent, **installed).stdout
    run(environment / "python", "-c", "import pooch")  # which `evaluate mnist` downloads with
    capsnet("explain", SEVEN, "--out", "figure.png", **installed)
    [line] = capsnet("train", "mnist", "--out", "run", status=1, **installed).stderr.splitlines()
    assert "needs torch" in line and "[train]" in line
    with Server(command=installed["command"]) as server:
        reply = httpx.post(f"{server.url}/v1/routing?model=digits-attention&iterations=5", content=SEVEN.read_bytes())
        assert reply.json()["label"] == "7" and httpx.get(server.url).status_code == 200
        [started] = server.logged(message="serving")
    has_kernel = origin == "wheel" and kernel.WIDTHS  # where this machine could build it
    assert started["routed_by"][0].split(",")[0] == ("kernel" if has_kernel else "onnx")


def test_the_health_check_follows_the_service():
    check = [sys.executable, "-m", "capsnet.app.healthcheck"]
    with Server(TINY, api_key="k") as server:
        capsnet(command=check, CAPSNET_HTTP_PORT=str(server.port))
    capsnet(command=check, status=1, CAPSNET_HTTP_PORT=str(server.port))


@contextmanager
def behind_nginx(folder, first, second):
    """A client of deploy/nginx.conf, with these two replicas."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    site = (ROOT / "deploy/nginx.conf").read_text()
    ports = {"8001": first.port, "8002": second.port, "8080": port}
    site = re.sub("|".join(ports), lambda given: str(ports[given[0]]), site)
    folders = "".join(f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {folders} {site} }}"
    )
    with (
        subprocess.Popen([tool("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "log"]) as proxy,
        httpx.Client(base_url=f"http://127.0.0.1:{port}/capsnet", timeout=60) as client,
    ):
        try:
            eventually((folder / "pid").exists)
            yield client
        finally:
            proxy.terminate()


def test_stopping_one_of_two_replicas_loses_no_request(tmp_path):
    done = threading.Event()

    def load():
        labels = []
        while not done.is_set():
            labels.append(client.post("v1/classify", content=SEVEN.read_bytes()).raise_for_status().json()["label"])
        return labels

    def served(server):
        return len(server.logged(status=200))

    with (
        Server("digits", root_path="/capsnet") as first,
        Server("digits", root_path="/capsnet") as second,
        behind_nginx(tmp_path, first, second) as client,
        ThreadPoolExecutor(8) as pool,
    ):
        try:
            clients = [pool.submit(load) for _ in range(8)]
            eventually(lambda: min(served(first), served(second)) > 100)
            first.process.terminate()
            first.process.wait(60)
            before = served(second)
            eventually(lambda: served(second) > before + 100)
        finally:
            done.set()
        assert {label for each in clients for label in each.result()} == {"7"}


def test_a_replicas_503_is_retried_on_the_other_and_passed_on_if_both_refuse(tmp_path):
    settings = {"root_path": "/capsnet", "queue_bytes": 1000, "stall_timeout": 600}

    def fill(server):
        """A body that is alone always fits, and then leaves no room, for as long as its bytes keep coming."""
        return stack.enter_context(server.begin_upload(10**5, bytes(2000)))

    def post():
        for upload in uploads:
            upload.sendall(b"0")
        return client.post("v1/classify", content=SEVEN.read_bytes())

    with (
        Server(TINY, **settings) as first,
        Server(TINY, **settings) as second,
        behind_nginx(tmp_path, first, second) as client,
        ExitStack() as stack,
    ):
        uploads = [fill(first)]
        eventually(lambda: post().raise_for_status() and len(first.logged(status=503)) >= 2)
        uploads.append(fill(second))
        eventually(lambda: post().status_code != 200)
        assert {(reply.status_code, reply.headers.get("retry-after")) for reply in (post(), post())} == {(503, "1")}


def check_settings(names):
    assert {name.removeprefix("CAPSNET_").lower() for name in names} <= set(Settings.model_fields)


def test_the_compose_file():
    given = {f"CAPSNET_{name.upper()}": "1234" for name in Settings.model_fields if name != "http_host"}
    command = [tool("docker-compose"), "--file", ROOT / "deploy/compose.yaml", "--profile", "gpu", "config"]
    services = yaml.safe_load(run(*command, env=os.environ | given))["services"]
    assert len(services) == 2
    for service in services.values():
        [port] = service["ports"]
        assert service["environment"] | {"CAPSNET_HTTP_PORT": port["published"]} == given
        assert port["host_ip"] == "127.0.0.1"
        [models] = service["volumes"]
        assert Path(models["source"]).is_dir() and not models["bind"].get("create_host_path")
        assert f" AS {service['build']['target']}\n" in (ROOT / "Dockerfile").read_text()


@pytest.mark.parametrize("variant", ["cpu", "gpu"])
def test_the_kubernetes_manifests(tmp_path, variant):
    shutil.copytree(ROOT / "deploy/kubernetes", tmp_path, dirs_exist_ok=True)
    for file in tmp_path.glob("*/deployment.yaml"):  # as the docs say to
        file.write_text(file.read_text().replace("image: ", "image: registry.example/team/"))
    built = yaml.safe_load_all(run(tool("kubectl"), "kustomize", tmp_path / variant))
    specs = {document["kind"]: document["spec"] for document in built}
    assert set(specs) == {"Deployment", "Service", "HorizontalPodAutoscaler"}
    pod = specs["Deployment"]["template"]
    [container] = pod["spec"]["containers"]
    assert specs["Service"]["selector"] == pod["metadata"]["labels"]
    assert ("nvidia.com/gpu" in container["resources"]["limits"]) == ("gpu" in container["image"]) == (variant == "gpu")
    check_settings(variable["name"] for variable in container["env"])
    assert (specs["Deployment"]["strategy"]["rollingUpdate"].get("maxSurge") == 0) == (variant == "gpu")

    public = next(v["value"] for v in container["env"] if v["name"] == "CAPSNET_PUBLIC_METRICS")
    with Server(TINY, api_key="k", public_metrics=public) as server:
        probes = [container[probe]["httpGet"]["path"] for probe in ("startupProbe", "readinessProbe", "livenessProbe")]
        statuses = [httpx.get(server.url + path).status_code for path in (*probes, "/metrics", "/v1/models")]
    assert statuses == [200, 200, 200, 200, 401]
