"""Arguments and options that several commands take."""

from collections.abc import Callable
from dataclasses import Field
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, Option

from capsnet.model.options import MAX_ITERATIONS, Ink, Preprocess
from capsnet.model.recipe import OPTIONS, Switch, flag_of

_DATA = "mnist, fashion-mnist, a folder of IDX files or of class folders, or a CSV."

Command = TypeVar("Command", bound=Callable[..., None])
Data = Annotated[str, Argument(help=_DATA)]
Sources = Annotated[list[str], Argument(metavar="DATA...", help=f"One or more of: {_DATA}")]
Encoding = Annotated[str | None, Option(help=OPTIONS["encoding"].metadata["description"])]
Reference = Annotated[
    Path | None, Option(help="The page on which the boxes of --fields were traced. Each page is aligned to it.")
]
CheckpointOption = Annotated[str, Option(help="A checkpoint folder, or a shipped model's name.")]
PreprocessOption = Annotated[Preprocess, Option(help="auto: as in training. resize: channels and size only.")]
InkOption = Annotated[Ink, Option(help="Whether the digit is darker or lighter than its paper.")]
BoxOption = Annotated[str | None, Option(metavar="LEFT,TOP,RIGHT,BOTTOM", help="Look only at this part, in pixels.")]
Iterations = Annotated[int | None, Option(min=1, max=MAX_ITERATIONS, help="Routing iterations.")]


def with_recipe(only_of_data: bool = False) -> Callable[[Command], Command]:
    """Give a command the recipe's options as flags, before its `device`. It receives them as `**options`."""

    def decorate(command: Command) -> Command:
        own = [
            one.replace(kind=one.KEYWORD_ONLY)
            for one in signature(command).parameters.values()
            if one.kind != one.VAR_KEYWORD
        ]
        added = [_flag(one) for one in OPTIONS.values() if one.metadata.get("of_data") or not only_of_data]
        at = [one.name for one in own].index("device")
        command.__signature__ = Signature([*own[:at], *added, *own[at:]])  # type: ignore[attr-defined]
        command.__annotations__ |= {one.name: one.annotation for one in added}
        return command

    return decorate


def _flag(option: Field[Any]) -> Parameter:
    about, default, names = option.metadata, option.default, []
    annotation: Any = option.type
    if annotation == Switch:
        annotation, default, names = bool, False, [flag_of(option.name)]
    elif default == ():
        annotation, default = list[str] | None, None
    flag = Option(
        *names, help=about["description"], min=about.get("ge"), max=about.get("le"), metavar=about.get("metavar")
    )
    return Parameter(option.name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[annotation, flag])
