"""Importing or using the library leaves its host's settings alone."""

import sys
import threading

import pytest
import torch

from capsnet.model import CapsnetError, Predictor
from capsnet.model.nn.device import choose_device, without_tf32
from capsnet.model.training.hardware import claim_hardware
from tests.pictures import SEVEN, TINY
from tests.pretend_cuda import pretend_cuda
from tests.processes import run

IMAGE_LIBRARIES = f"""
import cv2, pillow_heif
from PIL import AvifImagePlugin, Image, ImageFile, PngImagePlugin
Image.init()
cv2.setNumThreads(3)

def state():
    modules = Image, ImageFile, PngImagePlugin, AvifImagePlugin, pillow_heif.options
    return cv2.getNumThreads(), [repr(v) for m in modules for name, v in vars(m).items() if name.isupper()]

before = state()
import capsnet.app.client, capsnet.app.api.application
from capsnet.model import Predictor
Predictor().explain({str(SEVEN)!r})
assert state() == before
"""

# A fresh process, because some of these settings cannot be undone. Each is made in a fork of it.
PRECISION = f"""
import os, torch
from torch import backends
from capsnet.model import Predictor
from tests.pretend_cuda import pretend_cuda

def state():
    for text in ("torch.get_float32_matmul_precision()", "backends.cudnn.allow_tf32", "backends.fp32_precision",
                 "backends.cudnn.conv.fp32_precision", "backends.cuda.matmul.fp32_precision",
                 "torch.get_rng_state().tolist()"):
        try:
            yield eval(text)
        except RuntimeError:
            yield "raises"

def note(module, *_):
    seen.add((backends.cudnn.conv.fp32_precision, backends.cuda.matmul.fp32_precision))

for setting in ("", "torch.set_float32_matmul_precision('high')", "backends.fp32_precision = 'tf32'",
                "backends.cudnn.conv.fp32_precision = 'tf32'"):
    if not os.fork():
        exec(setting)
        before, seen = list(state()), set()
        torch.nn.modules.module.register_module_forward_hook(note)
        with pretend_cuda():
            Predictor({str(TINY)!r}, device="cuda").classify({str(SEVEN)!r})
        print(seen, list(state()) == before, flush=True)
        os._exit(0)
    os.wait()
"""


def test_opencv_and_pillow_keep_their_settings():
    run(sys.executable, "-c", IMAGE_LIBRARIES)


def test_a_predictor_computes_in_float32_whatever_the_host_set_and_leaves_that_set():
    output = run(sys.executable, "-c", PRECISION, cwd=TINY.parents[3])
    assert output.splitlines() == ["{('ieee', 'ieee')} True"] * 4


def test_float32_holds_until_the_last_thread_is_done():
    entered, leave = threading.Event(), threading.Event()

    def other():
        with without_tf32(torch.device("cuda")):
            entered.set()
            leave.wait(60)

    thread = threading.Thread(target=other)
    with without_tf32(torch.device("cuda")):
        thread.start()
        entered.wait(60)
    assert torch.backends.cudnn.conv.fp32_precision == "ieee"
    leave.set()
    thread.join()
    assert torch.backends.cudnn.conv.fp32_precision == "tf32"


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_run_gives_back_the_threads_the_tuning_and_the_random_state(monkeypatch, device):
    def state():
        return torch.get_num_threads(), torch.backends.cudnn.benchmark, torch.get_rng_state().tolist()

    monkeypatch.setattr("capsnet.model.training.hardware.usable_cores", lambda: 1)
    torch.set_num_threads(2)
    try:
        before = state()
        with pretend_cuda(), claim_hardware(device, "float32", compile=False):
            assert state() != before
            torch.manual_seed(1)
        assert state() == before
    finally:
        torch.set_num_threads(1)


def test_more_processes_than_gpus_are_refused(monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    refusal = pytest.raises(CapsnetError, match=r"2 processes.*there are 1")
    with pretend_cuda(), refusal, claim_hardware("cuda", "auto", compile=False):
        pass


@pytest.mark.parametrize(
    ("build", "available", "words"),
    [
        (None, False, "for the CPU only"),
        ("13.0", False, "driver for CUDA 13.0"),
        ("13.0", True, "no kernels for the V100"),
    ],
)
def test_auto_says_why_it_leaves_a_gpu_unused(monkeypatch, caplog, build, available, words):
    monkeypatch.setattr("capsnet.model.nn.device.has_cuda_driver", lambda: True)
    monkeypatch.setattr("torch.version.cuda", build)
    monkeypatch.setattr("torch.cuda.is_available", lambda: available)
    monkeypatch.setattr("torch.cuda.get_arch_list", lambda: ["sm_75", "sm_90a", "compute_120"])
    monkeypatch.setattr("torch.cuda.get_device_capability", lambda: (7, 0))
    monkeypatch.setattr("torch.cuda.get_device_name", lambda: "V100")
    assert choose_device("auto").type == "cpu" and words in caplog.text
    with pytest.raises(CapsnetError, match=words):
        choose_device("cuda")
    monkeypatch.setattr("torch.cuda.get_device_capability", lambda: (8, 6))
    assert (choose_device("auto").type == "cuda") == available


def test_a_resting_torch_engine_holds_no_network():
    predictor = Predictor(TINY, engine="torch", device="cpu")
    label = predictor.classify(SEVEN).label
    predictor._model.engine.rest()
    assert predictor._model.engine.network is None and predictor.classify(SEVEN).label == label
