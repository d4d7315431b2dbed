"""The class layer in C, at each vector width that this processor has, and as a graph in ONNX Runtime."""

import os
import sys
import sysconfig
import threading
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from capsnet.model.engines import kernel
from tests import oracle
from tests.processes import run, tool

ITERATIONS = 4
built = pytest.mark.skipif(not kernel.WIDTHS, reason="the kernel is not built")
each_width = pytest.mark.parametrize("lanes", kernel.WIDTHS)
both_axes = pytest.mark.parametrize("axis", ["parents", "inputs"])


@cache
def exported(axis):
    """The network's own routing, as one graph for all sizes. The run under the sanitiser must not import torch."""
    import onnx_ir as ir
    import onnxruntime
    import torch

    from capsnet.model.export import speed_up
    from capsnet.model.nn.fast_routing import FormedVotes, route_fast

    class Layer(torch.nn.Module):
        def forward(self, u, W):
            routing = route_fast(FormedVotes(torch.einsum("bid,ijde->bije", u, W)), ITERATIONS, axis)
            return routing.iteration_poses, routing.couplings

    example, free = (torch.zeros(2, 3, 8), torch.zeros(3, 5, 8, 16)), dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            Layer().eval(), example, input_names=["u", "W"], dynamic_shapes=(free, free), optimize=False, verbose=False
        )
    speed_up(program.model)
    return onnxruntime.InferenceSession(ir.to_proto(program.model).SerializeToString())


@pytest.fixture(params=[pytest.param("graph", marks=pytest.mark.slow), *kernel.WIDTHS])
def layer(request):
    if request.param == "graph":
        return lambda u, W, axis: exported(axis).run(None, {"u": u, "W": W})
    return lambda u, W, axis: kernel.Kernel(W, axis, request.param).route(u, ITERATIONS, couplings=True)


def capsules_and_matrices(images, inputs, parents):
    random = np.random.default_rng(0)
    shapes = (images, inputs, 8), (inputs, parents, 8, 16)
    return [0.3 * random.standard_normal(shape, np.float32) for shape in shapes]


def assert_as_the_oracle(layer, u, W, axis, tolerance=2e-5):
    for image, *results in zip(u, *layer(u, W, axis), strict=True):
        for result, expected in zip(results, oracle.dense(image, W, ITERATIONS, axis), strict=True):
            assert_allclose(result, expected, atol=tolerance, rtol=0)


@both_axes
@pytest.mark.parametrize(
    "sizes", [(1, 1, 1), (2, 1, 5), (3, 7, 1), (9, 3, 2), (1, 16, 10), (2, 17, 3), (1, 45, 19)], ids=str
)
def test_any_size_matches_the_oracle(layer, axis, sizes):
    assert_as_the_oracle(layer, *capsules_and_matrices(*sizes), axis)


@both_axes
@pytest.mark.parametrize("scale", [0, 1e-30, 1e-6, 100, 1e15])
def test_extreme_votes_match_the_oracle(layer, axis, scale):
    """From a scale of 100, the logits are beyond what a float's exponential can hold."""
    u, W = capsules_and_matrices(2, 11, 3)
    assert_as_the_oracle(layer, u, np.float32(scale) * W, axis, tolerance=1e-4)


def test_logits_far_below_zero_still_share_out_the_couplings(layer):
    """The second input votes against both parents."""
    W = np.zeros((2, 2, 8, 16), np.float32)
    W[:, :, 0, 0] = [[900, 900], [-300, -301]]
    assert_as_the_oracle(layer, np.ones((1, 2, 8), np.float32), W, "parents", tolerance=1e-4)


@both_axes
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_not_finite_shows_and_spoils_no_other_image(layer, axis, value):
    u, W = capsules_and_matrices(3, 11, 3)
    clean, _ = layer(u, W, axis)
    u[1, 5, 2] = value
    poses, _ = layer(u, W, axis)
    assert np.isnan(poses[1]).all()
    assert_array_equal(poses[::2], clean[::2])


@each_width
@both_axes
def test_fewer_iterations_are_the_start_of_more_with_or_without_couplings(lanes, axis):
    u, W = capsules_and_matrices(2, 21, 3)
    layer = kernel.Kernel(W, axis, lanes)
    ten, _ = layer.route(u, 10, couplings=True)
    for iterations in (1, 2, 10):
        poses, couplings = layer.route(np.asfortranarray(u), iterations, couplings=False)
        assert_array_equal(poses, ten[:, :iterations])
        assert not couplings.size


@built
def test_what_does_not_fit_is_refused():
    u, W = capsules_and_matrices(2, 5, 3)
    for capsules, matrices, iterations in ((u[:, :4], W, 3), (u, W[:, :, :4], 3), (u, W[..., :8], 3), (u, W, 0)):
        with pytest.raises(ValueError, match="sizes"):
            kernel.Kernel(matrices, "parents", 4).route(capsules, iterations, couplings=True)
    with pytest.raises(ValueError, match="no vectors of 3"):
        kernel.Kernel(W, "parents", 3).route(u, 3, couplings=True)


@built
def test_other_threads_run_meanwhile():
    """With so long a switch interval, this thread goes on only when the other lets go of the lock, or ends."""
    u, W = capsules_and_matrices(1, 400, 10)
    packed, poses = kernel.Kernel(W, "parents", 4)._W, np.zeros((1, 10, 10, 16), np.float32)
    arguments = 4, (1, 10, 400, 10), False, u, packed, poses, bytearray()
    calls, interval = [None] * 5000, sys.getswitchinterval()

    def work():
        while calls:
            kernel.route(*arguments)
            del calls[-1:]

    sys.setswitchinterval(600)
    try:
        (thread := threading.Thread(target=work)).start()
        left = len(calls)
        calls.clear()
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert left


SANITISED = """
import importlib.util, sys, pytest
spec = importlib.util.spec_from_file_location("capsnet.model.engines.kernel._routing", sys.argv[1])
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
sys.exit(pytest.main(sys.argv[2:]))
"""


@built
@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="preloads GCC's sanitiser as Linux does")
def test_all_these_pass_under_the_sanitisers(tmp_path):
    gcc, module = tool("gcc"), tmp_path / "_routing.so"
    flags = ["-shared", "-fPIC", "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    run(gcc, *flags, "-I", sysconfig.get_path("include"), *Path(kernel.__file__).parent.glob("*.c"), "-o", module)
    # Python itself leaves memory unfreed when it ends.
    sanitiser = {"LD_PRELOAD": run(gcc, "-print-file-name=libasan.so").strip(), "ASAN_OPTIONS": "detect_leaks=0"}
    options = ["--noconftest", "--disable-plugin-autoload", "-p", "no:cacheprovider", "--capture=no"]
    tests = [__file__, "-k", "not graph and not sanitisers"]
    printed = run(sys.executable, "-c", SANITISED, module, *options, *tests, env=os.environ | sanitiser)
    assert " passed" in printed and "skipped" not in printed
