"""The methods that `Predictor` and the clients share. This imports neither OpenCV nor an engine."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from capsnet.model.arrays import Floats, Pixels
from capsnet.model.errors import CapsnetError, check_choice
from capsnet.model.images.box import parse_box
from capsnet.model.images.decode import ImageSource
from capsnet.model.kinds.classifier.results import Capsules, Classification, Explanation, Routing
from capsnet.model.kinds.finder.results import Finding
from capsnet.model.kinds.reader.results import FormReading, Reading
from capsnet.model.options import LARGEST_COMPONENT, POSE_DIM, Ink, Preprocess
from capsnet.model.results import Failure

Result = TypeVar("Result")
Images = Iterable[ImageSource]
GivenBox = str | Sequence[float] | None


class Question(Generic[Result]):
    """What to ask about an image: a route of the service, its type of result, and its options."""

    def __init__(self, route: str, result: type[Result], *, box: GivenBox, **options: Any) -> None:
        self.route, self.result, self.options = route, result, {"box": parse_box(box), **options}

    def listed(self, images: Images) -> Images:
        """A path or a file's bytes can be iterated too, and would give a failure for each character."""
        if isinstance(images, str | bytes | os.PathLike):
            raise CapsnetError(f"{self.route}_many takes a list of images: use {self.route} for one")
        return images


class ImageMethods(ABC):
    """An image is a path, a file's bytes, a Pillow image or a NumPy array. Bad input raises `CapsnetError`.

    `box` is the only part to look at: left, top, right and bottom, in pixels of the upright image.
    Each `_many` method gives one item per image, in order. An unreadable image yields a `Failure` and spoils no other.
    """

    def classify(
        self, image: ImageSource, *, preprocess: Preprocess = "auto", ink: Ink = "auto", box: GivenBox = None
    ) -> Classification:
        """The label and each class's probability."""
        return self._one(image, Question("classify", Classification, preprocess=preprocess, ink=ink, box=box))

    def classify_many(
        self, images: Images, *, preprocess: Preprocess = "auto", ink: Ink = "auto", box: GivenBox = None
    ) -> list[Classification | Failure]:
        return self._many(images, Question("classify", Classification, preprocess=preprocess, ink=ink, box=box))

    def capsules(
        self, image: ImageSource, *, preprocess: Preprocess = "auto", ink: Ink = "auto", box: GivenBox = None
    ) -> Capsules:
        """The classification, and each class's pose."""
        return self._one(image, Question("capsules", Capsules, preprocess=preprocess, ink=ink, box=box))

    def capsules_many(
        self, images: Images, *, preprocess: Preprocess = "auto", ink: Ink = "auto", box: GivenBox = None
    ) -> list[Capsules | Failure]:
        return self._many(images, Question("capsules", Capsules, preprocess=preprocess, ink=ink, box=box))

    def routing(
        self,
        image: ImageSource,
        *,
        preprocess: Preprocess = "auto",
        ink: Ink = "auto",
        box: GivenBox = None,
        iterations: int | None = None,
        input_poses: bool = False,
    ) -> Routing:
        """The capsules, and every iteration's coupling coefficients."""
        options = {"preprocess": preprocess, "ink": ink, "iterations": iterations, "input_poses": input_poses}
        return self._one(image, Question("routing", Routing, box=box, **options))

    def routing_many(
        self,
        images: Images,
        *,
        preprocess: Preprocess = "auto",
        ink: Ink = "auto",
        box: GivenBox = None,
        iterations: int | None = None,
        input_poses: bool = False,
    ) -> list[Routing | Failure]:
        options = {"preprocess": preprocess, "ink": ink, "iterations": iterations, "input_poses": input_poses}
        return self._many(images, Question("routing", Routing, box=box, **options))

    def explain(
        self, image: ImageSource, *, preprocess: Preprocess = "auto", ink: Ink = "auto", box: GivenBox = None
    ) -> Explanation:
        """The capsules, what the network saw, and each grid cell's share of each class."""
        return self._one(image, Question("explain", Explanation, preprocess=preprocess, ink=ink, box=box))

    def explain_many(
        self, images: Images, *, preprocess: Preprocess = "auto", ink: Ink = "auto", box: GivenBox = None
    ) -> list[Explanation | Failure]:
        return self._many(images, Question("explain", Explanation, preprocess=preprocess, ink=ink, box=box))

    def reconstruct(self, label: str, pose: Floats | Sequence[float]) -> Pixels:
        """What the decoder draws from this pose of that class: [H, W] or [H, W, 3], from 0 to 255."""
        return self._draw(str(label), _checked_pose(pose))

    def read(
        self,
        image: ImageSource,
        *,
        ink: Ink = "auto",
        box: GivenBox = None,
        digits: int | str | None = None,
        decimals: int | None = None,
        couplings: bool = False,
    ) -> Reading:
        """The number in the image. `digits` is their count, or a span such as "2-4"."""
        options = {"ink": ink, "digits": digits, "decimals": decimals, "couplings": couplings}
        return self._one(image, Question("read", Reading, box=box, **options))

    def read_many(
        self,
        images: Images,
        *,
        ink: Ink = "auto",
        box: GivenBox = None,
        digits: int | str | None = None,
        decimals: int | None = None,
        couplings: bool = False,
    ) -> list[Reading | Failure]:
        options = {"ink": ink, "digits": digits, "decimals": decimals, "couplings": couplings}
        return self._many(images, Question("read", Reading, box=box, **options))

    def find(
        self,
        image: ImageSource,
        *,
        box: GivenBox = None,
        threshold: float | None = None,
        thing_size: float | None = None,
        maps: bool = False,
        couplings: bool = False,
    ) -> Finding:
        """Every thing in the image. `thing_size` is a typical one's length, in an image framed unlike training's."""
        options = {"threshold": threshold, "thing_size": thing_size, "maps": maps, "couplings": couplings}
        return self._one(image, Question("find", Finding, box=box, **options))

    def find_many(
        self,
        images: Images,
        *,
        box: GivenBox = None,
        threshold: float | None = None,
        thing_size: float | None = None,
        maps: bool = False,
        couplings: bool = False,
    ) -> list[Finding | Failure]:
        options = {"threshold": threshold, "thing_size": thing_size, "maps": maps, "couplings": couplings}
        return self._many(images, Question("find", Finding, box=box, **options))

    def read_form(
        self,
        document: ImageSource,
        fields: str | os.PathLike[str] | bytes,
        reference: ImageSource | None = None,
        *,
        ink: Ink = "auto",
    ) -> FormReading:
        """Every field of every page of an image, a TIFF or a PDF. A page that fails spoils no other.

        `fields` is the CSV of the boxes, as a path or its bytes. `reference` is the page on which they were traced.
        """
        check_choice("ink", ink, Ink)
        if not isinstance(fields, str | os.PathLike | bytes):
            raise CapsnetError(f"fields is the path of a CSV, or its bytes, not {type(fields).__name__}")
        return self._form(document, fields if isinstance(fields, bytes) else Path(fields), reference, ink)

    @abstractmethod
    def _one(self, image: ImageSource, question: Question[Result]) -> Result: ...

    @abstractmethod
    def _many(self, images: Images, question: Question[Result]) -> list[Result | Failure]: ...

    @abstractmethod
    def _draw(self, label: str, pose: Floats) -> Pixels: ...

    @abstractmethod
    def _form(
        self, document: ImageSource, fields: Path | bytes, reference: ImageSource | None, ink: Ink
    ) -> FormReading: ...


def _checked_pose(pose: Floats | Sequence[float]) -> Floats:
    with suppress(ValueError, TypeError):
        numbers = np.asarray(pose, np.float32)
        if numbers.shape == (POSE_DIM,) and (np.abs(numbers) <= LARGEST_COMPONENT).all():
            return numbers
    raise CapsnetError(f"a pose is {POSE_DIM} numbers within ±{LARGEST_COMPONENT}, such as one row of `poses`")
