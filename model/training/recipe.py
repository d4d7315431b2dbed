"""The options of a training run."""

import shlex
from dataclasses import asdict, dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from capsnet.model.options import AnyPreset, Augmentation, Method, SoftmaxAxis


@dataclass(frozen=True)
class Recipe:
    """What the user asked for. None leaves the choice to the data, or to the `init` checkpoint."""

    data: str
    more_data: tuple[str, ...] = ()  # apart from the first source, because format-1 states hold that as text
    encoding: str | None = None
    fields: str | None = None
    reference: str | None = None
    preset: AnyPreset | None = None
    backbone: str | None = None
    softmax_over: SoftmaxAxis | None = None
    iterations: int | None = None
    capsule_types: PositiveInt | None = None
    preprocess: Method | None = None
    size: int | None = None
    channels: Literal[1, 3] | None = None
    decoder: bool | None = None
    attributes: bool | None = None
    measure: tuple[str, ...] = ()
    turn: Literal[True] | None = None
    anticlockwise: Literal[True] | None = None
    init: str | None = None
    keep_classes: Literal[True] | None = None
    augment: Augmentation | None = None
    generate: NonNegativeInt | None = None
    fonts: str | None = None
    negatives: str | None = None
    epochs: PositiveInt | None = None
    batch_size: Annotated[int, Field(ge=2)] | None = None
    learning_rate: NonNegativeFloat | None = None
    dropout: Annotated[float, Field(ge=0, le=0.95)] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.data, *self.more_data)

    def command(self, out: str) -> str:
        words = ["capsnet", "train", *self.sources, "--out", out]
        for name, value in asdict(self).items():
            flag = name.replace("_", "-")
            if isinstance(value, bool):
                words.append(f"--{flag}" if value else f"--no-{flag}")
            elif name not in ("data", "more_data") and value is not None:
                words += [
                    word for one in (value if isinstance(value, tuple) else [value]) for word in (f"--{flag}", str(one))
                ]
        return shlex.join(words)
