"""Validate a network in training through the code that serves it, and say how far the result can be trusted."""

import logging
from collections.abc import Sequence

from capsnet.model.checkpoint.card import Card
from capsnet.model.checkpoint.folder import Checkpoint
from capsnet.model.engines.torch import TorchEngine
from capsnet.model.evaluation.confidence import ENOUGH_IMAGES, error_range
from capsnet.model.nn.graphs import Network
from capsnet.model.tasks.base import Model

log = logging.getLogger(__name__)


def live_model(network: Network, card: Card) -> Model:
    """A model whose engine runs this very network, which is left in evaluation mode."""
    model = Model(Checkpoint("training", card, {}), "torch", "cuda" if next(network.parameters()).is_cuda else "cpu")
    assert isinstance(model.engine, TorchEngine)
    model.engine.network = network.eval()
    return model


def keeps_calibration(right: Sequence[bool], has_one: bool) -> bool:
    """A few validation answers must not replace a calibration that was fitted to many. It warns if they are few."""
    if len(right) >= ENOUGH_IMAGES:
        return False
    log.warning(
        "%d validation images are too few to trust: the true error may be anywhere from %.0f%% to %.0f%%, and %s. "
        "`capsnet evaluate` and `capsnet calibrate` can use more labelled images",
        len(right),
        *(100 * bound for bound in error_range(len(right) - sum(right), len(right))),
        "the confidence and its thresholds stay as they were" if has_one else "the confidence is only a rough guide",
    )
    return has_one
