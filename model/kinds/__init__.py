"""The kinds of model. Each is a folder here, and shared code reaches one only through `KINDS`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, cast

if TYPE_CHECKING:
    from capsnet.model.checkpoint.card import Card
    from capsnet.model.checkpoint.folder import Checkpoint
    from capsnet.model.engines.onnx import OnnxEngine
    from capsnet.model.evaluation.evaluator import Evaluator
    from capsnet.model.nn.graphs import Network
    from capsnet.model.tasks.api import Api
    from capsnet.model.training.trainer import Trainer


@dataclass(frozen=True)
class Kind:
    """Every folder has the same parts. Each is imported when it is first used, so serving needs no torch."""

    name: str  # of its folder, and the `kind` in its cards
    presets: tuple[str, ...]
    recogniser: tuple[str, str] | None = None  # the module and the function behind `recognises`

    def recognises(self, data: str) -> bool:
        """Whether this source of training data can only be meant for this kind."""
        return self.recogniser is not None and bool(self._part(*self.recogniser)(data))

    @property
    def card(self) -> "type[Card]":
        return cast("type[Card]", self._part("card", "{}Card"))

    @cached_property
    def api(self) -> "Api":
        return cast("Api", self._part("api", "{}Api")())

    @property
    def evaluator(self) -> "type[Evaluator[Any]]":
        return cast("type[Evaluator[Any]]", self._part("evaluation", "{}Evaluator"))

    @property
    def load_network(self) -> "Callable[[Checkpoint], Network]":
        return cast("Callable[[Checkpoint], Network]", self._part("network", "load_network"))

    @property
    def trainer(self) -> "type[Trainer]":
        return cast("type[Trainer]", self._part("training.trainer", "{}Trainer"))

    @property
    def kernel_engine(self) -> "type[OnnxEngine]":
        """Only a kind whose cards can say `uses_kernel` has this part."""
        return cast("type[OnnxEngine]", self._part("engine", "FusedEngine"))

    def _part(self, module: str, name: str) -> Any:
        return getattr(import_module(f"{__name__}.{self.name}.{module}"), name.format(self.name.title()))


KINDS = {
    kind.name: kind
    for kind in (
        Kind("classifier", presets=("compact", "paper", "conv", "pretrained")),
        Kind("reader", presets=("reader",)),
        Kind("finder", presets=("finder",), recogniser=("labels", "holds_things")),
    )
}
PRESETS = {preset: kind for kind in KINDS.values() for preset in kind.presets}  # the first is the default

if TYPE_CHECKING:
    AnyPreset = str
else:
    AnyPreset = Literal[*PRESETS]
