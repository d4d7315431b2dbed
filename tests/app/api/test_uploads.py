"""Bodies as ordinary clients send them, and bodies that would cost much to parse."""

import base64
import gzip
import json
import random

import pytest

from capsnet.app.api.uploads import from_base64
from tests.pictures import SEVEN
from tests.processes import problem_of

PNG = SEVEN.read_bytes()
TEXT = base64.b64encode(PNG).decode()


@pytest.mark.parametrize(
    "body",
    [
        {
            "files": {"file": PNG},
            "data": {"model": "digits-attention", "iterations": "2", "input_poses": "true", "ink": ""},
        },
        {
            "json": {
                "image": TEXT,
                "model": "digits-attention",
                "iterations": 2,
                "input_poses": True,
                "ink": None,
                "id": 5,
            }
        },
    ],
    ids=["multipart", "json"],
)
def test_options_may_come_in_the_body(http, body):
    expected = http.post("/v1/routing?model=digits-attention&iterations=2&input_poses=true", content=PNG).json()
    assert http.post("/v1/routing", **body).json() == expected
    assert (
        http.post("/v1/batch?iterations=2", **{**body, **with_detail(body)}).json()["results"][0]["poses"]
        == expected["poses"]
    )
    assert "given twice" in problem_of(http.post("/v1/routing?model=digits", **body), 422, "bad_parameter")


@pytest.mark.parametrize(
    ("route", "name", "advice"),
    [
        ("read", "decimal", "did you mean 'decimals'"),
        ("read", "bbox", "did you mean 'box'"),
        ("classify", "Model", "did you mean 'model'"),
        ("classify", "ikn", "did you mean 'ink'"),
        ("routing", "inputPoses", "did you mean 'input_poses'"),
        ("batch", "details", "did you mean 'detail'"),
        ("capsules", "iterations", "an option of /v1/routing"),
        ("classify", "digits", "an option of /v1/read"),
        ("classify", "detail", "an option of /v1/batch"),
        ("read", "reference", "an option of /v1/form"),
    ],
)
def test_an_option_that_would_have_no_effect_is_refused(http, route, name, advice):
    for request in (
        {"files": {"file": PNG}, "data": {name: "2"}},
        {"json": {"image": TEXT, name: 2}},
        {"content": PNG, "params": {name: 2}},
    ):
        detail = problem_of(http.post(f"/v1/{route}", **request), 422, "bad_parameter")
        assert repr(name) in detail and advice in detail


def test_a_clients_own_fields_are_ignored(http):
    own = dict.fromkeys(["id", "imageId", "filename", "link", "label", "model_name", "digest", "date"], "x")
    own["iterations"] = ""
    for request in ({"files": {"file": PNG, "metadata": b"{}"}, "data": own}, {"json": {"image": TEXT, **own}}):
        assert http.post("/v1/read", **request).json()["text"] == "7"


@pytest.mark.parametrize("name", ["file2", "files", "file[]", "image"])
def test_a_further_image_is_not_lost_under_another_name(http, name):
    assert repr(name) in problem_of(http.post("/v1/batch", files={"file": PNG, name: PNG}), 422, "bad_parameter")


def with_detail(body):
    return {part: value | {"detail": "routing"} for part, value in body.items() if part != "files"}


@pytest.mark.parametrize(
    "body",
    [
        {"content": TEXT},
        {"content": f"data:image/png;base64,{TEXT}"},
        {"data": {"image": TEXT}},
        {"files": {"file": (None, TEXT)}},
    ],
    ids=["bare", "data URL", "urlencoded", "in the field"],
)
def test_base64_in_the_wrong_place_is_told_where_to_go(http, body):
    assert '{"image":' in problem_of(http.post("/v1/classify", **body), 415, "unsupported_format")


@pytest.mark.parametrize(
    "values", ["[0]," * 200_000, "0," * 2_100_000, '"a",' * 60_000], ids=["lists", "numbers", "texts"]
)
def test_json_of_too_many_parts_is_refused_before_it_is_parsed(http, values):
    cut_short = f'{{"inputs": [{{"data": [{values}'.encode()
    for route in ("classify", "reconstruct"):
        reply = http.post(f"/v1/{route}", content=cut_short, headers={"Content-Type": "application/json"})
        assert "too many values" in problem_of(reply, 413, "too_large")
    reply = http.post("/v2/models/digits/infer", content=gzip.compress(cut_short), headers={"Content-Encoding": "gzip"})
    assert reply.status_code == 413


def test_tritons_raw_binary_request(http):
    reply = http.post("/v2/models/digits/infer", content=PNG, headers={"Inference-Header-Content-Length": "0"})
    split = int(reply.headers["Inference-Header-Content-Length"])
    assert json.loads(reply.content[:split])["outputs"][0]["parameters"] == {"binary_data_size": 5}
    assert reply.content[split : split + 5] == b"\1\0\0\0" + b"7"


def test_the_protocols_root_may_end_in_a_slash(http):
    assert http.get("/v2/").json() == http.get("/v2").json()


@pytest.mark.parametrize("size", [3 << 16, 700_000, 700_001, 700_002])
def test_long_base64_is_decoded_whole(size):
    file = random.Random(size).randbytes(size)
    assert from_base64(base64.encodebytes(file).decode()) == file
    assert from_base64("data:;base64," + base64.urlsafe_b64encode(file).decode().rstrip("=")) == file
