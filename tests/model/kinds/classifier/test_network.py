import math

import pytest
import torch

from capsnet.model import CapsnetError
from capsnet.model.kinds.classifier.architecture import ReceptiveField
from capsnet.model.nn import CapsuleNetwork, PrimaryCapsules, margin_loss

presets = pytest.mark.parametrize("preset", ["compact", "paper", "conv"])


@pytest.mark.parametrize(("decoder", "count"), [(False, 6_804_224), (True, 8_215_568)])
def test_paper_preset_has_the_published_parameter_counts(decoder, count):
    assert sum(p.numel() for p in CapsuleNetwork.from_preset("paper", decoder=decoder).parameters()) == count


@pytest.mark.parametrize(
    ("preset", "size"), [("compact", 8), ("compact", 33), ("compact", 97), ("paper", 17), ("conv", 12), ("conv", 64)]
)
def test_shapes_follow_from_size_channels_and_classes(preset, size):
    network = CapsuleNetwork.from_preset(preset, size=size, channels=3, classes=5)
    trace = network(torch.rand(2, 3, size, size))
    assert trace.couplings.shape == (2, 3, math.prod(network.architecture.input_grid), 5)
    assert trace.poses.shape == (2, 5, 16)
    assert network.decoder(trace.poses).shape == (2, 3, size, size)


@pytest.mark.parametrize(
    ("preset", "size", "fault"),
    [
        ("paper", 16, "small"),
        ("compact", 7, "small"),
        ("conv", 8, "small"),
        ("paper", 300, "large"),
        ("conv", 600, "large"),
    ],
)
def test_impossible_sizes_are_refused_by_name(preset, size, fault):
    with pytest.raises(CapsnetError, match=f"size {size} is too {fault} for the {preset} preset"):
        CapsuleNetwork.from_preset(preset, size=size)


def test_one_cell_of_the_feature_map_changes_only_its_own_capsules():
    layer, features = PrimaryCapsules(5, 4, 1), torch.randn(1, 5, 3, 3)
    changed = features.clone()
    changed[0, :, 1, 2] += 1
    moved = (layer(features) != layer(changed)).flatten(1, 3).any(dim=2)[0]
    assert moved.nonzero().flatten().tolist() == [(1 * 3 + 2) * 4 + kind for kind in range(4)]


@presets
def test_an_image_gets_the_same_answer_alone_and_in_a_batch(preset):
    torch.manual_seed(0)
    network, images = CapsuleNetwork.from_preset(preset, decoder=False).eval(), 20 * torch.rand(4, 1, 28, 28)
    torch.testing.assert_close(network(images).poses[2], network(images[2:3]).poses[0], rtol=1e-3, atol=1e-6)


@presets
def test_a_black_image_has_finite_values_and_gradients(preset):
    network = CapsuleNetwork.from_preset(preset, decoder=False)
    torch.nn.init.zeros_(network.primary.conv.bias)
    loss = margin_loss(network(torch.zeros(2, 1, 28, 28)).lengths, torch.eye(10)[:2])
    loss.backward()
    assert loss.isfinite() and all(p.grad.isfinite().all() for p in network.parameters())


def test_the_receptive_field_is_where_a_cells_gradient_reaches():
    torch.manual_seed(0)
    network, image = CapsuleNetwork.from_preset().eval(), torch.rand(1, 1, 28, 28, requires_grad=True)
    assert network.architecture.receptive_field == ReceptiveField(size=19, stride=2, offset=-1)
    network(image).input_poses.view(6, 6, -1)[2, 3].sum().backward()
    reached = image.grad[0, 0].nonzero()
    assert reached.amin(0).tolist() == [3, 5] and reached.amax(0).tolist() == [21, 23]
