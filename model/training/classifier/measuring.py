"""Measure a classifier that is in training, and say how far the measures can be trusted."""

import logging
from dataclasses import replace

import torch

from capsnet.model.arrays import Floats, Integers
from capsnet.model.checkpoint.calibration import Calibration
from capsnet.model.evaluation.fitting import calibrate
from capsnet.model.evaluation.scores import ENOUGH_IMAGES, Scores, error_range
from capsnet.model.training.classifier.stem import Stem, Trainable
from capsnet.model.training.inputs import RunInputs

log = logging.getLogger(__name__)


def scores(stem: Stem, indices: Integers) -> Scores:
    return Scores(lengths(stem, stem.network, indices), stem.data.all_targets[indices])


@torch.no_grad()
def lengths(stem: Stem, network: Trainable, indices: Integers) -> Floats:
    network.eval()
    batches = torch.from_numpy(indices).to(stem.device).split(256 if network.classes.W.is_cuda else 16)
    return torch.cat([network(stem.take(batch)).lengths for batch in batches]).cpu().numpy()


def calibration(validation: Scores, familiar: float | None, inputs: RunInputs) -> Calibration:
    """A few corrections must not replace a calibration that was fitted to many images."""
    count, start = len(validation.targets), inputs.start_card
    if count >= ENOUGH_IMAGES:
        return calibrate(validation, familiar)
    kept = start.calibration if start and inputs.recipe.keep_classes else None
    log.warning(
        "%d validation images are too few to trust: the true error may be anywhere from %.0f%% to %.0f%%, and %s. "
        "`capsnet evaluate` and `capsnet calibrate` can use more labelled images",
        count,
        *(100 * bound for bound in error_range(int((~validation.outcome().right).sum()), count)),
        "the confidence and its thresholds stay as they were" if kept else "the confidence is only a rough guide",
    )
    return replace(kept, familiar=familiar) if kept else calibrate(validation, familiar)
