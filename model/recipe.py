"""The options of a run. This one list gives the commands their flags, `train` its keywords, and each its refusals."""

import dataclasses
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from capsnet.model.errors import CapsnetError
from capsnet.model.kinds import KINDS, PRESETS, AnyPreset
from capsnet.model.options import MAX_ITERATIONS, Augmentation, Method, SoftmaxAxis

Switch = Literal[True] | None  # a flag that has no `--no-` form


def option(description: str, kinds: str = "", *, default: Any = None, **more: Any) -> Any:
    """`kinds` names those that take it, if not all do. `more` may hold:

    - `ge` and `le`: the bounds of a number.
    - `metavar`: how the help spells its value.
    - `of_data=True`: it says how to read the data, so `evaluate` and `calibrate` take it too.
    - a preset's name: the only values that this preset takes.
    """
    return dataclasses.field(default=default, metadata={"description": description, "kinds": kinds.split(), **more})


@dataclass(frozen=True)
class Recipe:
    """What the user asked for. None leaves the choice to the data, or to the `init` checkpoint.

    A finished run is known by its command, which follows this order. So new options may go anywhere, but none may move.
    """

    sources: tuple[str, ...]
    encoding: str | None = option("Of a CSV, such as windows-1252. [default: utf-8]", of_data=True)
    fields: str | None = option("A form's boxes, if DATA is its corrected table.", "reader", of_data=True)
    reference: str | None = option("The page on which the boxes of --fields were traced.", "reader", of_data=True)
    direction: str | None = option(
        "The two keypoints, by name or by index from 0, that give a thing's direction.",
        "finder",
        of_data=True,
        metavar="TAIL,HEAD",
    )
    thing_size: float | None = option(
        "How many pixels long a typical thing is. Bare points need it.", "finder", of_data=True, ge=1
    )
    preset: AnyPreset | None = option(
        "pretrained: for photos. reader: for whole numbers. finder: for where things are. [default: compact]"
    )
    backbone: str | None = option(
        "A Hugging Face NAME[@REVISION] or folder. [default: facebook/dinov2-small]", "classifier"
    )
    softmax_over: SoftmaxAxis | None = option("[default: parents; for one class: inputs]")
    iterations: int | None = option("Routing iterations.", ge=1, le=MAX_ITERATIONS)
    capsule_types: int | None = option(
        "In each cell. Fewer are faster. [default: 32; conv, or with measures: 8; finder: 4]",
        "classifier finder",
        ge=1,
        le=256,
        pretrained=(),
    )
    preprocess: Method | None = option(
        "[default: digit for mnist, pad for pretrained, crop for --turn, else resize]", "classifier"
    )
    size: int | None = option(
        "The input's side. [default: the images', from 28 to 48; pretrained: 224]. "
        "For a finder, a typical thing's length as the network sees it. [default: 32, or 40 with several classes]",
        "classifier finder",
    )
    channels: Literal[1, 3] | None = option(
        "[default: 3 if the images have colour]", "classifier finder", pretrained=(3,)
    )
    decoder: bool | None = option("Learn reconstructions too. [default: decoder]", "classifier", pretrained=(False,))
    attributes: bool | None = option(
        "Name slant, thickness and width in the poses. [default: as in --init, else not]", "classifier"
    )
    measure: tuple[str, ...] = option(
        "Teach the poses this numeric column, which may wrap. Repeatable.",
        "classifier",
        default=(),
        metavar="COLUMN[:PERIOD]",
    )
    turn: Switch = option(
        "Things lie at any angle: turn the images, and the measure that wraps with them.", "classifier finder"
    )
    anticlockwise: Switch = option("With --turn: the measure rises that way.", "classifier")
    init: str | None = option("Fine-tune this checkpoint; its classes may differ.")
    keep_classes: Switch = option("Keep the classes of --init that DATA lacks.", "classifier")
    augment: Augmentation | None = option(
        "[default: chosen from the data]",
        "classifier finder",
        pretrained=("none", "mirror"),
        finder=("upright", "mirror"),
    )
    generate: int | None = option(
        "Add this many generated digits and non-digits. 0: no negatives either.",
        ge=0,
        pretrained=(0,),
        finder=(0,),
    )
    fonts: str | None = option("A folder of fonts for --generate.", "classifier reader", pretrained=())
    negatives: str | None = option(
        "A folder of photos of something else, to learn to refuse.", "classifier finder", pretrained=()
    )
    epochs: int | None = option("[default: 10 to 100, more for fewer images]", ge=1)
    batch_size: int | None = option("Over all processes. [default: 32 to 128]", ge=2)
    learning_rate: float | None = option("At its peak. [default: 0.003; paper: 0.001]", ge=0)
    dropout: float | None = option("Of the class layer's inputs.", "classifier", ge=0, le=0.95)
    seed: int = option("", default=0, ge=0, le=2**63 - 1)

    @property
    def files(self) -> tuple[str | None, ...]:
        """The inputs, which no output may replace."""
        return (*self.sources, self.fields, self.reference)

    def check_for(self, preset: str) -> None:
        """Refuse the options that would have no effect with this preset."""
        kind = PRESETS[preset].name
        for name, about in OPTIONS.items():
            if (value := getattr(self, name)) == about.default:
                continue
            if (kinds := about.metadata["kinds"]) and kind not in kinds:
                raise CapsnetError(
                    f"{flag_of(name)} does not apply to a {kind}: leave it out. It is for a {' or a '.join(kinds)}, "
                    f"such as {KINDS[kinds[0]].card.example!r}"
                )
            if value not in about.metadata.get(preset, [value]):
                raise CapsnetError(f"{flag_of(name)} does not apply to the {preset} preset as {value}: leave it out")
        if self.negatives and self.generate == 0:
            raise CapsnetError("--generate 0 trains without negatives: leave it or --negatives out")

    def command(self, out: str) -> str:
        words = ["capsnet", "train", *self.sources, "--out", out]
        for name in OPTIONS:
            if isinstance(value := getattr(self, name), bool):
                words.append(flag_of(name if value else f"no_{name}"))
            elif value is not None:
                for one in value if isinstance(value, tuple) else [value]:
                    words += [flag_of(name), str(one)]
        return shlex.join(words)


OPTIONS = {field.name: field for field in dataclasses.fields(Recipe) if field.metadata}


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def recipe_of(sources: Sequence[str], options: Mapping[str, Any]) -> Recipe:
    """From a command's options, or from keywords."""
    from pydantic import TypeAdapter, ValidationError  # the command line starts without it

    if unknown := options.keys() - OPTIONS.keys():
        raise CapsnetError(f"unknown option {min(unknown)!r}: the known ones are {', '.join(OPTIONS)}")
    values: dict[str, Any] = {"sources": sources}
    for name, value in options.items():
        if OPTIONS[name].type == Switch:
            value = value or None
        elif OPTIONS[name].default == ():
            value = [value] if value and isinstance(value, str) else value or ()
        values[name] = os.fspath(value) if isinstance(value, os.PathLike) else value
    try:
        return TypeAdapter(Recipe).validate_python(values)
    except ValidationError as error:
        first = error.errors()[0]
        raise CapsnetError(f"bad option {first['loc'][0]}={first['input']!r}: {first['msg']}") from None
