"""A finder behind a real server, by every way in."""

import asyncio
import io
import shutil
import signal
from dataclasses import replace

import httpx
import numpy as np
import pytest
import tritonclient.http as triton

from benchmarks.costly import blank_png
from capsnet.app.client import AsyncClient, Client
from capsnet.model import Finding, Predictor, Thing
from capsnet.model.checkpoint.folder import Checkpoint
from tests.arrows import FINDER, THREE, assert_finds, picture
from tests.pictures import encoded
from tests.processes import Server, eventually, problem_of

ARROWS, EMPTY = encoded(picture()), encoded(picture([]))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return shutil.copytree(FINDER, tmp_path_factory.mktemp("finder") / "arrows")


@pytest.fixture(scope="module")
def server(folder):
    with Server("digits-fast", folder) as server:
        yield server


@pytest.fixture(scope="module")
def http(server):
    with httpx.Client(base_url=server.url, timeout=60) as client:
        yield client


def test_the_reply_is_as_the_schema_says_and_is_counted(server, http):
    before = server.metric("capsnet_answers_total", model="arrows")
    reply, schemas = (
        http.post("/v1/find", content=ARROWS).json(),
        http.get("/openapi.json").json()["components"]["schemas"],
    )
    assert (reply["model"], reply["count"], reply["counts"]) == ("arrows", 3, {"blue": 1, "red": 2})
    assert [*reply] == schemas["Finding"]["required"] and [*reply["objects"][0]] == schemas["Thing"]["required"]
    assert server.metric("capsnet_answers_total", model="arrows") == before + 1
    [listed] = http.get("/v1/models").json()["finders"]
    assert listed == http.get("/v1/models/arrows").json()
    assert (listed["labels"], listed["angle"]["period"]) == (["blue", "red"], 360)


def test_the_clients_give_what_the_predictor_does(server):
    options = {"box": (10, 0, 200, 130), "threshold": 0.4, "thing_size": 32.5, "maps": True, "couplings": True}
    expected = Predictor(FINDER).find(ARROWS, **options)

    async def awaited():
        async with AsyncClient(server.url) as client:
            return [await client.find(ARROWS, **options), *await client.find_many([ARROWS], **options)]

    with Client(server.url) as client:
        batched, failure = client.find_many([ARROWS, b"text"], **options)
        for finding in (client.find(picture(), **options), batched, *asyncio.run(awaited())):
            assert isinstance(finding, Finding) and isinstance(finding.objects[0], Thing)
            assert_finds(finding, THREE)
            np.testing.assert_array_equal(finding.maps, expected.maps)
            np.testing.assert_array_equal(finding.poses, expected.poses)
            np.testing.assert_array_equal(finding.objects[2].couplings, expected.objects[2].couplings)
    assert failure.code == "unsupported_format"


def test_a_batch_comes_as_an_archive(http):
    files, headers = [("file", ARROWS), ("file", EMPTY)], {"accept": "application/x-npz"}
    arrays = np.load(io.BytesIO(http.post("/v1/batch?detail=find&maps=true", files=files, headers=headers).content))
    assert (arrays["results.0.counts.red"], arrays["results.1.count"], len(arrays["results.1.maps"])) == (2, 0, 2)
    assert arrays["results.0.objects.2.box"].shape == (4,) and arrays["results.0.objects.2.pose"].shape == (16,)


def test_tritons_client_gets_padded_tensors(server, http):
    image, expected = triton.InferInput("image", [2], "BYTES"), Predictor(FINDER).find(ARROWS)
    image.set_data_from_numpy(np.array([EMPTY, ARROWS], object))
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as client:
        result = client.infer("arrows", [image], parameters={"maps_of_mine": 1, "box": "0,0,200,130"})
    assert result.as_numpy("count").tolist() == [0, 3] and result.as_numpy("counts").tolist() == [[0, 0], [1, 2]]
    for name in ("label_indices", "probabilities", "uncertain", "centres", "boxes", "angles", "margins", "poses"):
        np.testing.assert_array_equal(result.as_numpy(name), [0 * getattr(expected, name), getattr(expected, name)])
    nothing = http.post("/v2/models/arrows/infer", content=EMPTY, headers={"Inference-Header-Content-Length": "0"})
    assert b'"name":"boxes","datatype":"FP32","shape":[1,0,4]' in nothing.content


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("find?threshold=nan", 422, "threshold"),
        ("find?thing_size=inf", 422, "thing_size"),
        ("find?ink=dark", 422, "an option of /v1/classify"),
        ("find?box=0,0,9000,10", 422, "reaches outside"),
        ("classify?model=arrows", 422, "use it with /v1/find"),
        ("find?thing_size=1", 413, "check thing_size"),
    ],
)
def test_mistakes_are_named(http, path, status, message):
    reply = http.post(f"/v1/{path}", content=blank_png(600, 600))
    assert message in problem_of(reply, status, "too_large" if status == 413 else "bad_parameter")


def test_a_finder_is_reloaded(server, http, folder):
    def reload(checkpoint):
        count = len(server.logged(message="reloaded"))
        checkpoint.write(folder)
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: len(server.logged(message="reloaded")) > count)
        return httpx.post(f"{server.url}/v1/find", content=ARROWS, timeout=60).json()["counts"]

    old = Checkpoint.open(FINDER)
    assert reload(replace(old, card=replace(old.card, labels=("one", "two")))) == {"one": 1, "two": 2}
    assert reload(old) == {"blue": 1, "red": 2}
