"""The image routes of a real server, driven by httpx."""

import base64
import io

import numpy as np
import pytest
from PIL import Image

from tests.pictures import DIGIT_FILES, SEVEN, encoded, png_header, sheet
from tests.processes import problem_of

PNG = SEVEN.read_bytes()
BASE64 = base64.b64encode(PNG).decode()
NPZ = {"Accept": "application/x-npz"}
NUMBERS = {"probabilities", "poses"}
FIELDS = {
    "classify": {"model", "model_version", "status", "reason", "label", "label_index", "confidence"}
    | {"present", "labels", "probabilities"},
    "capsules": {"poses", "attributes", "margins"},
    "routing": {"softmax_over", "input_grid", "input_lengths", "couplings", "iteration_poses", "conv_layers"},
}


def picture(url):
    assert url.startswith("data:image/png;base64,")
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))


@pytest.mark.parametrize("route", ["classify", "capsules", "routing", "explain"])
def test_every_upload_form_gives_the_same_reply(http, route):
    wrapped = base64.encodebytes(PNG).decode().replace("\n", "\r\n")
    forms = [
        {"files": {"file": ("wrong.jpg", PNG, "text/plain")}},
        {"files": {"file": (None, PNG)}, "data": {"note": "ignored"}},
        *({"json": {"image": text}} for text in (BASE64, f"data:image/gif;base64,{BASE64}", wrapped)),
        {"json": {"image": base64.urlsafe_b64encode(PNG).decode().rstrip("=")}},
        {"content": PNG, "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
        {"content": iter([PNG[:50], PNG[50:]])},
    ]
    expected = http.post(f"/v1/{route}", content=PNG).json()
    assert expected["label"] == "7"
    for form in forms:
        assert http.post(f"/v1/{route}", **form).json() == expected


@pytest.mark.parametrize("image", [PNG, encoded(sheet())], ids=["digit", "blank"])
def test_each_reply_holds_the_one_before(http, image):
    before = {}
    for route, added in FIELDS.items():
        reply = http.post(f"/v1/{route}", content=image).json()
        assert set(reply) == set(before) | added
        for name, value in before.items():
            assert reply[name] == (pytest.approx(np.array(value), abs=1e-5) if name in NUMBERS else value)
        before = reply
    assert np.shape(reply["couplings"]) == (3, 1152, 10) and np.shape(reply["input_lengths"]) == (1152,)
    assert reply["iteration_poses"][-1] == reply["poses"] and reply["input_grid"] == [6, 6, 32]
    assert np.linalg.norm(reply["poses"], axis=1) == pytest.approx(reply["probabilities"], abs=1e-6)


@pytest.mark.parametrize(("model", "axis", "uniform"), [("digits", 2, 1 / 10), ("digits-attention", 1, 1 / 1152)])
@pytest.mark.parametrize("iterations", [1, 3, 10])
def test_couplings_sum_to_one_over_the_models_axis(http, model, axis, uniform, iterations):
    options = {"model": model, "iterations": iterations, "input_poses": True}
    reply = http.post("/v1/routing", content=PNG, params=options).json()
    couplings = np.array(reply["couplings"])
    assert (reply["model"], len(couplings), len(reply["iteration_poses"])) == (model, iterations, iterations)
    assert couplings[0] == pytest.approx(uniform) and couplings.sum(axis) == pytest.approx(1, abs=1e-5)
    assert np.linalg.norm(reply["input_poses"], axis=1) == pytest.approx(reply["input_lengths"], abs=1e-6)
    assert (reply["confidence"] is None) == (iterations != 3)


def test_only_a_reply_that_would_freeze_the_docs_page_is_a_download(http):
    small, large = (http.post(f"/v1/routing?iterations={count}", content=PNG) for count in (1, 10))
    assert "content-disposition" not in small.headers
    assert large.headers["content-disposition"] == 'attachment; filename="reply.json"' and large.json()["label"] == "7"


def test_npz_holds_the_json_fields(http):
    reply = http.post("/v1/routing", content=PNG, headers=NPZ)
    archive, document = np.load(io.BytesIO(reply.content)), http.post("/v1/routing", content=PNG).json()
    assert reply.headers["content-type"] == "application/x-npz"
    assert reply.headers["content-disposition"] == 'attachment; filename="reply.npz"'
    assert document.pop("margins") == {}
    document |= {f"attributes.{name}": value for name, value in document.pop("attributes").items()}
    assert set(archive) == set(document) - {"reason", "conv_layers"}
    for name, array in archive.items():
        assert np.array_equal(array, np.array(document[name], array.dtype))


@pytest.mark.parametrize(
    ("accept", "kind"),
    [("*/*", "json"), ("application/x-npz;q=0", "json"), ("application/json;q=0.5, application/x-npz", "x-npz")],
)
def test_accept_is_weighed(http, accept, kind):
    assert http.post("/v1/classify", content=PNG, headers={"Accept": accept}).headers["content-type"].endswith(kind)


@pytest.mark.parametrize("detail", FIELDS)
def test_a_batch_keeps_its_order_and_survives_a_bad_file(http, detail):
    files = [("file", (f"ü {file.parent.name}.png", file.read_bytes())) for file in DIGIT_FILES[::3]]
    files.insert(4, ("file", ("bad.png", PNG[:80])))
    results = http.post("/v1/batch", params={"detail": detail}, files=files).json()["results"]
    assert [item["index"] for item in results] == list(range(11))
    bad = results.pop(4)
    assert (bad["filename"], bad["status"], bad["code"]) == ("bad.png", "error", "damaged_image") and bad["detail"]
    assert [(item["filename"], item["label"]) for item in results] == [(f"ü {d}.png", str(d)) for d in range(10)]
    assert set(results[0]) == {"index", "filename", *http.post(f"/v1/{detail}", content=PNG).json()}


@pytest.mark.parametrize(("detail", "most"), [("classify", 256), ("routing", 32)])
def test_a_batch_has_a_limit(http, detail, most):
    def post(count):
        return http.post(f"/v1/batch?detail={detail}", files=[("file", PNG)] * count, headers=NPZ)

    assert np.load(io.BytesIO(post(most).content))[f"results.{most - 1}.label"] == "7"
    assert str(most) in problem_of(post(most + 1), 413, "too_large")


def test_explain_and_reconstruct_draw_the_same(http):
    reply = http.post("/v1/explain", content=PNG).json()
    assert picture(reply["input_image"]).shape == (28, 28) and np.shape(reply["contributions"]) == (10, 6, 6)

    def drawn(pose):
        return np.asarray(
            Image.open(io.BytesIO(http.post("/v1/reconstruct", json={"label": "7", "pose": pose}).content))
        )

    assert np.array_equal(drawn(reply["poses"][7]), picture(reply["reconstruction"]))
    assert not np.array_equal(drawn([0.3, *reply["poses"][7][1:]]), picture(reply["reconstruction"]))


def test_the_models_describe_themselves(http):
    models = http.get("/v1/models").json()["models"]
    assert [model["name"] for model in models] == ["digits", "digits-attention", "digits-fast"]
    assert http.get("/v1/models/digits").json() == models[0]
    assert models[0]["receptive_field"] == {"size": 19, "stride": 2, "offset": -1}
    assert models[0]["weights_sha256"][:12] == http.post("/v1/classify", content=PNG).json()["model_version"]
    assert "digits, digits-attention" in problem_of(http.get("/v1/models/cats"), 404, "unknown_model")


MULTIPART = {"Content-Type": "multipart/form-data; boundary=b"}
CUT_FORM = b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\n' + PNG
MISTAKES = {
    "empty": ("classify", {}, 400, "no_image", "empty"),
    "empty file": ("classify", {"files": {"file": b""}}, 400, "no_image", "empty"),
    "wrong field": ("classify", {"files": {"image": PNG}}, 400, "no_image", "'image'"),
    "wrong key": ("classify", {"json": {"file": BASE64}}, 400, "no_image", '"image"'),
    "bad base64": ("classify", {"json": {"image": "!!"}}, 400, "no_image", "base64"),
    "a URL": ("classify", {"json": {"image": "http://localhost/7.png"}}, 400, "no_image", "fetches no URLs"),
    "cut form": ("classify", {"content": CUT_FORM, "headers": MULTIPART}, 400, "no_image", "cut short"),
    "truncated": ("classify", {"content": PNG[:100]}, 400, "damaged_image", "truncated"),
    "text": ("classify", {"content": b"seven"}, 415, "unsupported_format", "not an image"),
    "PDF": ("routing", {"content": b"%PDF-1.7"}, 415, "unsupported_format", "PDF"),
    "many pixels": ("classify", {"content": png_header(9000, 9000)}, 413, "too_large", "9000x9000"),
    "two files": ("classify", {"files": [("file", PNG)] * 2}, 422, "bad_parameter", "/v1/batch"),
    "model": ("classify?model=cats", {"content": PNG}, 404, "unknown_model", "digits, digits-attention"),
    "parameter": ("classify?iterations=2", {"content": PNG}, 422, "bad_parameter", "option of /v1/routing"),
    "unknown": ("classify?x=2", {"content": PNG}, 422, "bad_parameter", "model, ink, box, preprocess"),
    "iterations": ("routing?iterations=11", {"content": PNG}, 422, "bad_parameter", "iterations"),
    "ink": ("explain?ink=dark&preprocess=resize", {"content": PNG}, 422, "bad_parameter", "ink=dark"),
    "short pose": ("reconstruct", {"json": {"label": "7", "pose": [0]}}, 422, "bad_parameter", "16"),
    "label": ("reconstruct", {"json": {"label": "x", "pose": [0] * 16}}, 422, "bad_parameter", "0, 1, 2"),
    "route": ("predict", {"content": PNG}, 404, "not_found", "/docs"),
    "method": ("models", {}, 405, "method_not_allowed", "POST"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_is_named_and_the_service_goes_on(http, mistake):
    route, request, status, code, words = MISTAKES[mistake]
    assert words in problem_of(http.post(f"/v1/{route}", **request), status, code)
    assert http.post("/v1/classify", content=PNG).json()["label"] == "7"
