"""A frozen backbone, whose features are computed once, and also tell which images are like the training images."""

import hashlib
import math

import numpy as np
import torch
from torch import Tensor

from capsnet.model.arrays import Integers
from capsnet.model.data.dataset import DIGEST_BYTES, Catalogue, catalogue
from capsnet.model.data.loading import prepare_all
from capsnet.model.data.samples import Sample
from capsnet.model.errors import CapsnetError
from capsnet.model.images.preprocess import to_input
from capsnet.model.kinds.classifier.architecture import PretrainedArchitecture
from capsnet.model.kinds.classifier.card import ClassifierCard
from capsnet.model.kinds.classifier.pretrained import CapsuleHead, PretrainedNetwork, References, load_pretrained
from capsnet.model.kinds.classifier.training import defaults
from capsnet.model.kinds.classifier.training.backbones import choose_backbone, feature_shape, recorded
from capsnet.model.kinds.classifier.training.features import Extraction, mirrored_key
from capsnet.model.kinds.classifier.training.negatives import Negatives
from capsnet.model.kinds.classifier.training.stem import Completed, Stem, copy_weights, introduce, spread
from capsnet.model.options import Augmentation
from capsnet.model.training.trainer import RunInputs

_TYPES = 4
_EXAMPLES = 4  # images on which the export is checked

_REFERENCES = 1000  # in all, unless that leaves a class fewer than the next
_LEAST_PER_CLASS = 10
_MEASURED = 2000  # the most images from which the threshold is set
_REFUSED = 0.03  # the share of the model's own images that the threshold calls unfamiliar
_SAME_IMAGE = 0.999  # a cosine above this is of an image with itself, or with a copy
_BATCH = 64


class PretrainedStem:
    augmentation: Augmentation = "none"  # features cannot be warped as pixels can
    device = torch.device("cpu")
    fonts: tuple[str, ...] = ()
    negatives: Negatives | None = None

    def __init__(self, inputs: RunInputs[ClassifierCard]) -> None:
        self._inputs = inputs
        self.method = defaults.choose_preprocess(inputs.recipe, inputs.start_card)

    def load(self, samples: list[Sample]) -> None:
        """Fetch the backbone, and write the images' features to the run's folder."""
        inputs, recipe, start = self._inputs, self._inputs.recipe, self._inputs.start_card
        earlier = load_pretrained(inputs.start) if inputs.start else None
        self._backbone, self._size = (
            (earlier.stem, earlier.architecture.size) if earlier else choose_backbone(recipe, inputs.settled)
        )
        description = self._backbone.description
        if inputs.settled.get("revision", description.revision) != description.revision:
            raise CapsnetError(
                f"the backbone {description.name!r} changed since {inputs.out} began: "
                "restore it, or start afresh with --overwrite and no --resume"
            )
        inputs.settled.update(recorded(description), size=self._size)
        rows, columns = feature_shape(self._backbone, self._size)
        self.data = catalogue(prepare_all(samples, self.method, self._size, 3), inputs.first_labels)
        introduce(self.data, inputs)

        self._keys = list(self.data.digests)
        self._mirrored = set(self.data.train.tolist()) if defaults.choose_mirroring(recipe, self.data) else set()
        self.variety = "with mirrored copies" if self._mirrored else "no augmentation"
        extraction = Extraction(self._backbone, self.method, self._size, inputs.hardware)
        self._file = extraction.open_file(inputs.out / "state", (rows, columns))
        extraction.fill(self._file, self.data, self._mirrored)
        if earlier and recipe.keep_classes:
            self._rehearse(earlier)
        self._remembered = choose_references(self.data)
        softmax_over, iterations = defaults.choose_routing(recipe, start, len(self.data.labels))
        self.network = CapsuleHead(
            PretrainedArchitecture(
                preset="pretrained",
                size=self._size,
                classes=len(self.data.labels),
                backbone=description,
                features=columns - 1,
                cells=math.isqrt(rows - 1),
                types=earlier.architecture.types if earlier else _TYPES,
                references=len(self._remembered),
                softmax_over=softmax_over,
                iterations=iterations,
            )
        )

    def take(self, indices: Tensor) -> Tensor:
        """While the network trains, an image that has a mirrored copy is that copy half of the time."""
        flips = (torch.rand(len(indices)) < 0.5).tolist() if self.network.training else [False] * len(indices)
        keys = [
            mirrored_key(self._keys[row]) if flip and row in self._mirrored else self._keys[row]
            for row, flip in zip(indices.tolist(), flips, strict=True)
        ]
        return self._inputs.hardware.tensor(self._file.read(keys)).float()

    def hold_still(self) -> None:
        """A backbone never trains."""

    def earlier_network(self) -> CapsuleHead:
        start, card = self._inputs.start, self._inputs.start_card
        assert start and card and isinstance(card.architecture, PretrainedArchitecture)
        head = CapsuleHead(card.architecture)
        copy_weights(start, head, card.labels)
        return head

    def complete(self) -> Completed:
        self.network.eval()
        references = remember(self, self._remembered)
        threshold = familiar_threshold(self, references)
        network = PretrainedNetwork(self.network.architecture, self._backbone, references)
        network.primary, network.classes = self.network.primary, self.network.classes
        shown = prepare_all([self.data.samples[k] for k in self.data.train[:_EXAMPLES]], self.method, self._size, 3)
        return Completed(network, np.stack([to_input(image.pixels) for _, image in shown]), threshold)

    def _rehearse(self, earlier: PretrainedNetwork) -> None:
        """What the earlier model remembers joins the data."""
        for remembered in earlier.references.expanded(earlier.architecture):
            features = remembered.half().numpy()
            self._keys.append(key := hashlib.blake2b(features.tobytes(), digest_size=DIGEST_BYTES).digest())
            if key not in self._file:
                self._file.add([key], features[None])
        self.data = self.data.with_targets(earlier.references.targets.numpy())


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


def familiar_threshold(stem: Stem, references: References) -> float:
    """Each training image is compared with the others, so this needs no large validation split."""
    data, nearest = stem.data, []
    own = spread(np.concatenate([data.train, data.validation, data.generated]), _MEASURED)
    for batch in torch.from_numpy(own).split(_BATCH):
        cosines = references(stem.take(batch))
        nearest.append(cosines.masked_fill(cosines > _SAME_IMAGE, -1).amax(dim=1))
    return round(float(np.quantile(torch.cat(nearest).cpu().numpy(), _REFUSED, method="lower")), 3)
