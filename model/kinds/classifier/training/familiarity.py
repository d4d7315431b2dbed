"""Teach a model with a pretrained stem which images are like its training images."""

import numpy as np
import torch

from capsnet.model.arrays import Integers
from capsnet.model.data.dataset import Catalogue
from capsnet.model.kinds.classifier.pretrained import References
from capsnet.model.kinds.classifier.training.stem import Stem

_REFERENCES = 1000  # in all, unless that leaves a class fewer than the next
_LEAST_PER_CLASS = 10
_MEASURED = 2000  # the most images from which the threshold is set
_REFUSED = 0.03  # the share of the model's own images that the threshold calls unfamiliar
_SAME_IMAGE = 0.999  # a cosine above this is of an image with itself, or with a copy
_BATCH = 64


def choose_references(data: Catalogue) -> Integers:
    """As many of each class, spread over its images."""
    pool = np.concatenate([data.train, data.generated])
    most = max(_LEAST_PER_CLASS, _REFERENCES // len(data.labels))
    members = (pool[np.equal(data.all_targets[pool], j).any(axis=1)] for j in range(len(data.labels)))
    return np.concatenate([spread(indices, most) for indices in members])


def remember(stem: Stem, chosen: Integers) -> References:
    batches = (stem.take(batch) for batch in torch.from_numpy(chosen).split(_BATCH))
    kept = torch.cat([References.condensed(features) for features in batches])
    return References(kept[:, 0].clone(), kept[:, 1].clone(), torch.from_numpy(stem.data.targets[chosen]))


def threshold(stem: Stem, references: References) -> float:
    """Each training image is compared with the others, so this needs no large validation split."""
    data, nearest = stem.data, []
    own = spread(np.concatenate([data.train, data.validation, data.generated]), _MEASURED)
    for batch in torch.from_numpy(own).split(_BATCH):
        cosines = references(stem.take(batch))
        nearest.append(cosines.masked_fill(cosines > _SAME_IMAGE, -1).amax(dim=1))
    return round(float(np.quantile(torch.cat(nearest).cpu().numpy(), _REFUSED, method="lower")), 3)


def spread(indices: Integers, most: int) -> Integers:
    """All of them, or `most` at even steps."""
    return indices if len(indices) <= most else indices[np.arange(most) * len(indices) // most]
