"""Capsules on a frozen backbone. Most tests use a tiny one with random weights."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from capsnet.model import CapsnetError, Predictor
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.kinds.classifier.training.features import FeatureFile
from capsnet.model.kinds.classifier.training.trainer import ClassifierTrainer
from capsnet.model.recipe import Recipe
from capsnet.model.training import run
from capsnet.model.training.hardware import Hardware, claim_hardware
from capsnet.model.training.loop import fit
from capsnet.model.training.state import Progress, read_progress, state_file
from capsnet.model.training.trainer import RunInputs
from tests.backbones import IMAGENET, write_backbone
from tests.pictures import DIGIT_FILES, FIXTURES, SEVEN, sheet, write_shapes
from tests.pretend_cuda import on_gpu, pretend_cuda
from tests.processes import capsnet

CPU = Hardware(torch.device("cpu"), bfloat16=False)
LABELS = ["red", "green", "blue"]


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    write_shapes(folder / "discs", LABELS, per_class=12)
    return Recipe(
        (str(folder / "discs"),), preset="pretrained", backbone=write_backbone(folder / "tiny"), size=48, epochs=40
    )


@pytest.fixture(scope="module")
def model(recipe, tmp_path_factory):
    run.train(recipe, out := tmp_path_factory.mktemp("runs") / "discs", CPU)
    return out


@pytest.fixture
def trainers(monkeypatch):
    """Collects the trainers of runs, in place of the slow export."""
    monkeypatch.setattr(run, "finish", lambda trainer, *_: found.append(trainer))
    found = []
    return found


def discs(recipe):
    return [(f"{recipe.sources[0]}/{label}/{k}.png", label) for label in LABELS for k in range(4)]


def test_it_learns_and_knows_what_it_has_not_seen(recipe, model):
    predictor = Predictor(model, engine="onnx")
    assert all(predictor.classify(file).label == label for file, label in discs(recipe))
    assert sum(predictor.classify(file).status == "ok" for file, _ in discs(recipe)) >= 10
    reasons = [predictor.classify(file).reason for file in DIGIT_FILES]
    assert reasons.count("unfamiliar") > 0.7 * len(reasons)


def test_the_card_credits_the_backbone_and_the_state_leaves_it_out(model):
    card = Checkpoint.open(model).card
    assert (card.format, card.preprocess, card.architecture.backbone.licence) == (4, "pad", "mit")
    assert len(card.architecture.backbone.revision) == 64 and card.architecture.input_grid == (6, 6, 4)
    assert b"stem." not in state_file(model).read_bytes()
    assert (model / "splits.csv").read_text().count(",validation,") == 3


def test_the_engines_agree_and_the_contributions_are_exact(recipe, model):
    file, _ = discs(recipe)[0]
    onnx, in_torch = (Predictor(model, engine=engine, device="cpu") for engine in ("onnx", "torch"))
    np.testing.assert_allclose(onnx.routing(file).couplings, in_torch.routing(file).couplings, atol=1e-4)
    explanation = onnx.explain(file)
    np.testing.assert_allclose(explanation.contributions.sum(axis=(1, 2)), explanation.probabilities, atol=1e-5)


@pytest.mark.parametrize("engine", ["onnx", "torch"])
def test_the_padding_gives_no_support(model, engine):
    contributions = Predictor(model, engine=engine, device="cpu").explain(sheet((90, 30), "red")).contributions
    assert np.abs(contributions).any(axis=(0, 2)).tolist() == [False, False, True, True, False, False]


def test_a_stopped_run_resumes_exactly_and_computes_no_features_again(recipe, tmp_path, trainers, monkeypatch):
    recipe = replace(recipe, epochs=3)
    run.train(recipe, tmp_path / "whole", CPU)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("capsnet.model.training.loop.log.info", lambda _, epoch, *rest: 1 / (epoch - 2))
        run.train(recipe, tmp_path / "broken", CPU)
    monkeypatch.setattr(FeatureFile, "add", lambda *_: pytest.fail("the features were computed again"))
    run.train(recipe, tmp_path / "broken", CPU, resume=True)
    torch.testing.assert_close(*(trainer.network.state_dict() for trainer in trainers), rtol=0, atol=0)


def test_a_replaced_backbone_is_named_and_the_features_are_kept(recipe, tmp_path, trainers):
    recipe = replace(recipe, epochs=1, backbone=write_backbone(tmp_path / "tiny"))
    run.train(recipe, out := tmp_path / "out", CPU)
    features = list(out.glob("state/features-*"))
    write_backbone(tmp_path / "tiny", seed=1)
    with pytest.raises(CapsnetError, match=r"the backbone .*tiny' changed since"):
        run.train(recipe, out, CPU, resume=True)
    assert len(features) == 1 and features[0].exists()


def test_a_resumed_run_keeps_the_normalisation_that_it_began_with(recipe, tmp_path, trainers):
    recipe = replace(recipe, epochs=1, backbone=write_backbone(tmp_path / "tiny"))
    run.train(recipe, out := tmp_path / "out", CPU)
    write_backbone(tmp_path / "tiny", processor=IMAGENET | {"image_std": [1, 1, 1]})
    run.train(recipe, out, CPU, resume=True)
    assert trainers[1].network.architecture == trainers[0].network.architecture


@pytest.mark.parametrize(
    ("release", "size", "mean", "weighting"),
    [(2, 224, IMAGENET["image_mean"], "even"), (3, 168, [0.5] * 3, "attention")],
)
def test_a_released_run_goes_on_as_it_began(tmp_path, trainers, monkeypatch, release, size, mean, weighting):
    out = shutil.copytree(FIXTURES / f"format-{release}/pretrained/run", tmp_path / "run")
    monkeypatch.chdir(FIXTURES)
    if release == 2:  # it drew other random numbers
        monkeypatch.setattr("capsnet.model.kinds.classifier.pretrained._FEATURE_DROPOUT", 0)
    with pytest.raises(ZeroDivisionError):  # stopped once more, its state is in today's format
        run.train(read_progress(out).recipe, out, CPU, resume=True, on_epoch=lambda _: 1 / 0)
    run.train(read_progress(out).recipe, out, CPU, resume=True)
    losses = json.loads((out / "losses.json").read_text())
    assert [epoch.loss for epoch in read_progress(out).history] == pytest.approx(losses, rel=1e-3)
    a = trainers[-1].assess().card.architecture
    assert (a.size, a.backbone.mean, a.backbone.weighting) == (size, mean, weighting)


@pytest.mark.parametrize("format", [2, 3])
def test_a_released_checkpoint_keeps_its_answers_and_is_fine_tuned_as_it_is(recipe, tmp_path, trainers, format):
    folder = FIXTURES / f"format-{format}/pretrained"
    expected = json.loads((folder / "expected.json").read_text())
    for engine in ("onnx", "torch"):
        result = Predictor(folder / "checkpoint", engine=engine, device="cpu").classify(SEVEN)
        assert result.probabilities == pytest.approx(expected, abs=1e-4)
    run.train(Recipe(recipe.sources, init=str(folder / "checkpoint"), epochs=1), tmp_path, CPU)
    began = Checkpoint.open(folder / "checkpoint").card.architecture.backbone
    assert trainers[0].assess().card.architecture.backbone == began


def test_only_training_images_are_mirrored_and_only_in_training(recipe, tmp_path, trainers):
    run.train(replace(recipe, epochs=1), tmp_path, CPU)
    stem = trainers[0].stem

    def versions(row):
        return len(stem.take(torch.tensor([row] * 40)).unique(dim=0))

    stem.network.train()
    assert (max(map(versions, stem.data.train)), max(map(versions, stem.data.validation))) == (2, 1)
    stem.network.eval()
    assert max(map(versions, stem.data.train)) == 1


def test_the_kept_features_are_this_backbones_of_the_photo_and_its_mirror_image(recipe, tmp_path, trainers):
    recipe = replace(recipe, epochs=1, backbone=write_backbone(tmp_path / "tiny", seed=1))
    run.train(recipe, tmp_path / "out", CPU)
    write_backbone(tmp_path / "tiny", seed=2)
    run.train(recipe, tmp_path / "out", CPU, overwrite=True)
    stem, completed = trainers[1].stem, trainers[1].stem.complete()
    photo = torch.from_numpy(completed.examples[:1])
    expected = completed.network.stem(torch.cat([photo, photo.flip(3)]))
    stem.network.train()
    taken = stem.take(torch.tensor([stem.data.train[0]] * 40))
    alike = (taken[:, None] - expected).abs().amax(dim=(2, 3)) < 0.01
    assert alike.any(dim=0).all() and alike.any(dim=1).all()


def test_a_torn_record_of_features_is_dropped(tmp_path):
    features, keys = np.arange(24, dtype=np.float16).reshape(3, 2, 4), [bytes([k]) * 16 for k in range(3)]
    FeatureFile(path := tmp_path / "features.bin", (2, 4)).add(keys, features)
    path.write_bytes(path.read_bytes()[:-5])
    file = FeatureFile(path, (2, 4))
    assert [key in file for key in keys] == [True, True, False]
    file.add(keys[2:], features[2:])
    assert np.array_equal(file.read(keys[::-1]), features[::-1])


def test_a_class_is_added_with_neither_the_backbone_nor_the_old_images(recipe, model, tmp_path):
    write_shapes(tmp_path / "six", ["a", "yellow", "c", "d", "e", "f"], per_class=12)
    shutil.copytree(tmp_path / "six/yellow", tmp_path / "new/yellow")
    run.train(Recipe((str(tmp_path / "new"),), init=str(model), keep_classes=True, epochs=50), tmp_path / "out", CPU)
    predictor = Predictor(tmp_path / "out", engine="onnx")
    results = [
        (predictor.classify(file), label) for file, label in [*discs(recipe), (tmp_path / "new/yellow/0.png", "yellow")]
    ]
    assert all(result.label == label and result.reason != "unfamiliar" for result, label in results)


@pytest.mark.parametrize("options", [{"softmax_over": "inputs"}, {"size": 32}], ids=["attention", "resnet"])
def test_another_axis_and_a_convolutional_backbone_learn(recipe, tmp_path, trainers, options):
    backbone = write_backbone(tmp_path / "tiny", "resnet") if "size" in options else recipe.backbone
    run.train(replace(recipe, backbone=backbone, **options), tmp_path / "out", CPU)
    assert trainers[0].validation_error() == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 50}, "multiple of its stride"),
        ({"augment": "photo"}, "--augment does not apply"),
        ({"preset": None}, "--backbone needs --preset pretrained"),
        ({"keep_classes": True}, "--keep-classes needs --init"),
    ],
)
def test_options_that_do_not_fit_are_refused(recipe, tmp_path, options, message):
    with pytest.raises(CapsnetError, match=message):
        run.train(replace(recipe, **options), tmp_path, CPU)


def test_the_branches_of_a_gpu_run_on_a_simulated_one(recipe, tmp_path):
    with pretend_cuda(), claim_hardware("cuda", "auto", compile=False) as hardware:
        trainer = ClassifierTrainer.load(RunInputs(short := replace(recipe, epochs=1), None, hardware, tmp_path))
        fit(trainer, hardware, Progress(short, trainer.digest), tmp_path)
        assert on_gpu(trainer.network.classes.W) and 0 < trainer.stem.complete().familiar < 1


@pytest.mark.cuda
def test_a_checkpoint_from_a_gpu_serves_on_a_cpu(recipe, tmp_path):
    options = ["--preset", "pretrained", "--backbone", recipe.backbone, "--size", "48", "--device", "cuda"]
    capsnet("train", recipe.sources[0], "--out", tmp_path, *options)
    predictor = Predictor(tmp_path, engine="onnx")
    assert all(predictor.classify(file).label == label for file, label in discs(recipe))
