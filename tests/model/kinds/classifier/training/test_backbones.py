"""Loading a backbone, and what each kind gives."""

import json
from pathlib import Path

import pytest
import torch
import transformers

from capsnet.model import CapsnetError
from capsnet.model.kinds.classifier.backbone import FrozenBackbone
from capsnet.model.kinds.classifier.training.backbones import choose_backbone, load_backbone, recorded
from capsnet.model.recipe import Recipe
from tests.backbones import IMAGENET, write_backbone

COLOUR = (0.1, 0.5, 0.8)


def chosen(name, size=None, settled=()):
    return choose_backbone(Recipe(("photos",), preset="pretrained", backbone=name, size=size), dict(settled))


@pytest.mark.parametrize(
    ("processor", "expected"),
    [
        (IMAGENET | {"image_mean": [0.1, 0.2, 0.3], "image_std": [0.5, 0.25, 0.1]}, (0, 1.2, 5)),
        (IMAGENET | {"do_normalize": False}, COLOUR),
        (IMAGENET | {"do_normalize": False, "do_rescale": False}, (25.5, 127.5, 204)),
        ({"image_processor_type": "ViTImageProcessor"}, (-0.8, 0, 0.6)),
        ({"feature_extractor_type": "MobileViTFeatureExtractor"}, COLOUR[::-1]),
        (None, (-1.6812, 0.1964, 1.7511)),
    ],
    ids=["stated", "unnormalised", "unscaled", "the processor's default", "blue first", "no processor"],
)
def test_a_backbone_sees_colours_as_its_processor_gives_them(tmp_path, caplog, processor, expected):
    backbone, seen = load_backbone(write_backbone(tmp_path, "vit", processor)), {}
    backbone.model.register_forward_pre_hook(lambda _, args, kwargs: seen.update(kwargs), with_kwargs=True)
    backbone(torch.tensor(COLOUR).view(1, 3, 1, 1).expand(1, 3, 32, 32))
    assert seen["pixel_values"][0, :, 0, 0].tolist() == pytest.approx(expected, rel=1e-3, abs=1e-4)
    assert ("ImageNet's normalisation" in caplog.text) == (processor is None)


def test_a_processor_that_cannot_be_followed_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(transformers.ViTImageProcessorPil, "normalize", lambda _, image, *rest, **more: image**2)
    with pytest.raises(CapsnetError, match=r"ViTImageProcessor.* does more to colours"):
        load_backbone(write_backbone(tmp_path, "vit", {"image_processor_type": "ViTImageProcessor"}))


@pytest.mark.parametrize(
    ("kind", "size", "cells", "weighting"),
    [
        ("vit", 48, 6, "attention"),
        ("clip", 48, 6, "attention"),
        ("siglip", 48, 6, "photo"),
        ("swin", 64, 8, "photo"),
        ("resnet", 32, 4, "photo"),
    ],
)
def test_each_kind_takes_another_size_and_can_be_built_again(tmp_path, kind, size, cells, weighting):
    (backbone, _), image = chosen(write_backbone(tmp_path, kind), size), torch.rand(1, 3, size, size)
    rebuilt = FrozenBackbone.without_weights(backbone.description)
    rebuilt.load_state_dict(backbone.state_dict())
    assert (backbone.description.weighting, backbone(image).shape[1]) == (weighting, 1 + cells**2)
    assert torch.equal(backbone(image), rebuilt(image))


@pytest.mark.parametrize(
    ("kind", "size", "message"),
    [("vit_mae", 32, "other features each time"), ("swin", 16, "cannot take --size 16 .* made for --size 32")],
)
def test_a_backbone_that_gives_no_grid_is_refused(tmp_path, kind, size, message):
    with pytest.raises(CapsnetError, match=message):
        chosen(write_backbone(tmp_path, kind), size)


def test_the_cells_are_weighted_by_the_last_layers_attention(tmp_path):
    backbone, _ = chosen(write_backbone(tmp_path, "vit", num_hidden_layers=2, initializer_range=0.2), 32)
    image = torch.rand(1, 3, 32, 32)
    output = backbone.model((image - backbone.mean) / backbone.deviation, output_attentions=True)
    attention = output.attentions[1][0, :, 0, 1:].mean(dim=0)
    torch.testing.assert_close(backbone(image)[0, 1:, -1], attention / attention.max())


def test_the_default_size_is_224(tmp_path):
    assert chosen(write_backbone(tmp_path, patch_size=28, image_size=28))[1] == 224


def test_the_weights_are_rounded_to_8_bits_and_the_features_hardly_move(tmp_path):
    plain, (rounded, _) = load_backbone(folder := write_backbone(tmp_path, "vit")), chosen(folder, 32)
    matrices = [value for value in rounded.state_dict().values() if value.shape == (32, 32)]
    assert {matrix.dtype for matrix in matrices} == {torch.int8}
    image = torch.rand(1, 3, 32, 32)
    assert 0 < (plain(image) - rounded(image))[:, 0].abs().max() < 0.01


def test_the_default_is_pinned_and_a_resumed_run_keeps_its_revision(tmp_path, monkeypatch):
    def download(name, revision, allow_patterns):
        asked.append((name, revision))
        return write_backbone(Path(tmp_path, {"v1": "abc", "main": "def"}.get(revision, revision)))

    asked = []
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    chosen(None, 16)
    begun, _ = chosen("some/model@v1", 16)
    chosen("some/model", 16)
    chosen("some/model@v1", 16, recorded(begun.description))
    assert (begun.description.name, begun.description.revision) == ("some/model", "abc")
    assert asked == [
        ("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"),
        *(("some/model", revision) for revision in ("v1", "main", "abc")),
    ]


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
    with pytest.raises(
        CapsnetError, match=r"hf download facebook/dinov2-small --local-dir FOLDER --revision ed25.*--backbone FOLDER"
    ):
        load_backbone("facebook/dinov2-small")


@pytest.mark.parametrize(("name", "shape"), [("facebook/dinov2-small", (65, 385)), ("microsoft/resnet-50", (50, 2049))])
def test_the_documented_backbones_load_and_can_be_built_again(data, name, shape):
    """It downloads 190 MB, so it runs only where the large data is."""
    backbone, size = chosen(name)
    image = torch.rand(1, 3, size, size)
    assert backbone.description.licence == "apache-2.0" and len(backbone.description.revision) == 40
    rebuilt = FrozenBackbone.without_weights(backbone.description)
    rebuilt.load_state_dict(backbone.state_dict())
    assert backbone(image).shape == (1, *shape) and torch.equal(backbone(image), rebuilt(image))
