"""Capsules on a frozen backbone. Most tests use a tiny one with random weights."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers

from capsnet.model import CapsnetError, Predictor
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.nn.backbone import FrozenBackbone
from capsnet.model.training import run
from capsnet.model.training.classifier.features import FeatureFile
from capsnet.model.training.classifier.hub import load_backbone
from capsnet.model.training.classifier.trainer import ClassifierTrainer
from capsnet.model.training.hardware import Hardware, claim_hardware
from capsnet.model.training.inputs import RunInputs
from capsnet.model.training.loop import fit
from capsnet.model.training.recipe import Recipe
from capsnet.model.training.state import Progress, state_file
from tests.pictures import DIGIT_FILES, write_shapes
from tests.pretend_cuda import on_gpu, pretend_cuda
from tests.processes import capsnet

CPU = Hardware(torch.device("cpu"), bfloat16=False)
LABELS = ["red", "green", "blue"]


def write_backbone(folder, kind="dinov2"):
    torch.manual_seed(0)
    settings = {
        "dinov2": {
            "hidden_size": 32,
            "num_hidden_layers": 1,
            "num_attention_heads": 2,
            "mlp_ratio": 1,
            "patch_size": 4,
            "image_size": 16,
        },
        "resnet": {"embedding_size": 16, "hidden_sizes": [32, 32], "depths": [1, 1]},
        "bert": {
            "hidden_size": 8,
            "num_hidden_layers": 1,
            "num_attention_heads": 1,
            "intermediate_size": 8,
            "vocab_size": 9,
        },
    }
    transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **settings[kind])).save_pretrained(
        folder
    )
    (folder / "README.md").write_text("---\nlicense: mit\n---\n")
    return str(folder)


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    write_shapes(folder / "discs", LABELS, per_class=12)
    return Recipe(
        str(folder / "discs"), preset="pretrained", backbone=write_backbone(folder / "tiny"), size=48, epochs=40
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
    return [(f"{recipe.data}/{label}/{k}.png", label) for label in LABELS for k in range(4)]


def test_it_learns_and_knows_what_it_has_not_seen(recipe, model):
    predictor = Predictor(model, engine="onnx")
    assert all(predictor.classify(file).label == label for file, label in discs(recipe))
    assert sum(predictor.classify(file).status == "ok" for file, _ in discs(recipe)) >= 10
    reasons = [predictor.classify(file).reason for file in DIGIT_FILES]
    assert reasons.count("unfamiliar") > 0.7 * len(reasons)


def test_the_card_credits_the_backbone_and_the_state_leaves_it_out(model):
    card = Checkpoint.open(model).card
    assert (card.format, card.preprocess, card.architecture.backbone.licence) == (2, "pad", "mit")
    assert len(card.architecture.backbone.revision) == 64 and card.architecture.input_grid == (6, 6, 4)
    assert b"stem." not in state_file(model).read_bytes()
    assert (model / "splits.csv").read_text().count(",validation,") == 3


def test_the_engines_agree_and_the_contributions_are_exact(recipe, model):
    file, _ = discs(recipe)[0]
    onnx, in_torch = (Predictor(model, engine=engine, device="cpu") for engine in ("onnx", "torch"))
    np.testing.assert_allclose(onnx.routing(file).couplings, in_torch.routing(file).couplings, atol=1e-4)
    explanation = onnx.explain(file)
    np.testing.assert_allclose(explanation.contributions.sum(axis=(1, 2)), explanation.probabilities, atol=1e-5)


def test_a_stopped_run_resumes_exactly_and_computes_no_features_again(recipe, tmp_path, trainers, monkeypatch):
    recipe = replace(recipe, epochs=3)
    run.train(recipe, tmp_path / "whole", CPU)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("capsnet.model.training.loop.log.info", lambda _, epoch, *rest: 1 / (epoch - 2))
        run.train(recipe, tmp_path / "broken", CPU)
    monkeypatch.setattr(FeatureFile, "add", lambda *_: pytest.fail("the features were computed again"))
    run.train(recipe, tmp_path / "broken", CPU, resume=True)
    torch.testing.assert_close(*(trainer.network.state_dict() for trainer in trainers), rtol=0, atol=0)


def test_only_training_images_are_mirrored_and_only_in_training(recipe, tmp_path, trainers):
    run.train(replace(recipe, epochs=1), tmp_path, CPU)
    stem = trainers[0].stem

    def versions(row):
        return len(stem.take(torch.tensor([row] * 40)).unique(dim=0))

    stem.network.train()
    assert (max(map(versions, stem.data.train)), max(map(versions, stem.data.validation))) == (2, 1)
    stem.network.eval()
    assert max(map(versions, stem.data.train)) == 1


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
    run.train(Recipe(str(tmp_path / "new"), init=str(model), keep_classes=True, epochs=50), tmp_path / "out", CPU)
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


def test_only_an_image_model_in_safetensors_is_loaded_and_none_of_its_code(tmp_path):
    with pytest.raises(CapsnetError, match="does not take images"):
        load_backbone(write_backbone(tmp_path / "text", "bert"))
    folder = write_backbone(tmp_path / "own")
    config = json.loads((tmp_path / "own/config.json").read_text())
    (tmp_path / "own/own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    custom = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    for change, message in ((custom, "custom code"), ({"num_hidden_layers": 2}, "its weights lack")):
        (tmp_path / "own/config.json").write_text(json.dumps(config | change))
        with pytest.raises(CapsnetError, match=message):
            load_backbone(folder)
    assert not (tmp_path / "ran").exists()
    (tmp_path / "own/model.safetensors").rename(tmp_path / "own/pytorch_model.bin")
    with pytest.raises(CapsnetError, match="no other format"):
        load_backbone(folder)


def test_with_no_network_the_message_says_how_to_give_a_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(CapsnetError, match=r"hf download facebook/dinov2-small --local-dir FOLDER.*--backbone FOLDER"):
        load_backbone("facebook/dinov2-small")


@pytest.mark.parametrize(("name", "shape"), [("facebook/dinov2-small", (65, 384)), ("microsoft/resnet-50", (50, 2048))])
def test_the_documented_backbones_load_and_can_be_built_again(data, name, shape):
    """It downloads 190 MB, so it runs only where the large data is."""
    backbone, image = load_backbone(name), torch.rand(1, 3, 224, 224)
    assert backbone.description.licence == "apache-2.0" and len(backbone.description.revision) == 40
    rebuilt = FrozenBackbone.without_weights(backbone.description)
    rebuilt.load_state_dict(backbone.state_dict())
    assert backbone(image).shape == (1, *shape) and torch.equal(backbone(image), rebuilt(image))


def test_the_branches_of_a_gpu_run_on_a_simulated_one(recipe, tmp_path):
    with pretend_cuda(), claim_hardware("cuda", "auto", compile=False) as hardware:
        trainer = ClassifierTrainer.load(RunInputs(short := replace(recipe, epochs=1), None, hardware, tmp_path))
        fit(trainer, hardware, Progress(short, trainer.digest), tmp_path)
        assert on_gpu(trainer.network.classes.W) and 0 < trainer.stem.complete().familiar < 1


@pytest.mark.cuda
def test_a_checkpoint_from_a_gpu_serves_on_a_cpu(recipe, tmp_path):
    options = ["--preset", "pretrained", "--backbone", recipe.backbone, "--size", "48", "--device", "cuda"]
    capsnet("train", recipe.data, "--out", tmp_path, *options)
    predictor = Predictor(tmp_path, engine="onnx")
    assert all(predictor.classify(file).label == label for file, label in discs(recipe))
