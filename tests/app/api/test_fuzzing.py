"""Whatever is sent, the answer is a result or a named mistake."""

import json
import subprocess
import sys
from contextlib import suppress

import httpx
from hypothesis import given
from hypothesis import strategies as st

from capsnet.app.api.uploads import unpack
from capsnet.app.api.v2 import messages
from capsnet.model import CapsnetError
from tests.pictures import digit, encoded

PICTURES = [encoded(digit(3), name) for name in ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "PPM", "AVIF")]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["image", "data", "name"]), inner),
    max_leaves=8,
)


def multipart(files):
    request = httpx.Request(
        "POST", "http://test", files=files, headers={"Content-Type": "multipart/form-data; boundary=edge-1f2e"}
    )
    return request.read(), request.headers["content-type"]


@st.composite
def damaged(draw, original):
    data = bytearray(draw(original))
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, min(len(data), 200)))
        data[at : at + draw(st.integers(0, 4))] = draw(st.binary(max_size=4))
    return bytes(data)


@given(st.lists(st.binary() | st.sampled_from([b"\r\n", b"\r\n--edge-1f", b"--\r\n\r\n"]), min_size=1, max_size=5))
def test_a_multipart_body_returns_its_files(contents):
    uploads = unpack(*multipart([("file", content) for content in contents]), most=5).files
    assert [upload.content for upload in uploads] == contents


@given(
    damaged(st.just(multipart({"file": ("a.png", b"abc")})[0]))
    | st.binary()
    | JSON.map(lambda v: json.dumps(v).encode()),
    st.sampled_from(["multipart/form-data; boundary=edge-1f2e", "application/json"])
    | st.text(st.characters(max_codepoint=255)).map("multipart/form-data;{}".format),
)
def test_any_body_is_unpacked_or_refused(body, content_type):
    with suppress(CapsnetError):
        assert all(isinstance(upload.content, bytes) for upload in unpack(body, content_type, most=3).files)


@given(
    st.fixed_dictionaries(
        {
            "name": st.just("image"),
            "datatype": st.sampled_from(["BYTES", "FP32"]),
            "shape": st.sampled_from([[1], [2], [1, 1, 2, 2]]) | st.lists(st.integers(-1, 2**32), max_size=5),
        },
        optional={"data": st.lists(JSON, max_size=4), "parameters": st.just({"binary_data_size": 16})},
    ),
    st.just(b"") | st.binary(min_size=16, max_size=16),
)
def test_any_tensor_is_read_or_refused(tensor, binary):
    header = json.dumps({"inputs": [tensor]}).encode()
    with suppress(CapsnetError):
        request, rest = messages.parse_request(header + binary, str(len(header)))
        [image] = request.inputs
        is_files = image.datatype == "BYTES"
        values = messages.read_files(image, rest) if is_files else messages.read_pixels(image, rest, [1, 2, 2])
        assert len(values) == tensor["shape"][0]


@given(damaged(st.sampled_from(PICTURES)))
def test_a_damaged_picture_is_never_a_server_error(http, file):
    assert http.post("/v1/classify", content=file).status_code in (200, 400, 413, 415)


def test_schemathesis_finds_no_fault(server, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = ["--checks", checks, "--seed", "0", "--max-examples", "20", "--phases", "examples,coverage,fuzzing"]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "Tested: 14" in done.stdout, done.stdout + done.stderr
