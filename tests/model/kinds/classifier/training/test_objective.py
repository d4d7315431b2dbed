import pytest
import torch

from capsnet.model.kinds.classifier.architecture import Architecture, Window
from capsnet.model.kinds.classifier.training.objective import Objective, Penalties
from capsnet.model.nn import CapsuleNetwork


def fixed_network(size, softmax_over):
    """Two inputs, each (0.5, 0, ...), vote (1, 0, ...) for class 0 and (0.5, 0, ...) for class 1.

    With one iteration the couplings are all 0.5, so the classes' lengths are 0.5 and 0.2. The decoder draws
    0.5 everywhere.
    """
    primary = Window(2, size)
    network = CapsuleNetwork(Architecture("compact", size, 1, 2, (), False, primary, (), softmax_over, 1, True))
    for parameter in network.parameters():
        parameter.data.zero_()
    network.primary.conv.bias.data[[0, 8]] = 1
    network.classes.W.data[:, :, 0, 0] = torch.tensor([2.0, 1.0])
    return network


@pytest.mark.parametrize("softmax_over", ["parents", "inputs"])
@pytest.mark.parametrize(("size", "counted_pixels"), [(8, 64), (56, 784)])
def test_the_whole_objective_by_hand(size, counted_pixels, softmax_over):
    objective = Objective(fixed_network(size, softmax_over), Penalties(sparsity=0.03, concentration=0.05))
    loss = objective(torch.full((2, 1, size, size), 0.9), torch.tensor([[0], [-1]]))
    margin_of_class_0, margin_of_no_class = 0.4**2 + 0.5 * 0.1**2, 0.5 * 0.4**2 + 0.5 * 0.1**2
    concentration, reconstruction = 0.05 * (0.5**2 + 0.5**2), 0.0005 * counted_pixels * 0.4**2
    sparsity = 0.03 * 0.5
    assert loss.item() == pytest.approx(
        (margin_of_class_0 + concentration + reconstruction + margin_of_no_class) / 2 + sparsity, rel=1e-5
    )
