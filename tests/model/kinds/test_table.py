import numpy as np
import pytest

from capsnet.app.api.v2.routes import _tensor
from capsnet.model import CapsnetError, Predictor
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.kinds import KINDS
from capsnet.model.recipe import OPTIONS, recipe_of


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_a_kind_has_every_part_and_its_public_methods(kind):
    example = Checkpoint.open(kind.card.example)
    assert example.kind is kind and example.card.preset in kind.presets
    assert example.card.architecture.graphs.keys() <= set(kind.card.graph_names)
    assert not kind.load_network(example).training and kind.trainer.load and not kind.evaluator.__abstractmethods__
    assert all(hasattr(Predictor, route.name + suffix) for route in kind.api.routes for suffix in ("", "_many"))


def test_options_name_only_kinds_that_exist():
    assert {kind for option in OPTIONS.values() for kind in option.metadata["kinds"]} <= KINDS.keys()


@pytest.mark.parametrize(
    ("options", "preset", "message"),
    [
        ({"fields": "form.csv"}, "compact", "--fields does not apply to a classifier.*for a reader, such as 'numbers'"),
        ({"dropout": 0}, "reader", "--dropout does not apply to a reader"),
        ({"decoder": True}, "pretrained", "--decoder does not apply to the pretrained preset as True"),
    ],
)
def test_an_option_without_effect_is_refused(options, preset, message):
    recipe_of(["data"], {"decoder": None, "turn": False, "measure": None, "seed": 3}).check_for(preset)
    with pytest.raises(CapsnetError, match=message):
        recipe_of(["data"], options).check_for(preset)


def test_outputs_of_any_length_are_padded_within_a_batch():
    assert _tensor([np.ones((2, 1)), np.ones((0, 1)), [[3]]], (-1, 1))[..., 0].tolist() == [[1, 1], [0, 0], [3, 0]]
