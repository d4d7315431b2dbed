"""Training with `--measure` and `--turn`. Most runs start from the tiny model among the fixtures."""

import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from capsnet.model import CapsnetError
from capsnet.model.checkpoint.attributes import Attribute
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.images.decode import open_image
from capsnet.model.images.preprocess import prepare
from capsnet.model.kinds.classifier.task import ClassifyQuery
from capsnet.model.kinds.classifier.training import hyperparameters
from capsnet.model.kinds.classifier.training.augmentation import turn
from capsnet.model.kinds.classifier.training.measures import AttributeLoss, turned
from capsnet.model.kinds.classifier.training.trainer import ClassifierTrainer
from capsnet.model.kinds.classifier.training.validation import _likely_cause
from capsnet.model.recipe import Recipe
from capsnet.model.tasks.base import run_each
from capsnet.model.training import run, train
from capsnet.model.training.hardware import Hardware, claim_hardware
from capsnet.model.training.state import read_progress
from capsnet.model.training.trainer import RunInputs
from capsnet.model.training.validation import live_model
from tests.needles import FOLDER, MEASURER, needle, needles, write_needles
from tests.pictures import FIXTURES
from tests.pretend_cuda import on_gpu, pretend_cuda

CPU = Hardware(torch.device("cpu"), bfloat16=False)
READING = Attribute("reading", 0, "", 1 / 0.6, 0, period=10, turning="clockwise", margins=(5,))
WIDTH = Attribute("width", 2, "", 10, 8, margins=(8,))


@pytest.fixture
def trainers(monkeypatch):
    """Collects the trainers of runs with short epochs, in place of the slow export."""
    monkeypatch.setattr(hyperparameters, "_LEAST_IN_EPOCH", 100)
    monkeypatch.setattr("capsnet.model.kinds.classifier.training.validation._TURNED", 100)
    monkeypatch.setattr(run, "check_exporter", lambda: None)
    monkeypatch.setattr(run, "finish", lambda trainer, *_: found.append(trainer))
    found = []
    return found


def readings_of(images):
    """From the ink's centre of mass."""
    ink, places = 1 - images[:, 0], torch.arange(16) - 7.5
    return torch.atan2(ink.sum(dim=1) @ places, -ink.sum(dim=2) @ places) / (2 * torch.pi) * 10


@pytest.mark.parametrize(("turning", "sign"), [("clockwise", 1), ("anticlockwise", -1)])
def test_a_value_turns_with_its_image_and_another_stays(turning, sign):
    torch.manual_seed(0)
    images, values = torch.tensor(needle(2))[None, None].repeat(64, 1, 1, 1) / 255, torch.tensor([[sign * 2.0, 8]] * 64)
    images, values = turned((replace(READING, turning=turning), WIDTH), images, values)
    assert READING.distance(sign * readings_of(images), values[:, 0]).max() < 0.6
    assert values[:, 0].std() > 2 and (values[:, 1] == 8).all()


def test_corners_and_borders_give_no_angle_away():
    """A mark in one corner is found in every quarter alike, whatever the turn."""
    torch.manual_seed(0)
    images = torch.zeros(800, 1, 32, 32)
    images[..., :3, :3] = 1
    quarters = turn(images, torch.zeros(800), zoom=0.15).sum(dim=(0, 1)).view(2, 16, 2, 16).sum(dim=(1, 3))
    assert quarters.max() < 1.5 * quarters.min()


def test_a_crop_keeps_the_angles_of_an_oblong_picture():
    prepared = prepare(open_image(np.pad(needle(1), ((0, 0), (6, 6)))), "crop", 16, 1)
    assert np.array_equal(prepared.pixels[0], needle(1)) and prepared.source_box == (6, 0, 22, 16)


def test_the_loss_by_hand():
    """The first pose is right, the second has unknown values, the third is of no class, and the fourth is off."""
    poses = 0.9 * torch.tensor([[0, 0.6, 0, 0.8, *[0] * 12]] * 4, requires_grad=True)
    values = torch.tensor([[12.5, 8], [torch.nan, torch.nan], [2.5, 4], [-2.5, 10]], dtype=torch.float64)
    loss = AttributeLoss((READING, WIDTH))(
        poses, torch.zeros(4, 1, 8, 8), values, torch.tensor([True, True, False, True])
    )
    assert loss.tolist() == pytest.approx([0, 0, 0.6 + 0.36, 1.2 + 1.44 + 6 * 0.6 + 0.2 + 0.04], abs=1e-5)
    assert torch.autograd.grad(loss.sum(), poses)[0].isfinite().all()


def test_the_decoder_is_shown_turned_images_with_only_the_angle_changed():
    torch.manual_seed(0)
    poses, images = torch.rand(16, 16) / 4, torch.tensor(needle(2))[None, None].repeat(16, 1, 1, 1) / 255
    moved, changed = AttributeLoss((READING,)).varied(poses, images, torch.full((16, 1), 2.0))
    said = torch.tensor([READING.read(pose)[0] for pose in moved[:8].numpy()])
    assert READING.distance(said, readings_of(changed[:8])).max() < 0.6 < said.std()
    assert torch.equal(moved[:, 2:], poses[:, 2:]) and torch.equal(changed[8:], images[8:])


def test_upright_examples_teach_the_angle_and_other_things_get_wide_margins(tmp_path, trainers):
    upright = np.stack([needle(0, width) for width in range(4, 14)])
    train((upright, None), tmp_path, turn=True, size=16, capsule_types=2, decoder=False, augment="none", epochs=40)
    card, angles = trainers[0].assess().card, np.arange(5, 360, 30)
    task = ClassifyQuery("capsules").task(live_model(trainers[0].network, card))
    *results, empty = run_each(task, [*(needle(angle / 36) for angle in angles), np.full((16, 16), 255, np.uint8)])
    assert (card.format, card.preprocess, card.architecture.softmax_over) == (4, "crop", "inputs")
    assert card.measures[0].distance(np.array([one.attributes["angle"] for one in results]), angles).max() < 20
    assert max(one.margins["angle"] for one in results) < 45 and empty.margins["angle"] > 90
    assert {one.status for one in results} == {"ok"} and empty.status == "uncertain"


def test_fine_tuning_keeps_the_measures_and_resumes_exactly(tmp_path, trainers, monkeypatch):
    recipe = Recipe((str(write_needles(tmp_path, 30)),), init=str(MEASURER), epochs=2)
    run.train(recipe, tmp_path / "whole", CPU)
    with pytest.raises(ZeroDivisionError):
        run.train(recipe, tmp_path / "broken", CPU, on_epoch=lambda _: 1 / 0)
    run.train(recipe, tmp_path / "broken", CPU, resume=True)
    torch.testing.assert_close(*(trainer.network.state_dict() for trainer in trainers), rtol=0, atol=0)
    old, new = Checkpoint.open(MEASURER).card, trainers[0].assess()
    assert [replace(a, margins=(), validation_error=None) for a in new.card.measures] == [
        replace(a, margins=()) for a in old.measures
    ]
    assert new.reports["splits.csv"].decode("utf-8-sig").startswith("path,label,reading,width,split")

    write_needles(tmp_path, 30, seed=1)
    with pytest.raises(CapsnetError, match="changed since"):
        run.train(recipe, tmp_path / "broken", CPU, resume=True)


def test_a_format_3_state_resumes(tmp_path, trainers, monkeypatch):
    out = shutil.copytree(FOLDER / "run", tmp_path / "run")
    monkeypatch.chdir(FOLDER)
    saved = read_progress(out)
    run.train(saved.recipe, out, CPU, resume=True)
    assert read_progress(out).history[:1] == saved.history and len(read_progress(out).history) == 2


def test_a_measure_that_was_not_learned_is_named_with_its_likely_cause(tmp_path, trainers, caplog):
    images, values = needles(40)
    options = {"measure": ["reading:10", "width"], "turn": True, "anticlockwise": True, "learning_rate": 0}
    train((images, None), tmp_path, values=values, labels=["object"], init=MEASURER, epochs=1, **options)
    card = trainers[0].assess().card
    assert "'reading' was not learned" in caplog.text and "leave --anticlockwise out" in caplog.text
    assert "'width' was not" not in caplog.text
    assert card.measures[0].is_unclear(1) and not card.measures[1].is_unclear(1)
    assert card.validation_error > 0.05 and card.errors().startswith("'reading' is off by 2.")


def test_radians_and_a_stray_value_are_named(tmp_path, trainers):
    images, values = needles(40)
    assert "--measure angle:6.2832" in _likely_cause(replace(READING, name="angle", period=360), np.array([-3.1, 3.1]))
    values["width"][7] = 1e300
    with pytest.raises(CapsnetError, match=r"'width' is 1e\+300 for image 7"):
        train((images, None), tmp_path, values={"width": values["width"]}, size=16)


def test_a_few_values_among_empty_cells_both_train_and_validate(tmp_path, trainers):
    images, values = needles(60)
    values["width"][:] = [4, 8, 12, *[np.nan] * 57]
    train(
        (images, None), tmp_path, values={"width": values["width"]}, size=16, capsule_types=1, decoder=False, epochs=1
    )
    assert len({0, 1, 2} & set(trainers[0].data.validation)) == 1 and trainers[0].stem.augmentation == "shift"


def test_a_measured_place_is_not_shifted(tmp_path, trainers):
    images, columns = np.zeros((24, 16, 16), np.uint8), np.arange(24) % 12
    images[np.arange(24), np.arange(24) % 5 + 5, columns] = 255
    train((images, None), tmp_path, values={"x": columns}, size=16, capsule_types=1, decoder=False, epochs=1)
    assert trainers[0].stem.augmentation == "none"


def test_a_pretrained_stem_measures_and_is_not_mirrored(tmp_path, trainers):
    images, values = needles(20)
    start = FIXTURES / "format-2/pretrained/checkpoint"
    train((images, None), tmp_path, values={"width": values["width"]}, init=start, epochs=2, device="cpu")
    card = trainers[0].assess().card
    assert (card.format, len(card.measures[0].margins), trainers[0].stem.variety) == (4, 11, "no augmentation")


def test_corrected_angles_are_not_taken_for_upright(tmp_path):
    table = write_needles(tmp_path, 12)
    table.write_text(table.read_text().replace("reading", "angle"))
    trainer = ClassifierTrainer.load(RunInputs(Recipe((str(table),), turn=True, decoder=False), None, CPU, tmp_path))
    assert trainer.validator.values[:, 0].tolist() == [
        float(row["angle"]) for row in csv.DictReader(table.read_text().splitlines())
    ]


def test_a_step_never_waits_for_the_gpu_and_margins_are_fitted_there(tmp_path, trainers):
    recipe = Recipe((str(write_needles(tmp_path, 20)),), init=str(MEASURER), decoder=True, augment="colour", epochs=1)
    with pretend_cuda() as kernels, claim_hardware("cuda", "auto", compile=False) as hardware:
        trainer = ClassifierTrainer.load(RunInputs(recipe, Checkpoint.open(MEASURER), hardware, tmp_path))
        next(batches := trainer.batches(0))
        kernels.waits.clear()
        trainer.set_mode(1)
        with hardware.autocast():
            loss = trainer.objective(**next(batches))
        loss.backward()
        trainer.optimizer.step()
        assert on_gpu(loss) and not kernels.waits and loss.isfinite()
        assert trainer.assess().card.measures[0].margin(1) < 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"turn": True, "preset": "pretrained"}, "hardly knows angles"),
        ({"turn": True, "preprocess": "pad"}, "give the angle away"),
        ({"measure": "a:360", "augment": "photo"}, "would falsify"),
        ({"measure": ["a:360", "b:10"], "turn": True}, "'a' and 'b' both"),
        ({"measure": "angle", "turn": True}, "angle:360"),
        ({"anticlockwise": True}, "needs --turn"),
        ({"measure": "a:-1"}, "a positive number"),
        ({"measure": "label"}, "a numeric column"),
        ({"measure": [f"a{k}:1" for k in range(7)]}, "14 dimensions"),
        ({"measure": "a", "attributes": True, "preprocess": "digit"}, "leave it out"),
        ({"measure": "weight", "size": 16}, "no training image has a value of 'weight'"),
        ({"values": {"a": [1]}}, "go with arrays"),
    ],
)
def test_a_mistake_is_named(tmp_path, trainers, options, message):
    with pytest.raises(CapsnetError, match=message):
        train(FIXTURES / "digits", tmp_path, **options)
