import numpy as np
import pytest
import torch

from capsnet.model.kinds.reader.card import ReaderArchitecture
from capsnet.model.kinds.reader.network import ReaderNetwork
from tests import oracle


@pytest.fixture(params=["parents", "inputs"])
def network(request):
    torch.manual_seed(0)
    return ReaderNetwork(ReaderArchitecture.from_preset(request.param)).eval().requires_grad_(False)


def test_every_position_routes_its_neighbours_capsules_as_the_oracle_does(network):
    seen, a = [], network.architecture
    network.classes.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs[0]))
    poses, couplings = network(torch.rand(2, 1, 32, 20))
    assert poses.shape == (2, 1, 5, a.classes, 16)
    for strip in range(2):
        u = np.pad(seen[strip], [(0, 0), (1, 1), (0, 0), (0, 0)])
        expected = oracle.convolutional(u, network.classes.W.numpy(), (1, 3), 1, a.iterations, a.softmax_over)
        np.testing.assert_allclose(poses[strip], expected[0], atol=1e-6)
        np.testing.assert_allclose(couplings[strip], expected[1], atol=1e-6)


def test_moving_the_ink_moves_the_capsules(network):
    strip = torch.zeros(1, 1, 32, 200)
    strip[..., 80:100] = torch.rand(32, 20)
    here, moved = (network(strip.roll(shift, 3)).poses[0, 0] for shift in (0, 3 * network.architecture.stride))
    torch.testing.assert_close(moved[18:33], here[15:30])
    assert not torch.allclose(moved[15:30], here[15:30])
