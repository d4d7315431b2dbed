"""How each preset is trained, unless the user says otherwise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from torch import nn

from capsnet.model.checkpoint.attributes import Attribute
from capsnet.model.kinds.classifier.training.defaults import given
from capsnet.model.kinds.classifier.training.objective import Penalties
from capsnet.model.nn.capsules import RoutingLayer
from capsnet.model.options import ClassifierPreset, SoftmaxAxis
from capsnet.model.recipe import Recipe
from capsnet.model.training.muon import WEIGHT_DECAY, Muon


@dataclass(frozen=True)
class Hyperparameters:
    images_shown: int = 200_000  # in a run of 10 to 100 epochs
    least_in_epoch: int = 0  # fewer images are repeated up to this many
    learning_rate: float = 3e-3
    muon: float = 0  # the filters' learning rate under Muon, as a multiple of that one. With 0 they take AdamW's steps
    dropout: float = 0
    sparsity: float = 0
    evenness: float = 0
    generated_per_real: float = 0.4  # images in an epoch


_BY_PRESET: dict[ClassifierPreset, Hyperparameters] = {
    # Without the sparsity, every input capsule fires a little for every image. No vote is then long enough
    # to win its coupling, and the couplings stay nearly uniform.
    "compact": Hyperparameters(muon=1, dropout=0.4, sparsity=0.03),
    "paper": Hyperparameters(learning_rate=1e-3),
    "conv": Hyperparameters(),
    # A backbone's cells all see the whole image. A cost on evenness shortens the capsules of those that add little.
    "pretrained": Hyperparameters(images_shown=10_000, evenness=0.05),
}
# With the softmax over inputs the opposite happens: unpenalised, a class attends to only two or three inputs.
_CONCENTRATION = 0.05
_LEAST_IN_EPOCH = 5000  # images of a run that measures, so that a small set is not validated and saved every few steps


def choose_hyperparameters(
    recipe: Recipe, preset: ClassifierPreset, classes: int, measures: Sequence[Attribute]
) -> Hyperparameters:
    usual = _BY_PRESET[preset]
    if measures and preset != "pretrained":  # a value needs more precision than a class, which dropout would cost
        shown = 300_000 if any(measure.turning for measure in measures) else 150_000  # every angle is a new picture
        usual = replace(usual, images_shown=shown, least_in_epoch=_LEAST_IN_EPOCH, dropout=0)
        if classes == 1:  # with no classes to learn, smaller steps end in more precise values
            usual = replace(usual, learning_rate=1e-3, muon=2 * usual.muon)
    if recipe.generate:  # so varied a set wakes more input capsules, which evens out the couplings
        usual = replace(usual, sparsity=2 * usual.sparsity)
    if recipe.keep_classes:  # small steps, taken mostly on what the model knows already
        usual = replace(usual, learning_rate=usual.learning_rate / 3, dropout=0, generated_per_real=3)
    return replace(usual, dropout=given(recipe.dropout, usual.dropout))


def choose_penalties(chosen: Hyperparameters, softmax_over: SoftmaxAxis) -> Penalties:
    if softmax_over == "inputs":
        return Penalties(evenness=chosen.evenness, concentration=_CONCENTRATION)
    return Penalties(evenness=chosen.evenness, sparsity=chosen.sparsity)


def make_optimizer(network: nn.Module, muon: float) -> Muon:
    """Every convolution but the first takes Muon's steps, at `muon` times the learning rate. With 0, none does."""
    layers = [module for module in network.modules() if isinstance(module, RoutingLayer)]
    filters = [module.weight for module in network.modules() if isinstance(module, nn.Conv2d)][1:] if muon else []
    special = {id(p) for p in (*filters, *(layer.W for layer in layers))}
    decaying = [p for p in network.parameters() if p.ndim > 1 and id(p) not in special]
    groups = [{"params": decaying, "lr_scale": 1, "weight_decay": WEIGHT_DECAY}]
    groups += [{"params": [layer.W], "lr_scale": 25 * layer.initial_scale} for layer in layers]
    return Muon(network, filters, groups, muon)
