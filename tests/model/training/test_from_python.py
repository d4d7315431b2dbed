"""`train` and `save_checkpoint`, and images that hold several classes."""

import csv
import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from capsnet.app.client import Client
from capsnet.model import CapsnetError, Predictor
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.data.in_memory import array_labels, array_samples
from capsnet.model.data.listing import list_samples
from capsnet.model.nn import CapsuleNetwork, route
from capsnet.model.training import run, save_checkpoint, train
from tests.bars import LABELS, QUICK, bars, showing
from tests.pictures import DIGIT_FILES, SEVEN
from tests.processes import Server, capsnet


def test_replies_hold_all_the_classes_present_or_none(several):
    with Server(several) as server, Client(server.url) as client:
        two, none = client.classify_many([showing("top", "bottom"), showing()])
    assert (two.status, set(two.present), two.present[0]) == ("ok", {"top", "bottom"}, two.label)
    assert two.labels == tuple(LABELS) and two.confidence > 0.8
    assert (none.status, none.reason, none.present) == ("uncertain", "no_class", ())


def test_each_present_class_is_drawn_alone_and_in_its_own_colour(several, tmp_path):
    predictor, image = Predictor(several), showing("top", "bottom")
    top = predictor.reconstruct("top", predictor.capsules(image).poses[0])
    assert top[2:4, 4:12].min() > 200 and top[8:].max() < 50
    Image.fromarray(image).save(tmp_path / "two.png")
    capsnet("explain", tmp_path / "two.png", "--checkpoint", several, "--out", tmp_path / "figure.png")
    with Image.open(tmp_path / "figure.png") as figure:
        redder = sorted(np.subtract(*figure.getpixel((1580, 170 + 35 * row))[::2]) for row in (3, 13))
    assert redder[0] < -100 and redder[1] > 100


def write_table(folder, images, present):
    with (folder / "labels.csv").open("w", newline="") as file:
        rows = ([f"{k}.png", *row.astype(int)] for k, row in enumerate(present))
        csv.writer(file).writerows([["path", *LABELS], *rows])
    for k, image in enumerate(images):
        Image.fromarray(image).save(folder / f"{k}.png")
    return folder / "labels.csv"


def test_an_answer_is_right_only_with_every_class(several, tmp_path):
    images = [showing("top", "middle"), showing("top", "middle"), showing(), showing("bottom")]
    table = write_table(tmp_path, images, np.array([[1, 1, 0], [1, 0, 1], [0, 0, 0], [0, 0, 1]]))
    # Without its list of training images, since these pictures are too simple to be new.
    model = shutil.copytree(several, tmp_path / "model", ignore=shutil.ignore_patterns("splits.csv"))
    options = ["--checkpoint", model, "--json", "--mistakes", tmp_path / "wrong.csv"]
    report = json.loads(capsnet("evaluate", table, *options).stdout)
    assert (report["error"], report["class_errors"]) == (0.25, [0, 0, 0.5])
    assert report["confusion"] == [[2, 0, 0], [0, 1, 0], [0, 1, 1]]
    assert '"bottom, top","middle, top"' in (tmp_path / "wrong.csv").read_text("utf-8-sig")
    assert (
        "middle" in (line := capsnet("predict", tmp_path / "0.png", "--checkpoint", several).stdout) and "top" in line
    )


def test_a_table_with_a_column_for_each_class_trains_and_is_listed_again(tmp_path):
    table = write_table(tmp_path, *bars(160)[:2])
    out = train(table, tmp_path / "out", epochs=10, decoder=False, augment="none", **QUICK)
    assert set(Predictor(out).classify(showing(*LABELS)).present) == set(LABELS)
    given, listed = ({s.source.name: {*s.labels} for s in list_samples(str(f))} for f in (table, out / "splits.csv"))
    assert given == listed and set() in given.values()


def test_other_arrays_are_another_run(several):
    options = {"labels": LABELS, "epochs": 12, "augment": "none", "resume": True, **QUICK}
    assert train(bars(240), several, on_epoch=pytest.fail, **options) == several
    with pytest.raises(CapsnetError, match="another command"):
        train(bars(240, seed=1), several, **options)


def test_tensors_and_bytes_are_the_same_images(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "finish", lambda trainer, *_: runs.append(trainer.data))
    runs, images, targets = [], np.random.default_rng(0).integers(256, size=(8, 16, 16, 3), dtype=np.uint8), [0, 1] * 4
    for k, form in enumerate((images, torch.tensor(images).permute(0, 3, 1, 2) / 255)):
        train((form, torch.tensor(targets)), tmp_path / str(k), validation=(form[:2], targets[:2]), epochs=1, **QUICK)
    assert np.array_equal(runs[0].images, runs[1].images) and runs[0].validation.tolist() == [8, 9]


def test_palette_images_and_any_tensors_are_converted():
    red = Image.new("P", (16, 16), 1)
    red.putpalette([0, 0, 0, 255, 0, 0])
    half = torch.full((3, 16, 16), 0.5, dtype=torch.bfloat16, requires_grad=True)
    first, second = array_samples(([red, half], torch.tensor([0.0, 1], requires_grad=True)), ("a", "b"), "train")
    assert first.source[0, 0].tolist() == [255, 0, 0] and (second.source == 128).all() and second.label == "b"


IMAGES = np.zeros((4, 16, 16), np.uint8)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ((IMAGES, [[0], [0, 1], [1], [1]]), {}, "differ in length"),
        ((IMAGES, [0, 0, 0, 0]), {}, "at least 2 classes"),
        ((IMAGES, None), {"values": {"size": [1, 2]}}, "must be 4 numbers"),
        ((IMAGES, [0, 1]), {}, "a target for each image"),
        ((IMAGES - 0.5, [0, 1, 0, 1]), {}, "floats from 0 to 1"),
        ((IMAGES.reshape(4, -1), [0, 1, 0, 1]), {}, r"not \[256\]"),
        ((IMAGES, ["a", "b", "a", "b"]), {}, "a class's index"),
        ((IMAGES, [0, 1, 2, 1]), {"labels": ["a", "b"]}, "from 0 to 1, not from 0 to 2"),
        ((IMAGES, [0, 1, 0, 1]), {"epoch": 3}, "unknown option 'epoch'"),
        ((IMAGES, [0, 1, 0, 1]), {"epochs": 0}, "bad option epochs=0"),
        ((IMAGES, [0, 1, 0, 1]), {"preset": "reader"}, "not on arrays"),
        (bars(30), {"augment": "photo"}, "must stay aligned"),
        ("mnist", {"labels": ["a", "b"]}, "go with arrays"),
    ],
)
def test_a_mistake_is_named(tmp_path, data, options, message):
    with pytest.raises(CapsnetError, match=message):
        train(data, tmp_path, **options)


def digits():
    images = np.stack([np.asarray(Image.open(file)) for file in DIGIT_FILES])
    return torch.tensor(images)[:, None] / 255, torch.tensor([int(file.parent.name) for file in DIGIT_FILES])


def test_a_saved_network_serves_on_every_route_and_is_left_as_it_was(tmp_path):
    network, (images, targets) = CapsuleNetwork.from_checkpoint().train(), digits()
    network.classes.iterations = 2
    folder = save_checkpoint(network, tmp_path / "own", labels=list("abcdefghij"), validation=(images, targets))
    assert network.training and Checkpoint.open(folder).card.validation_error == 0
    with Server(folder) as server, Client(server.url) as client:
        routing, explained = client.routing(SEVEN, preprocess="resize"), client.explain(SEVEN)
        assert np.array_equal(client.reconstruct("h", explained.poses[7]), explained.reconstruction)
    assert (routing.label, routing.status, len(routing.couplings)) == ("h", "ok", 2)
    np.testing.assert_allclose(
        routing.poses, network.eval()(images[[DIGIT_FILES.index(SEVEN)]]).poses[0].detach(), atol=1e-4
    )
    with pytest.raises(CapsnetError, match="overwrite=True"):
        save_checkpoint(network, folder, validation=(images, targets))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda network: setattr(network.classes, "routing", route), "routing function of 'classes'"),
        (lambda network: network.stem.__setitem__(2, torch.nn.GELU()), "'stem.2'"),
        (lambda network: setattr(network, "stem", torch.nn.Conv2d(1, 64, 21)), "'stem'"),
        (lambda network: network.stem.register_forward_pre_hook(lambda _, x: 1 - x[0]), "a hook"),
        (lambda network: network.classes.W.data.fill_(torch.nan), "'classes.W' are not finite"),
    ],
)
def test_what_a_card_cannot_describe_is_refused_by_name(tmp_path, change, message):
    change(network := CapsuleNetwork.from_checkpoint())
    with pytest.raises(CapsnetError, match=message):
        save_checkpoint(network, tmp_path / "own", validation=digits())
    with pytest.raises(CapsnetError, match="not a Sequential"):
        save_checkpoint(torch.nn.Sequential(network), tmp_path / "own", validation=digits())
    assert not list(tmp_path.glob("own/*"))


def test_arrays_with_no_targets_have_the_class_object():
    assert array_labels((IMAGES, None), None) == ("object",)
