import math

import cv2
import numpy as np
import pytest
import torch

from capsnet.model import CapsnetError, Predictor
from capsnet.model.checkpoint.attributes import read_attributes
from capsnet.model.kinds.classifier.training.measures import AttributeLoss, measure, stroke_attributes
from capsnet.model.training import run, train
from tests.pictures import FIXTURES, SEVEN, sheet


def strokes(degrees, thickness, apart):
    """Two parallel strokes on 56x56, whose tops lean right by `degrees`."""
    canvas, lean = np.zeros((560, 560), np.uint8), 200 * math.tan(math.radians(degrees))
    for x in (280 - 5 * apart, 280 + 5 * apart):
        half = 5 * thickness / math.cos(math.radians(degrees))
        corners = [(x + lean - half, 80), (x + lean + half, 80), (x - lean + half, 480), (x - lean - half, 480)]
        cv2.fillPoly(canvas, [np.array(corners, np.int32)], 255)
    return torch.tensor(cv2.resize(canvas, (56, 56), interpolation=cv2.INTER_AREA))[None, None] / 255


@pytest.mark.parametrize(("degrees", "thickness", "apart"), [(0, 3, 10), (20, 5, 16), (-15, 4, 20)])
def test_the_measures_of_known_strokes(degrees, thickness, apart):
    [[slant, found, width]] = measure(strokes(degrees, thickness, apart)).tolist()
    assert slant == pytest.approx(degrees, abs=0.5) and found == pytest.approx(thickness, rel=0.1)
    assert width == pytest.approx(apart + thickness, abs=1.5)  # two resamplings soften the edges


def test_a_pose_that_names_its_image_costs_nothing_and_reads_back():
    attributes, image = stroke_attributes(56), strokes(20, 5, 16)
    named = (measure(image)[0] - torch.tensor([a.offset for a in attributes])) / torch.tensor(
        [a.scale for a in attributes]
    )
    pose = 0.8 * torch.cat([named, (1 - named.square().sum()).sqrt()[None], torch.zeros(12)])
    assert AttributeLoss(attributes)(pose[None], image, None, torch.tensor([True])).item() == pytest.approx(0, abs=1e-9)
    assert [*read_attributes(attributes, pose.numpy())["attributes"].values()] == pytest.approx(
        measure(image)[0].tolist(), abs=1e-2
    )


def test_replies_read_the_winning_pose_and_nothing_else(http):
    reply = http.post("/v1/capsules", content=SEVEN.read_bytes()).json()
    pose = np.array(reply["poses"][7]) / reply["probabilities"][7]
    named = http.get("/v1/models/digits").json()["attributes"]
    assert [(a["name"], a["unit"]) for a in named] == [
        ("slant", "degrees"),
        ("thickness", "pixels"),
        ("width", "pixels"),
    ]
    expected = {a["name"]: a["offset"] + a["scale"] * pose[a["dimension"]] for a in named}
    assert reply["attributes"] == pytest.approx(expected, abs=1e-2)


def test_a_blank_and_a_model_without_names_have_none(predictor, own_model):
    assert predictor.capsules(sheet()).attributes == Predictor(own_model).capsules(SEVEN).attributes == {}


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"preprocess": "digit", "attributes": True}, True),
        ({"preprocess": "digit"}, False),
        ({"init": "digits-fast", "capsule_types": 3}, True),
        ({"init": "digits-fast", "preprocess": "resize"}, False),
    ],
)
def test_a_run_names_its_poses_if_asked_or_if_its_start_did(tmp_path, monkeypatch, options, named):
    monkeypatch.setattr(run, "finish", lambda trainer, *_: cards.append(trainer.assess().card))
    cards = []
    train(FIXTURES / "digits", tmp_path, epochs=1, **options)
    assert len(cards[0].attributes) == 3 * named
    assert cards[0].architecture.input_grid[2] == options.get("capsule_types", 8 if "init" in options else 32)


def test_attributes_need_digit_normalisation(tmp_path):
    with pytest.raises(CapsnetError, match="needs --preprocess digit"):
        train(FIXTURES / "digits", tmp_path, attributes=True)


@pytest.mark.parametrize("pose", [[0.2] * 15, [np.nan] * 16, "seven", np.zeros((10, 16))])
def test_a_bad_pose_is_named(predictor, pose):
    with pytest.raises(CapsnetError, match="a pose is 16 numbers"):
        predictor.reconstruct("7", pose)
