"""A frozen backbone, whose features are computed once."""

import hashlib
import math

import numpy as np
import torch
from torch import Tensor

from capsnet.model.data.loading import prepare_all
from capsnet.model.data.samples import Sample
from capsnet.model.data.splits import DIGEST_BYTES, catalogue
from capsnet.model.errors import CapsnetError
from capsnet.model.images.preprocess import to_input
from capsnet.model.kinds.classifier.card import ClassifierCard
from capsnet.model.kinds.classifier.pretrained import CapsuleHead, PretrainedNetwork, load_pretrained
from capsnet.model.kinds.classifier.pretrained_architecture import PretrainedArchitecture
from capsnet.model.kinds.classifier.training import defaults, familiarity
from capsnet.model.kinds.classifier.training.backbones import choose_backbone, feature_shape, recorded
from capsnet.model.kinds.classifier.training.extraction import Extraction, mirrored_key
from capsnet.model.kinds.classifier.training.introduction import introduce
from capsnet.model.kinds.classifier.training.negatives import Negatives
from capsnet.model.kinds.classifier.training.stem import Completed
from capsnet.model.kinds.classifier.training.transfer import copy_weights
from capsnet.model.options import Augmentation
from capsnet.model.training.inputs import RunInputs

_TYPES = 4
_EXAMPLES = 4  # images on which the export is checked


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
        self._remembered = familiarity.choose_references(self.data)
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
        references = familiarity.remember(self, self._remembered)
        threshold = familiarity.threshold(self, references)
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
