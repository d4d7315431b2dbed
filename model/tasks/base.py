"""A checkpoint with its engine, what every task has in common, and how to run one over many images."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from capsnet.model.arrays import Floats
from capsnet.model.checkpoint.card import Card, example_shape
from capsnet.model.checkpoint.folder import WEIGHTS, Checkpoint
from capsnet.model.engines.choice import load_engine
from capsnet.model.errors import CapsnetError
from capsnet.model.images.decode import KEPT_SIDE, ImageSource, Opened, open_image
from capsnet.model.options import MAX_PIXELS, Device, EngineName
from capsnet.model.results import Failure
from capsnet.model.system.cores import usable_cores

_LARGE = 16_000_000  # bytes of weights. A smaller model answers in about a millisecond, too soon to share the work.

Source = TypeVar("Source", contravariant=True)
Input = TypeVar("Input")
Result = TypeVar("Result")
Opener = Callable[[int, int], Opened]  # of one page, given the most pixels and the side to keep


class Model:
    def __init__(
        self, checkpoint: Checkpoint, engine: EngineName = "auto", device: Device = "auto", threads: int | None = None
    ) -> None:
        self.checkpoint = checkpoint
        self.engine = load_engine(checkpoint, engine, device, threads)
        self.name = checkpoint.name
        self.version = checkpoint.sha256[:12]
        self._tensors: dict[str, Floats] = {}

    def tensor(self, name: str) -> Floats:
        if name not in self._tensors:
            self._tensors[name] = self.checkpoint.tensors()[name]
        return self._tensors[name]

    def warm_up(self) -> None:
        """Load the graph that most requests need, and run it once."""
        graph, shape = next(iter(self.checkpoint.card.architecture.graphs.items()))
        self.engine.run(graph, np.zeros((1, *example_shape(shape)), np.float32))


def load_model(
    source: str | os.PathLike[str], engine: EngineName = "auto", device: Device = "auto", threads: int | None = None
) -> Model:
    """For a program that has the machine to itself, unlike one of the service's workers."""
    checkpoint = Checkpoint.open(source)
    if threads is None and len(checkpoint.files[WEIGHTS]) > _LARGE:
        threads = usable_cores()
    return Model(checkpoint, engine, device, threads)


class Task(ABC, Generic[Source, Input, Result]):
    """One thing to ask of one model. The constructor refuses what the model cannot do."""

    heavy = False
    """Whether one input takes so long to infer that it must not hold up other tasks."""
    batch_size = 1
    """The most inputs that are worth inferring at once."""
    kept_side = KEPT_SIDE
    """A large image may be decoded at a reduced scale, but its longer side keeps this many pixels."""

    def __init__(self, model: Model, query: Hashable = None) -> None:
        self.model = model
        self.key = (model, type(self), query)  # tasks with equal keys can share a batch

    @abstractmethod
    def prepare(self, source: Source) -> Input:
        """The work that each source needs alone, such as decoding an image."""

    @abstractmethod
    def infer(self, inputs: Sequence[Input]) -> list[Result]:
        """A result for each input, in order."""

    def open(self, image: ImageSource, max_pixels: int = MAX_PIXELS) -> Opened:
        return self.open_page(partial(open_image, image), max_pixels)

    def open_page(self, opener: Opener, max_pixels: int = MAX_PIXELS) -> Opened:
        return opener(max_pixels, self.kept_side)

    def advance(self, prepared: Input) -> bool:
        """Do a short piece of an input's work ahead of `infer`, so that others get turns. False if none is left."""
        return False

    def bytes_of(self, result: Result) -> int:
        """Of a result whose size depends on what the image shows."""
        return 0

    def run(self, source: Source) -> Result:
        [result] = self.infer([self.prepare(source)])
        return result

    def infer_readable(self, inputs: Sequence[Input | Failure]) -> list[Result | Failure]:
        """Each failure keeps its place among the results."""
        results = iter(self.infer([item for item in inputs if not isinstance(item, Failure)]))
        return [item if isinstance(item, Failure) else next(results) for item in inputs]


class Query(Protocol):
    """A task's options, before a model is chosen."""

    @property
    def detail(self) -> str:
        """Its name: that of its route, and of its method of `Predictor`."""

    @property
    def kind(self) -> type[Card]:
        """The card of the models that can answer it."""

    @property
    def couplings(self) -> bool:
        """Whether the results hold couplings, or shares computed from them, which make them large."""

    def task(self, model: Model) -> Task[Any, Any, Any]: ...


def attempt(step: Callable[[Source], Result], source: Source) -> Result | Failure:
    """One bad source must not spoil the others."""
    try:
        return step(source)
    except CapsnetError as error:
        return Failure.of(error)


def infer_each(task: Task[Any, Input, Result], inputs: Iterator[Input | Failure]) -> Iterator[Result | Failure]:
    """In order, holding one batch at a time."""
    while batch := list(islice(inputs, task.batch_size)):
        yield from task.infer_readable(batch)


def run_each(task: Task[Opened, Any, Result], images: Iterable[ImageSource]) -> Iterator[Result | Failure]:
    return infer_each(task, (attempt(lambda source: task.prepare(task.open(source)), image) for image in images))
