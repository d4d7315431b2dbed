import re

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.func import functional_call

from capsnet.model import CapsnetError
from capsnet.model.nn import ConvCapsules, DenseCapsules, margin_loss, route, squash
from tests import oracle

both_axes = pytest.mark.parametrize("axis", ["parents", "inputs"])
# Training leaves the votes factored, and evaluation forms them.
both_modes = pytest.mark.parametrize("training", [True, False])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def normal(*shape):
    return torch.randn(shape, dtype=torch.float64)


def test_squash_follows_its_equation():
    assert_allclose(squash(torch.tensor([3.0, 4.0])), [25 / 26 * 0.6, 25 / 26 * 0.8], rtol=1e-6)


def test_squash_and_its_gradient_are_zero_at_zero():
    s = torch.zeros(2, 8, requires_grad=True)
    v = squash(s)
    v.sum().backward()
    assert v.eq(0).all() and s.grad.eq(0).all()


def test_the_agreeing_vote_takes_over():
    routing = route(torch.tensor([[[[2.0, 0.0]], [[0.0, 1.0]]]]), 3, "inputs")
    assert_allclose(routing.couplings[0, :, :, 0], [[0.5, 0.5], [0.678, 0.322], [0.867, 0.133]], atol=5e-4)


@both_axes
@pytest.mark.parametrize("iterations", [1, 3, 5])
def test_couplings_are_one_set_per_iteration_and_sum_over_the_axis(axis, iterations):
    c = route(normal(2, 7, 4, 5), iterations, axis).couplings
    assert c.shape == (2, iterations, 7, 4)
    assert_allclose(c.sum(3 if axis == "parents" else 2), 1)
    assert_allclose(c[:, 0], 1 / 4 if axis == "parents" else 1 / 7)


@both_axes
def test_route_matches_the_oracle_and_returns_each_step(axis):
    u, W = normal(7, 3), normal(7, 4, 3, 5)
    votes = torch.einsum("id,ijde->ije", u, W).requires_grad_()
    result = route(votes[None], 3, axis)
    b, c, s, v = (each[0].detach() for each in (result.logits, result.couplings, result.sums, result.iteration_poses))
    for found, expected in zip((v, c), oracle.dense(u.numpy(), W.numpy(), 3, axis), strict=True):
        assert_allclose(found, expected, atol=1e-12)
    assert not b[0].any()
    torch.testing.assert_close(b.diff(dim=0), (votes * v[:-1, None]).sum(dim=3))
    torch.testing.assert_close(s, (c[..., None] * votes).sum(dim=1))
    assert all(each[0, -1].any() for each in torch.autograd.grad(result.lengths.sum(), [result.logits, result.sums]))


@pytest.mark.parametrize("shape", [(2, 2), (3, 2, 4), (1, 1, 3, 2, 4)])
def test_votes_of_another_shape_are_refused_by_name(shape):
    with pytest.raises(CapsnetError, match=r"\[B, I, J, E\].*not " + re.escape(str([*shape]))):
        route(torch.zeros(shape))


def test_whole_number_votes_are_refused_by_name():
    with pytest.raises(CapsnetError, match="floating point"):
        route(torch.tensor([[[[2, 0]], [[0, 1]]]]))


@both_axes
@both_modes
def test_dense_layer_matches_the_oracle_for_each_image_of_a_batch(axis, training):
    layer = DenseCapsules(7, 4, input_dim=3, parent_dim=5, softmax_over=axis).double().train(training)
    u = normal(3, 7, 3)
    with torch.no_grad():
        routing = layer(u)
    for b in range(3):
        poses, couplings = oracle.dense(u[b].numpy(), layer.W.detach().numpy(), 3, axis)
        assert_allclose(routing.iteration_poses[b], poses, atol=1e-12)
        assert_allclose(routing.poses[b], poses[-1], atol=1e-12)
        assert_allclose(routing.couplings[b], couplings, atol=1e-12)


@both_axes
@both_modes
@pytest.mark.parametrize(
    ("window", "stride", "padding"), [(2, 1, 0), (2, 2, 0), (3, 2, 1), ((1, 3), 1, (0, 1)), ((3, 2), (1, 3), (2, 0))]
)
def test_convolutional_layer_matches_the_oracle(axis, training, window, stride, padding):
    layer = ConvCapsules(2, 3, window, stride=stride, padding=padding, input_dim=3, parent_dim=4, softmax_over=axis)
    u, (top, left) = normal(2, 4, 6, 2, 3), np.broadcast_to(padding, 2)
    with torch.no_grad():
        poses, couplings = layer.double().train(training)(u)
    for b in range(2):
        padded = np.pad(u[b], [(top, top), (left, left), (0, 0), (0, 0)])
        expected = oracle.convolutional(padded, layer.W.detach().numpy(), window, stride, 3, axis)
        assert_allclose(poses[b], expected[0], atol=1e-12)
        assert_allclose(couplings[b], expected[1], atol=1e-12)


@pytest.mark.parametrize("shape", [(1, 4, 4, 3, 8), (1, 4, 4, 2, 6), (4, 4, 2, 8), (1, 2, 4, 2, 8), (1, 4, 2, 2, 8)])
def test_a_map_of_another_shape_is_refused_by_name(shape):
    with pytest.raises(CapsnetError, match=r"\[B, height, width, 2, 8\].*3x3 window, not " + re.escape(str([*shape]))):
        ConvCapsules(2, 3, 3)(torch.zeros(shape))


@pytest.mark.parametrize("options", [{"window": (1, 2, 3)}, {"window": 0}, {"stride": (1, 0)}, {"padding": -1}])
def test_a_bad_window_is_refused_by_name(options):
    with pytest.raises(CapsnetError, match=next(iter(options))):
        ConvCapsules(2, 3, **{"window": 3} | options)


def test_a_convolutional_layer_loads_what_release_3_saved_of_it():
    layer, W = ConvCapsules(2, 3, 1), torch.randn(2, 3, 8, 8)
    torch.nn.Sequential(layer).load_state_dict({"0.dense.W": W})
    assert torch.equal(layer.W, W)


def test_layers_print_their_shapes():
    assert repr(DenseCapsules(1152, 10)) == "DenseCapsules(1152x8 -> 10x16, iterations=3, softmax_over='parents')"
    assert repr(ConvCapsules(4, 14, (1, 3), padding=(0, 1), routing=route)) == (
        "ConvCapsules(12x8 -> 14x8, routing=route, window=(1, 3), stride=(1, 1), padding=(0, 1))"
    )


@both_axes
def test_a_full_window_is_the_dense_layer(axis):
    conv = ConvCapsules(2, 4, 3, parent_dim=16, softmax_over=axis).double()
    dense = DenseCapsules(18, 4, softmax_over=axis).double()
    dense.load_state_dict({"W": conv.W})
    u = normal(2, 3, 3, 2, 8)
    torch.testing.assert_close(conv(u)[0][:, 0, 0], dense(u.flatten(1, 3)).poses)


@both_axes
@both_modes
def test_gradients_flow_through_every_iteration(axis, training):
    layer = DenseCapsules(4, 3, input_dim=2, parent_dim=3, softmax_over=axis).double().train(training)
    inputs = normal(2, 4, 2).requires_grad_(), normal(4, 3, 2, 3).requires_grad_()
    assert torch.autograd.gradcheck(lambda u, W: functional_call(layer, {"W": W}, (u,)).poses, inputs)


def test_routing_stays_in_float32_under_autocast():
    layer, u = DenseCapsules(6, 3), torch.randn(2, 6, 8)
    with torch.autocast("cpu", torch.bfloat16):
        mixed = layer(u).poses
    assert torch.equal(mixed, layer(u).poses)


def test_dropout_leaves_inputs_out_in_training_only():
    layer, u = DenseCapsules(10, 3, dropout=0.4), torch.randn(2, 10, 8)
    assert layer(u).couplings.shape[2] == 6
    assert layer.eval()(u).couplings.shape[2] == 10


@pytest.mark.parametrize("options", [{"iterations": 0}, {"softmax_over": "children"}])
def test_bad_routing_options_are_refused_by_name(options):
    with pytest.raises(CapsnetError, match=next(iter(options))):
        route(normal(1, 2, 2, 2), **options)


@pytest.mark.parametrize(
    ("lengths", "present", "loss"),
    [
        ([0.95, 0.05], [1, 0], 0),
        ([0.5, 0.3], [1, 0], 0.4**2 + 0.5 * 0.2**2),
        ([0.5, 0.3], [0, 0], 0.5 * 0.4**2 + 0.5 * 0.2**2),
        ([0.5, 0.3], [1, 1], 0.4**2 + 0.6**2),
    ],
)
def test_margin_loss_has_its_worked_values(lengths, present, loss):
    assert np.isclose(margin_loss(torch.tensor([lengths] * 3), torch.tensor([present] * 3)), loss)


def test_margin_loss_refuses_class_indices():
    with pytest.raises(ValueError, match="0 or 1 per class"):
        margin_loss(torch.rand(3, 3), torch.tensor([0, 1, 2]))
