"""The versions that pyproject.toml and constraints.txt declare. `make versions` runs these."""

import re
import sys
import sysconfig
import tomllib

import httpx
import pytest

from benchmarks.costly import saved
from tests.pictures import FIXTURES, SEVEN
from tests.processes import Server, capsnet, run
from tests.test_deployment import ROOT, source  # noqa: F401 (a fixture)

pytestmark = pytest.mark.versions

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
SERVING = [*PROJECT["dependencies"], *EXTRAS["heic"]]
# torch is gigabytes to download, so it stays at the version that the other tests run with.
TRAINING = [each for each in (*EXTRAS["train"], *EXTRAS["pretrained"]) if not each.startswith(("torch", "capsnet"))]
[TORCH] = re.findall(r"^torch==(.*)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)
NEWEST_PYTHON = PROJECT["classifiers"][-1].split()[-1]
PLATFORMS = {
    "macOS 14 on Arm": ["macosx_14_0_arm64"],
    "Windows": ["win_amd64"],
    "Linux on Arm": ["manylinux2014_aarch64", *(f"manylinux_2_{minor}_aarch64" for minor in range(17, 29))],
}
PRETRAINED = (
    "tests/model/kinds/classifier/training/test_pretrained.py::test_the_engines_agree_and_the_contributions_are_exact"
)


def lowest(requirements):
    return [re.sub(">=([^,]*).*", r"==\1", requirement) for requirement in requirements]


@pytest.fixture(scope="module")
def oldest(tmp_path_factory, source):  # noqa: F811
    folder = tmp_path_factory.mktemp("oldest")
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/pip", "install", "--no-compile", "--only-binary=:all:", source, *lowest(SERVING))
    return folder


def test_the_lowest_versions_serve(oldest, tmp_path):
    command = [oldest / "bin/capsnet"]
    assert "Usage" in capsnet("--help", command=command).stdout
    assert len(capsnet("predict", "--nonsense", command=command, status=2).stderr.splitlines()) == 1
    assert "0 wrong" in capsnet("evaluate", FIXTURES / "digits", command=command, cwd=tmp_path).stdout
    with Server(command=command, drain_seconds=1) as server, httpx.Client(base_url=server.url, timeout=60) as http:
        for route in ("classify", "capsules", "routing?iterations=5", "explain", "classify?model=digits-attention"):
            assert http.post(f"/v1/{route}", files={"file": SEVEN.read_bytes()}).json()["label"] == "7"
        for format in ("JPEG", "GIF", "BMP", "WEBP", "TIFF", "AVIF", "HEIF"):
            assert http.post("/v1/classify", content=saved(600, "RGB", format)).json()["label"] == "7"
        for reader in http.get("/v1/models").json()["readers"]:
            assert http.post(f"/v1/read?model={reader['name']}", content=saved(600, "L", "PNG")).is_success
        for path in ("/", "/docs", "/openapi.json", "/metrics", "/v2/models/digits", "/explorer/main.js"):
            assert http.get(path).status_code == 200
        offer = {"Connection": "Upgrade", "Upgrade": "h2c"}
        assert http.post("/v1/classify", content=SEVEN.read_bytes(), headers=offer).status_code == 200
        assert [entry for entry in server.logged() if entry["level"] != "info"] == []


def test_the_lowest_versions_train(oldest, tmp_path):
    run(oldest / "bin/pip", "install", "--no-compile", "--only-binary=:all:", *lowest(SERVING + TRAINING))
    [packages] = oldest.glob("lib/*/site-packages")
    (packages / "torch.pth").write_text(
        sysconfig.get_path("purelib")
    )  # searched last, so it lends only what is missing
    installed = {"command": [oldest / "bin/capsnet"], "cwd": tmp_path}
    capsnet("train", FIXTURES / "digits", "--init", "digits", "--epochs", "1", "--out", "run", **installed)
    assert ": 7 (" in capsnet("predict", SEVEN, "--checkpoint", "run", **installed).stdout
    run(
        oldest / "bin/python",
        "-m",
        "pytest",
        "--disable-plugin-autoload",
        "-W",
        "ignore",
        PRETRAINED,
        cwd=ROOT,
    )


@pytest.mark.parametrize("platform", PLATFORMS)
def test_the_pinned_versions_have_wheels(platform, tmp_path):
    pip = [sys.executable, "-m", "pip"]
    target = ["--only-binary=:all:", f"--python-version={NEWEST_PYTHON}"]
    target += [f"--platform={tag}" for tag in PLATFORMS[platform]]
    run(*pip, "download", *target, "--dest", tmp_path, "--constraint", ROOT / "constraints.txt", *SERVING, *TRAINING)
    assert TORCH in re.split("[ ,\n]", run(*pip, "index", "versions", *target, "torch"))
