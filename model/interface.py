"""The methods that `Predictor` and `Client` share."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from capsnet.model.arrays import Floats, Pixels
from capsnet.model.errors import CapsnetError, check_choice
from capsnet.model.images.decode import ImageSource
from capsnet.model.options import Ink, Preprocess
from capsnet.model.results import Capsules, Classification, Explanation, Failure, FormReading, Reading, Routing
from capsnet.model.tasks.base import Query
from capsnet.model.tasks.classify import ClassifyQuery
from capsnet.model.tasks.read.box import parse_box
from capsnet.model.tasks.read.field import ReadQuery
from capsnet.model.tasks.reconstruct import ClassPose

Result = TypeVar("Result", bound=Classification | Reading)


class ImageMethods(ABC):
    """An image is a path, a file's bytes, a Pillow image or a NumPy array. Bad input raises `CapsnetError`."""

    def classify(self, image: ImageSource, *, preprocess: Preprocess = "auto", ink: Ink = "auto") -> Classification:
        """The label and each class's probability."""
        return self._one(image, ClassifyQuery("classify", preprocess, ink), Classification)

    def capsules(self, image: ImageSource, *, preprocess: Preprocess = "auto", ink: Ink = "auto") -> Capsules:
        """The classification, and each class's pose."""
        return self._one(image, ClassifyQuery("capsules", preprocess, ink), Capsules)

    def routing(
        self,
        image: ImageSource,
        *,
        preprocess: Preprocess = "auto",
        ink: Ink = "auto",
        iterations: int | None = None,
        input_poses: bool = False,
    ) -> Routing:
        """The capsules, and every iteration's coupling coefficients."""
        return self._one(image, ClassifyQuery("routing", preprocess, ink, iterations, input_poses), Routing)

    def explain(self, image: ImageSource, *, preprocess: Preprocess = "auto", ink: Ink = "auto") -> Explanation:
        """The capsules, what the network saw, and each grid cell's share of each class."""
        return self._one(image, ClassifyQuery("explain", preprocess, ink), Explanation)

    def classify_many(
        self, images: Iterable[ImageSource], *, preprocess: Preprocess = "auto", ink: Ink = "auto"
    ) -> list[Classification | Failure]:
        """One item per image, in order. An unreadable image yields a `Failure` and spoils no other."""
        return self._listed(images, ClassifyQuery("classify", preprocess, ink), Classification)

    def reconstruct(self, label: str, pose: Floats | Sequence[float]) -> Pixels:
        """What the decoder draws from this pose of that class: [H, W] or [H, W, 3], from 0 to 255."""
        return self._draw(ClassPose.checked(label, pose))

    def read(
        self,
        image: ImageSource,
        *,
        ink: Ink = "auto",
        box: str | Sequence[float] | None = None,
        digits: int | str | None = None,
        decimals: int | None = None,
        couplings: bool = False,
    ) -> Reading:
        """The number in the image, or in its `box`. `digits` is their count, or a span such as "2-4"."""
        return self._one(image, ReadQuery(ink, parse_box(box), digits, decimals, couplings), Reading)

    def read_many(
        self,
        images: Iterable[ImageSource],
        *,
        ink: Ink = "auto",
        box: str | Sequence[float] | None = None,
        digits: int | str | None = None,
        decimals: int | None = None,
        couplings: bool = False,
    ) -> list[Reading | Failure]:
        """One item per image, in order. An unreadable image yields a `Failure` and spoils no other."""
        return self._listed(images, ReadQuery(ink, parse_box(box), digits, decimals, couplings), Reading)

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

    def _listed(self, images: Iterable[ImageSource], query: Query, kind: type[Result]) -> list[Result | Failure]:
        if isinstance(images, str | bytes | os.PathLike):
            raise CapsnetError(f"{query.detail}_many takes a list of images: use {query.detail} for one")
        return list(self._many(images, query, kind))

    @abstractmethod
    def _draw(self, source: ClassPose) -> Pixels: ...

    @abstractmethod
    def _form(
        self, document: ImageSource, fields: Path | bytes, reference: ImageSource | None, ink: Ink
    ) -> FormReading: ...

    @abstractmethod
    def _one(self, image: ImageSource, query: Query, kind: type[Result]) -> Result: ...

    @abstractmethod
    def _many(self, images: Iterable[ImageSource], query: Query, kind: type[Result]) -> Iterator[Result | Failure]: ...
