import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import ExifTags, Image

from benchmarks.costly import blank_png
from capsnet.model import CapsnetError, Predictor
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.images import decode
from capsnet.model.kinds.finder import maps
from capsnet.model.kinds.finder.card import Framing
from capsnet.model.kinds.finder.task import FindQuery
from capsnet.model.tasks.base import Model
from tests.arrows import FINDER, THREE, Arrow, assert_finds, picture, scattered
from tests.pictures import encoded
from tests.pretend_cuda import pretend_cuda


@pytest.fixture(scope="module")
def finder():
    return Predictor(FINDER)


def framed(framing, image, **options):
    checkpoint = Checkpoint.open(FINDER)
    task = FindQuery(**options).task(Model(replace(checkpoint, card=replace(checkpoint.card, framing=framing))))
    return task.run(task.open(image))


def enlarged(arrows, factor):
    return [Arrow(label, x * factor, y * factor, angle, length * factor) for label, x, y, angle, length in arrows]


@pytest.mark.parametrize(
    ("engine", "device"), [("onnx", "cpu"), ("torch", "cpu"), pytest.param("torch", "cuda", marks=pytest.mark.cuda)]
)
def test_the_stored_finder_answers_as_it_did(engine, device):
    finding = Predictor(FINDER, engine=engine, device=device).find(picture())
    assert_finds(finding, THREE)
    assert finding.counts == {"blue": 1, "red": 2} and finding.maps is None
    for name, expected in json.loads(FINDER.with_name("expected.json").read_text()).items():
        np.testing.assert_allclose(getattr(finding, name), expected, atol=0.11 if name == "centres" else 0.01)


def test_the_torch_engine_finds_on_a_gpu(finder):
    with pretend_cuda() as kernels:
        finding = Predictor(FINDER, device="cuda").find(picture(), couplings=True)
    assert kernels.launches.total() > 20
    np.testing.assert_allclose(finding.poses, finder.find(picture()).poses, atol=1e-4)


@pytest.mark.parametrize("size", [(200, 130), (1, 1), (3000, 2)])
def test_an_empty_picture_has_a_count_of_nothing(finder, size):
    finding = finder.find(picture([], size), maps=True, couplings=True)
    assert (finding.status, finding.count, finding.counts, finding.objects) == ("ok", 0, {"blue": 0, "red": 0}, [])


def test_maps_and_couplings_show_where_the_things_are(finder):
    finding = finder.find(picture(), maps=True, couplings=True)
    assert finding.maps.shape == (2, *np.ceil(np.divide((130, 200), finding.cell_size)).astype(int))
    for thing, j in zip(finding.objects, finding.label_indices, strict=True):
        left, top, right, bottom = (np.array(thing.window) / finding.cell_size).round().astype(int)
        assert finding.maps[j, top:bottom, left:right].max() == pytest.approx(thing.probability, abs=1e-3)
        assert thing.couplings.shape == (3, np.prod(finding.input_grid), 3)
        np.testing.assert_allclose(thing.couplings.sum(axis=2), 1, atol=1e-5)


def test_a_threshold_cuts_the_list_of_the_likeliest_first(finder):
    probabilities = finder.find(picture()).probabilities
    assert (np.diff(probabilities) < 0).all()
    assert finder.find(picture(), threshold=float(probabilities[1:].mean())).count == 2


def test_touching_things_are_two(finder):
    pair = [Arrow("red", 60, 60, 45), Arrow("red", 80, 40, 45)]  # the tip of one lies on the other
    assert_finds(finder.find(picture(pair)), pair)


def test_no_count_is_capped_and_no_small_thing_is_lost_to_decoding(finder, monkeypatch):
    monkeypatch.setattr(decode, "KEPT_PIXELS", 50_000)
    arrows = scattered(size := (1300, 800))
    assert len(arrows) > 400
    assert_finds(finder.find(encoded(picture(arrows, size))), arrows, within=0.3)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "LA", "P"])
def test_a_huge_picture_is_decoded_as_any_other(monkeypatch, orientation, mode):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 30, 4), np.uint8))
    file, box = encoded(noise.convert(mode), exif=exif), (2, 3, 15, 19) if orientation % 3 else None
    expected = np.atleast_3d(decode.decode(decode.open_image(file), box=box).pixels).astype(int)
    monkeypatch.setattr(decode, "KEPT_PIXELS", 10)
    monkeypatch.setattr(decode, "_BAND", 100)
    pixels = decode.decode(decode.open_image(file), box=box, kept_pixels=np.inf).pixels
    assert pixels.shape[:2] == expected.shape[:2] and np.abs(np.atleast_3d(pixels) - expected).max() <= 1


def test_every_form_of_a_picture_gives_its_things(finder):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    turned = encoded(picture().transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif, quality=95)
    pixels, drawing = np.asarray(picture()), picture(paper=(0, 0, 0, 0))
    forms = [turned, pixels, pixels / 255, pixels.astype(np.uint16) * 257, drawing, encoded(drawing)]
    for finding in finder.find_many(forms):
        assert_finds(finding, THREE)


@pytest.mark.parametrize("form", [lambda image: encoded(image, "JPEG"), encoded, np.asarray])
def test_a_box_keeps_the_scale_and_the_places_of_the_whole(form):
    arrows = enlarged(THREE, 5)
    image, relative = form(picture(arrows, (1000, 650))), Framing(0.16, relative=True)
    assert_finds(framed(relative, image), arrows)
    assert_finds(framed(relative, image, box=(400, 100, 950, 600)), arrows[1:])


def test_thing_size_replaces_the_framing(finder):
    assert_finds(finder.find(picture(arrows := enlarged(THREE, 4), (800, 520)), thing_size=128), arrows)
    assert finder.find(picture(), thing_size=1e6).count == 0


def test_a_thing_is_found_once_among_several_scales():
    arrows = [*THREE, Arrow("blue", 300, 150, 40, 64), Arrow("red", 120, 260, 200, 128)]
    finding = framed(Framing(32, False, (1, 0.5, 0.25)), picture(arrows, (400, 360)), maps=True)
    lengths = np.array([thing.attributes["length"] for thing in finding.objects])
    for arrow in arrows:  # this finder learned one scale, so it also takes a large arrow's parts for small ones
        near = np.hypot(*(finding.centres - (arrow.x, arrow.y)).T) < 0.3 * arrow.length
        assert np.sum(near & (np.abs(np.log(lengths / arrow.length)) < 0.4)) == 1
    assert finding.maps[1, 30:35, 13:17].max() > 0.3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"thing_size": 1}, "over the limit of 200,000,000: check thing_size"),
        ({"maps": True, "thing_size": 8}, "the maps would hold"),
        ({"threshold": 0}, "threshold must be"),
        ({"thing_size": float("nan")}, "thing_size must be"),
    ],
)
def test_what_is_past_a_limit_is_refused_from_the_header(finder, options, message):
    with pytest.raises(CapsnetError, match=message):
        finder.find(blank_png(3000, 3000)[:100], **options)


def test_too_many_things_are_an_error_that_spoils_no_other_picture(finder, monkeypatch):
    monkeypatch.setattr(maps, "MOST_CAPSULES", 200)
    crowd, three = finder.find_many([picture(scattered((480, 480)), (480, 480)), picture()])
    assert (crowd.code, three.count) == ("too_large", 3)
