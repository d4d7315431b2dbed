import numpy as np
import pytest
import torch

from capsnet.model.kinds.reader.card import CHARACTERS, ReaderArchitecture, StemLayer
from capsnet.model.kinds.reader.network import ReaderNetwork
from capsnet.model.kinds.reader.training.batches import collate
from capsnet.model.kinds.reader.training.generated import LabelledStrip
from capsnet.model.kinds.reader.training.objective import ReaderObjective
from capsnet.model.kinds.reader.training.trainer import make_optimizer
from tests.pictures import digit

SMALL = ReaderArchitecture(
    32, len(CHARACTERS), (StemLayer(8, 5, 2, 2), StemLayer(16, 3, 2, 2)), 32, (1,), 4, 3, "parents", 3
)


def pasted(text, top):
    strip = np.pad(np.hstack([np.asarray(digit(label)) for label in text]), ((top, 4 - top), (0, 0)))
    boxes = [(28 * k + 5, top + 4, 28 * k + 23, top + 24) for k in range(len(text))]
    return LabelledStrip(strip, text, np.array(boxes, np.float32))


def tensors(fields):
    return {name: torch.from_numpy(values) for name, values in collate(fields).items()}


def test_training_teaches_texts_lengths_and_boxes():
    torch.manual_seed(0)
    network, fields = ReaderNetwork(SMALL), [pasted("377", 0), pasted("730", 4), pasted("003", 2)]
    objective, optimizer, batch = ReaderObjective(network), make_optimizer(network), tensors(fields)
    for step in range(60):
        for group in optimizer.param_groups:
            group["lr"] = group["lr_scale"] * 0.005 * (1 - step / 60)
        optimizer.zero_grad()
        objective(**batch).backward()
        optimizer.step()

    trace = network.requires_grad_(False)(batch["strips"])
    for row, field in enumerate(fields):
        best = trace.lengths[row, 0].argmax(dim=1).unique_consecutive()
        assert "".join(CHARACTERS[j] for j in best) == field.text
        position, j = 10, int(field.text[1])  # the second digit's middle is at column 42
        assert trace.lengths[row, 0, position, j] > 0.8
        assert SMALL.box(trace.poses[row, 0, position, j].numpy(), position) == pytest.approx(field.boxes[1], abs=1.5)


def test_blank_unlocated_and_overlong_texts_give_finite_gradients():
    network, strip = ReaderNetwork(SMALL), np.zeros((32, 16), np.uint8)
    ReaderObjective(network)(
        **tensors([LabelledStrip(strip, ""), LabelledStrip(strip, "12"), LabelledStrip(strip, "1" * 20)])
    ).backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())
