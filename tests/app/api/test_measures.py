"""A model that measures, on every route and in every command."""

import base64
import csv
import json

import httpx
import numpy as np
import pytest
from PIL import Image

from capsnet.app.client import Client
from capsnet.model import Predictor
from capsnet.model.data.listing import list_samples
from tests.needles import FOLDER, MEASURER, needle, write_needles
from tests.pictures import encoded
from tests.processes import Server, capsnet

NEEDLE = needle(7.5, width=10)


@pytest.mark.parametrize("engine", ["onnx", "torch"])
def test_a_format_3_model_opens_and_measures(engine):
    result = Predictor(MEASURER, engine=engine, device="cpu").capsules(NEEDLE)
    expected = json.loads((FOLDER / "expected.json").read_text())
    assert result.attributes == pytest.approx(expected["attributes"], abs=0.01)
    assert result.margins == pytest.approx(expected["margins"], abs=0.01)
    assert result.attributes == pytest.approx({"reading": 7.5, "width": 10}, rel=0.1) and result.status == "ok"
    assert result.attributes["reading"] == pytest.approx(np.arctan2(*result.poses[0, 1::-1]) / np.pi * 5 % 10, abs=1e-3)


def test_a_thing_with_no_one_angle_is_not_ok():
    cross = np.minimum.reduce([needle(reading) for reading in (0, 2.5, 5, 7.5)])
    predictor = Predictor(MEASURER)
    assert predictor.capsules(cross).margins["reading"] > 2.5 and predictor.classify(cross).status == "uncertain"


def test_every_route_gives_the_values_and_their_margins():
    expected, file = Predictor(MEASURER).capsules(NEEDLE), encoded(Image.fromarray(NEEDLE))
    image = {"name": "image", "shape": [1], "datatype": "BYTES", "data": [base64.b64encode(file).decode()]}
    with Server(MEASURER) as server, Client(server.url) as client, httpx.Client(base_url=server.url) as http:
        for result in (client.capsules(file), client.routing(file), client.explain(file)):
            assert result.attributes == pytest.approx(expected.attributes, abs=0.002)
            assert result.margins == pytest.approx(expected.margins, abs=0.002)
        assert [a["period"] for a in http.get("/v1/models/checkpoint").json()["attributes"]] == [10, None]
        outputs = http.post("/v2/models/checkpoint/infer", json={"inputs": [image]}).json()["outputs"]
    found = {output["name"]: output["data"] for output in outputs}
    wanted = [*expected.attributes.values(), *expected.margins.values(), expected.confidence]
    assert found["attributes"] + found["margins"] + found["confidence"] == pytest.approx(wanted, abs=0.002)


def test_predictions_are_training_data(tmp_path):
    write_needles(tmp_path, 3)
    (tmp_path / "4.png").write_text("no image")
    table = capsnet("predict", tmp_path, "--checkpoint", MEASURER, "--csv", status=1).stdout
    (tmp_path / "predicted.csv").write_text(table)
    first, expected = next(csv.DictReader(table.splitlines())), Predictor(MEASURER).capsules(tmp_path / "0.png")
    samples = list_samples(str(tmp_path / "predicted.csv"), measures=["reading", "width"])
    assert len(samples) == 3 and samples[0].values == pytest.approx(expected.attributes, abs=0.002)
    assert float(first["width_margin"]) == pytest.approx(expected.margins["width"], abs=0.002)


def test_evaluate_reports_each_measure_and_finds_a_wrong_value(tmp_path):
    table = write_needles(tmp_path, 20)
    Image.fromarray(needle(1)).save(tmp_path / "mislabelled.png")
    table.write_text(table.read_text() + "mislabelled.png,6,\n")
    options = ["--checkpoint", MEASURER, "--json", "--mistakes", tmp_path / "worst.csv"]
    reading, width = json.loads(capsnet("evaluate", table, *options).stdout)["measures"]
    assert (
        (reading["images"], width["images"]) == (21, 20) and reading["median_error"] < 0.2 and width["explained"] > 0.8
    )
    worst = next(csv.DictReader((tmp_path / "worst.csv").read_text("utf-8-sig").splitlines()))
    assert (
        worst["path"] == reading["worst"][0] and worst["path"].endswith("mislabelled.png") and worst["reading"] == "6.0"
    )
