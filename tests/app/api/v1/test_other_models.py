"""Checkpoints other than the shipped ones, served with no further step."""

import io
import json

import httpx
import numpy as np
import pytest
import torch

from capsnet.app.client import Client
from capsnet.model import CapsnetError
from capsnet.model.nn import CapsuleNetwork
from tests import oracle
from tests.pictures import SEVEN, SHAPE_LABELS, TINY
from tests.processes import Server, capsnet, problem_of


@pytest.fixture(scope="module")
def served(own_model):
    with Server(own_model, f"conv={TINY}") as server:
        yield server


def test_a_trained_model_has_learned_and_serves_every_route(served, own_model):
    files = sorted((own_model.parent / "shapes").glob("*/*.png"))
    with Client(served.url) as client:
        results, routing, explanation = client.classify_many(files), client.routing(files[0]), client.explain(files[0])
        with pytest.raises(CapsnetError, match="only resized"):
            client.classify(files[0], ink="dark")
    assert np.mean([result.label == file.parent.name for file, result in zip(files, results, strict=True)]) > 0.8
    assert (routing.model, set(routing.labels)) == ("shapes-model", set(SHAPE_LABELS))
    assert routing.couplings.shape == (3, np.prod(routing.input_grid), 12)
    assert explanation.input_image.shape == (16, 16, 3) and explanation.reconstruction is None
    reply = httpx.post(f"{served.url}/v1/reconstruct", json={"label": "青", "pose": [0] * 16})
    assert "no decoder" in problem_of(reply, 422, "bad_parameter")
    image = {"name": "image", "datatype": "FP32", "shape": [1, 3, 16, 16], "data": [0.5] * 768}
    reply = httpx.post(f"{served.url}/v2/models/shapes-model/infer", json={"inputs": [image]})
    assert reply.json()["outputs"][0]["data"][0] in SHAPE_LABELS


def test_a_trained_model_is_evaluated(own_model):
    report = json.loads(capsnet("evaluate", own_model.parent / "shapes", "--checkpoint", own_model, "--json").stdout)
    assert (report["images"], report["left_out"]) == (12, {"trained on": 132}) and report["error"] < 0.2


def check_conv_layer(url, checkpoint):
    with Client(url, model="conv") as client:
        routing, seen = client.routing(SEVEN), client.explain(SEVEN).input_image
    [layer], network = routing.conv_layers, CapsuleNetwork.from_checkpoint(checkpoint)
    with torch.no_grad():
        u = network.primary(network.stem(torch.tensor(seen)[None, None] / 255))[0].numpy()
    W = network.conv_capsules[0].W.detach().numpy()
    poses, couplings = oracle.convolutional(u, W, layer.window, layer.stride, 3, routing.softmax_over)
    assert layer.output_grid == poses.shape[:3] == routing.input_grid
    np.testing.assert_allclose(layer.couplings, couplings, atol=1e-4)
    np.testing.assert_allclose(layer.output_lengths, np.linalg.norm(poses, axis=-1).ravel(), atol=1e-4)


def test_served_conv_layers_match_the_oracle(served):
    check_conv_layer(served.url, TINY)
    headers = {"Accept": "application/x-npz"}
    reply = httpx.post(f"{served.url}/v1/routing?model=conv", content=SEVEN.read_bytes(), headers=headers)
    assert np.load(io.BytesIO(reply.content))["conv_layers.0.couplings"].shape == (3, 4, 8, 2)
