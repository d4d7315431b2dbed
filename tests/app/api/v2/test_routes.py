"""The /v2 routes, with Triton's own client."""

import base64
import gzip

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException

from tests.pictures import DIGIT_FILES, SEVEN, digit, encoded, sheet

FILES = [file.read_bytes() for file in DIGIT_FILES[::3]]
INFER = "/v2/models/digits/infer"


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as client:
        yield client


def files_input(files):
    return [triton.InferInput("image", [len(files)], "BYTES").set_data_from_numpy(np.array(files, object))]


def test_health_and_metadata(client, http):
    assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("digits")
    assert not client.is_model_ready("cats") and not client.is_model_ready("digits", "1")
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    metadata = client.get_model_metadata("digits")
    assert client.get_model_metadata("digits", metadata["versions"][0]) == metadata
    assert metadata["outputs"][4] == {"name": "couplings", "datatype": "FP32", "shape": [-1, 3, 1152, 10]}
    assert http.get("/v2/health/ready").json() == {"ready": True}


@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
def test_files_give_every_output(client, predictor, compression):
    inputs = files_input([*FILES, encoded(sheet())])
    result = client.infer("digits", inputs, request_id="r1", request_compression_algorithm=compression)
    assert result.get_response()["id"] == "r1"
    assert result.as_numpy("label").tolist() == [*(b"%d" % d for d in range(10)), b""]
    assert result.as_numpy("status")[-1] == b"blank"
    assert result.as_numpy("attributes")[7] == pytest.approx([*predictor.capsules(SEVEN).attributes.values()], abs=0.01)
    assert result.as_numpy("margins").shape == (11, 0) and not result.as_numpy("attributes")[-1].any()
    for name in ("probabilities", "poses", "couplings", "confidence"):
        np.testing.assert_allclose(result.as_numpy(name)[7], getattr(predictor.routing(SEVEN), name), atol=1e-4)


@pytest.mark.parametrize("binary", [True, False])
def test_pixels_are_fed_as_they_are(client, predictor, binary):
    pixels = np.roll(np.asarray(digit(7)), 3, axis=1)
    tensor = triton.InferInput("image", [1, 1, 28, 28], "FP32")
    tensor.set_data_from_numpy(pixels[None, None] / np.float32(255), binary_data=binary)
    result = client.infer("digits", [tensor], outputs=[triton.InferRequestedOutput("poses", binary_data=binary)])
    assert [output["name"] for output in result.get_response()["outputs"]] == ["poses"]
    expected = predictor.capsules(pixels, preprocess="resize").poses
    np.testing.assert_allclose(result.as_numpy("poses")[0], expected, atol=1e-5)


def test_past_32_images_the_error_says_to_name_outputs(client):
    with pytest.raises(InferenceServerException, match=r"413.*outputs other than `couplings`"):
        client.infer("digits", files_input(FILES * 4))
    result = client.infer("digits", files_input(FILES * 4), outputs=[triton.InferRequestedOutput("label")])
    assert result.as_numpy("label").shape == (40,)


def test_every_output_may_be_named(client):
    names = [output["name"] for output in client.get_model_metadata("digits")["outputs"]]
    result = client.infer("digits", files_input(FILES[:1]), outputs=[*map(triton.InferRequestedOutput, names)])
    assert [output["name"] for output in result.get_response()["outputs"]] == names and len(names) > 5


def test_a_bad_file_is_named_by_its_index(client):
    with pytest.raises(InferenceServerException, match=r"415.*image 1"):
        client.infer("digits", files_input([FILES[0], b"text"]))


def test_plain_json_with_extra_keys(http):
    image = {"name": "image", "datatype": "BYTES", "shape": [1], "data": [base64.b64encode(FILES[4]).decode()]}
    reply = http.post(INFER, json={"model_name": "digits", "inputs": [image], "outputs": [{"name": "label"}]})
    assert reply.json()["outputs"] == [{"name": "label", "datatype": "BYTES", "shape": [1], "data": ["4"]}]


def infer(http, model, file, query="", of_request=None, of_input=None, output="status"):
    image = {"name": "image", "datatype": "BYTES", "shape": [1], "data": [base64.b64encode(file).decode()]}
    asked = {"inputs": [image | {"parameters": of_input}], "parameters": of_request, "outputs": [{"name": output}]}
    reply = http.post(f"/v2/models/{model}/infer{query}", json=asked).json()
    return reply.get("error") or reply["outputs"][0]["data"]


def in_each_place(name, value):
    return [{"query": f"?{name}={value}&tenant=a"}, {"of_request": {name: value}}, {"of_input": {name: value}}]


@pytest.mark.parametrize(("name", "value"), [("ink", "dark"), ("preprocess", "resize")])
def test_a_classifiers_options_are_honoured_wherever_they_stand(http, name, value):
    file = encoded(digit(7).resize((40, 50)))
    expected = http.post(f"/v1/classify?{name}={value}", content=file).json()["probabilities"]
    assert infer(http, "digits", file, output="probabilities") != pytest.approx(expected, abs=1e-4)
    for place in in_each_place(name, value):
        assert infer(http, "digits", file, output="probabilities", **place) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("place", in_each_place("box", "0,0,900,900"), ids=["query", "request", "input"])
def test_a_box_reaches_either_kind_of_model(http, place):
    for model in ("numbers", "digits"):
        assert "0,0,900,900 reaches outside" in infer(http, model, FILES[7], **place)


def test_options_that_cannot_hold_are_refused(http):
    assert "did you mean 'decimals'" in infer(http, "numbers", FILES[7], of_request={"decimal": 1})
    assert "option of /v1/routing" in infer(http, "digits", FILES[7], "?iterations=2")
    assert "given twice" in infer(http, "digits", FILES[7], "?ink=dark", {"ink": "light"})
    image = {"name": "image", "datatype": "FP32", "shape": [1, 1, 28, 28], "data": [0] * 784}
    assert "omit ink" in http.post(f"{INFER}?ink=dark", json={"inputs": [image]}).json()["error"]


def test_the_inflated_size_is_capped(http):
    reply = http.post(INFER, content=gzip.compress(bytes(40 << 20), 1), headers={"Content-Encoding": "gzip"})
    assert (reply.status_code, list(reply.json())) == (413, ["error"])


@pytest.mark.parametrize("size", [len(FILES[4]), 1 << 17, 1 << 20])
def test_a_compressed_body_is_inflated_whole_however_it_arrives(http, size):
    body = gzip.compress(FILES[4].ljust(size, b"\0"))
    headers = {"Content-Encoding": "gzip", "Inference-Header-Content-Length": "0"}
    expected = http.post(INFER, content=FILES[4], headers=headers | {"Content-Encoding": "identity"})
    for content in (body, (body[start : start + 7] for start in range(0, len(body), 7))):
        assert http.post(INFER, content=content, headers=headers).content == expected.raise_for_status().content
    assert "cut short" in http.post(INFER, content=body[:-5], headers=headers).json()["error"]
    assert "not valid gzip" in http.post(INFER, content=body[5:], headers=headers).json()["error"]
    assert http.post(INFER, content=body, headers={"Content-Encoding": "br"}).status_code == 415
