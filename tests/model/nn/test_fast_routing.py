"""Every fast layout against the plain `route`."""

import pytest
import torch

from capsnet.model.nn import fast_routing, route
from capsnet.model.nn.fast_routing import FactoredVotes, FormedVotes, SharedVotes, route_fast


def votes_of(u, W):
    return torch.einsum("bid,ijde->bije", u, W.repeat(u.shape[1] // len(W), 1, 1, 1))


@pytest.mark.parametrize("axis", ["parents", "inputs"])
@pytest.mark.parametrize("iterations", [1, 2, 4])
@pytest.mark.parametrize("layout", ["formed", "factored", "factored for a GPU", "shared"])
def test_a_layout_gives_the_values_and_gradients_of_route(layout, iterations, axis, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(fast_routing, "_is_fused", lambda _: "GPU" in layout)
    shapes = (2, 15, 6), (3 if layout == "shared" else 15, 4, 6, 5)
    u, W = ((torch.randn(shape, dtype=torch.float64) / 2).requires_grad_() for shape in shapes)
    votes = {"formed": lambda u, W: FormedVotes(votes_of(u, W)), "shared": SharedVotes}.get(layout, FactoredVotes)
    fast, plain = route_fast(votes(u, W), iterations, axis), route(votes_of(u, W), iterations, axis)
    for name, value in vars(fast).items():
        torch.testing.assert_close(value, getattr(plain, name))
    gradients = [
        torch.autograd.grad(result.poses.sin().sum(), [u, W, result.couplings] if iterations > 1 else [u, W])
        for result in (fast, plain)
    ]
    torch.testing.assert_close(*gradients)
