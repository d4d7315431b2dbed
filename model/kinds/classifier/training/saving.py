"""A checkpoint of a network that its user's own loop trained."""

import copy
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from capsnet.model.checkpoint.card import Provenance
from capsnet.model.checkpoint.folder import CARD, check_destination
from capsnet.model.data.dataset import targets_of
from capsnet.model.data.in_memory import Arrays, array_labels, array_samples
from capsnet.model.data.loading import prepare_all
from capsnet.model.errors import CapsnetError, check_choice
from capsnet.model.images.preprocess import to_input
from capsnet.model.kinds.classifier.card import ClassifierCard
from capsnet.model.kinds.classifier.fitting import Scores, calibrate
from capsnet.model.kinds.classifier.network import CapsuleNetwork
from capsnet.model.nn.capsules import RoutingLayer
from capsnet.model.nn.device import keeping_random_state
from capsnet.model.nn.graphs import TOLERANCE
from capsnet.model.options import Method
from capsnet.model.system.atomic import current, settle
from capsnet.model.training.finish import exported

_EXAMPLES = 16  # images on which the export is checked
_OWN_FORMAT = "Keep such a network with torch.save(network.state_dict(), ...)"


@torch.no_grad()
def save_checkpoint(
    network: nn.Module,
    folder: str | os.PathLike[str],
    *,
    validation: Arrays,
    labels: Sequence[str] | None = None,
    preprocess: Method | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a `CapsuleNetwork` as a checkpoint that is ready to serve, and leave the network as it is.

    `validation` is `(images, targets)`, as for `train`, of images that it did not train on. They set its confidence
    and thresholds. `labels` and `preprocess` default to the network's own.
    """
    folder, own = Path(folder), _unwrapped(network)
    settle(folder)
    if current(folder, CARD).exists() and not overwrite:
        raise CapsnetError(f"{folder} holds a checkpoint: choose another folder, or pass overwrite=True")
    check_destination(folder)
    described = _described(own)
    a, method = described.architecture, preprocess or own.preprocess
    check_choice("preprocess", method, Method)
    names = array_labels(validation, own.labels if labels is None else labels)
    if len(names) != a.classes or a.classes < 2:
        raise CapsnetError(f"the network has {a.classes} classes and {len(names)} labels: it needs as many, and two")

    samples = array_samples(validation, names, "validation")
    prepared = list(prepare_all(samples, method, a.size, a.channels))
    images = torch.from_numpy(np.stack([to_input(image.pixels) for _, image in prepared]))
    _check_same(own, described, images[:_EXAMPLES])
    lengths = torch.cat([described(batch).lengths for batch in images.split(_EXAMPLES)]).numpy()
    scores = Scores(lengths, targets_of([sample for sample, _ in prepared], names))
    calibration = calibrate(scores)
    card = ClassifierCard(
        architecture=a,
        labels=names,
        preprocess=method,
        calibration=calibration,
        training=_provenance(len(images)),
        validation_error=scores.outcome(calibration.present).error,
        test_error=None,
        files={},
    )
    exported(described, card, images[:_EXAMPLES].numpy(), folder.name).write(folder)
    return folder


def _unwrapped(network: nn.Module) -> CapsuleNetwork:
    """Without what `torch.compile` and the parallel modules put around it."""
    inner = getattr(network, "_orig_mod", network)
    if isinstance(inner, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return _unwrapped(inner.module)
    if not isinstance(inner, CapsuleNetwork):
        raise CapsnetError(f"a checkpoint can describe a CapsuleNetwork, not a {type(inner).__name__}. {_OWN_FORMAT}")
    return inner


def _described(network: CapsuleNetwork) -> CapsuleNetwork:
    """The network that a card would build, on the CPU and with these weights."""
    layers = dict(network.named_modules())
    for name, layer in layers.items():
        if isinstance(layer, RoutingLayer) and layer.routing is not None:
            raise CapsnetError(f"a checkpoint cannot describe the routing function of {name!r}. {_OWN_FORMAT}")
    routing = {name: value for name, value in vars(network.classes).items() if name in ("iterations", "softmax_over")}
    with keeping_random_state():
        described = CapsuleNetwork(replace(network.architecture, decoder=network.decoder is not None, **routing))
    expected, weights = dict(described.named_modules()), network.state_dict()
    changed = [name for name in layers | expected if name and type(layers.get(name)) is not type(expected.get(name))]
    shapes = [{name: value.shape for name, value in state.items()} for state in (weights, described.state_dict())]
    if changed := changed or [name for name in shapes[0] | shapes[1] if shapes[0].get(name) != shapes[1].get(name)]:
        raise CapsnetError(f"a checkpoint cannot describe {changed[0]!r}, which is not the preset's. {_OWN_FORMAT}")
    if broken := [name for name, value in weights.items() if not value.isfinite().all()]:
        raise CapsnetError(f"the weights {broken[0]!r} are not finite: train again with a lower learning rate")
    described.load_state_dict(weights)
    return described.eval()


def _check_same(own: CapsuleNetwork, described: CapsuleNetwork, images: Tensor) -> None:
    """A hook, a subclass or a layer's changed setting shows only in the results."""
    poses = copy.deepcopy(own).cpu().float().eval()(images).poses
    if not torch.allclose(poses, described(images).poses, atol=TOLERANCE):
        raise CapsnetError(
            f"a checkpoint cannot describe this {type(own).__name__}: a hook, its `forward` or a layer's setting "
            f"makes it answer otherwise than its preset would. {_OWN_FORMAT}"
        )


def _provenance(validation_images: int) -> Provenance:
    """Nothing is known of how it was trained."""
    return Provenance(
        command="save_checkpoint",
        data="",
        initial_weights=None,
        epochs=0,
        hardware="",
        minutes=0,
        training_images=0,
        validation_images=validation_images,
        test_images=0,
        generated_images=0,
        fonts=(),
    )
