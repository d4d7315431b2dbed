"""A command that is stopped leaves whole rows and no process, and says in one line how far it got."""

import json
import os
import re
import resource
import signal
import subprocess
import sys

import pytest

from tests.forms import fields_csv, form_page
from tests.pictures import FIXTURES, SEVEN, TINY
from tests.processes import COMMAND, eventually, is_running

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

# With two workers, however many cores there are.
TWO_CORES = (
    "from capsnet.model.system import cores; cores.usable_cores = lambda: 2; "
    "from capsnet.app.commands.main import main; main()"
)


def start(*arguments, command=COMMAND, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True} | options
    return subprocess.Popen([*command, *map(str, arguments)], **options)


def children(process, *pattern):
    return subprocess.run(["pgrep", "-P", str(process.pid), *pattern], capture_output=True, text=True).stdout.split()


@pytest.mark.parametrize(
    ("stop", "status", "cause"),
    [
        (lambda command, _: os.kill(command, signal.SIGTERM), 143, "stopped by SIGTERM"),
        (lambda command, _: os.killpg(command, signal.SIGINT), 130, "stopped by SIGINT"),
        (lambda _, worker: os.kill(worker, signal.SIGKILL), 1, "a worker process died"),
        (lambda command, _: os.kill(command, signal.SIGKILL), -9, None),
    ],
    ids=["kill", "Ctrl-C", "worker", "kill -9"],
)
def test_a_stack_of_forms(tmp_path, stop, status, cause):
    form_page(["945"]).save(tmp_path / "page.png")
    (tmp_path / "form.csv").write_text(fields_csv("zip"))
    arguments = ["read", *["page.png"] * 500, "--fields", "form.csv", "--reference", "page.png", "--json"]
    with (
        (out := tmp_path / "out").open("w") as file,
        start(*arguments, command=[sys.executable, "-c", TWO_CORES], stdout=file, cwd=tmp_path) as process,
    ):
        eventually(lambda: out.read_text().count("\n") > 2)
        started = children(process)
        stop(process.pid, int(children(process, "-f", "spawn_main")[0]))
        said = process.communicate(timeout=120)[1]
    rows = [json.loads(line) for line in out.read_text().splitlines()]
    assert process.returncode == status and {row["fields"]["zip"]["text"] for row in rows} == {"945"}
    assert re.fullmatch(f"capsnet: {cause}.*; {len(rows)} of 500 pages are done.*\n" if cause else "", said)
    eventually(lambda: not any(map(is_running, started)))


def test_a_full_disk_cuts_no_row(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    with (
        (out := tmp_path / "out").open("w") as file,
        start(
            "predict",
            *[SEVEN] * 50,
            "--csv",
            stdout=file,
            preexec_fn=limit,
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        ) as process,
    ):
        [line] = process.communicate()[1].splitlines()
    _, *rows = out.read_text().splitlines(keepends=True)
    assert process.returncode == 1 and len(set(rows)) == 1 < len(rows)
    assert f"cannot write the output: File too large; {len(rows)} of 50 pages are done" in line


def test_a_closed_pipe():
    with start("predict", *[SEVEN] * 500, "--json") as process:
        process.stdout.readline()
        process.stdout.close()
        assert re.fullmatch(r"capsnet: .*Broken pipe; \d+ of 500 pages are done.*\n", process.stderr.read())


def test_training_says_how_to_go_on(tmp_path):
    with start("train", FIXTURES / "digits", "--init", TINY, "--epochs", 10**5, "--out", tmp_path) as process:
        eventually((tmp_path / "state/state.safetensors").exists)
        process.terminate()
        said = process.communicate(timeout=120)[1]
    assert re.search(r"\ncapsnet: stopped by SIGTERM; \d+ epochs .* are saved in .*--resume\n$", said)
    assert process.returncode == 143 and "Traceback" not in said
