"""What `capsnet train` does, as a function."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from capsnet.model.data.in_memory import Arrays, array_labels, array_samples, name_of, with_values
from capsnet.model.errors import CapsnetError, check_choice
from capsnet.model.options import Device, Precision
from capsnet.model.training import run
from capsnet.model.training.hardware import claim_hardware
from capsnet.model.training.loop import OnEpoch
from capsnet.model.training.recipe import Recipe

Source = str | os.PathLike[str]

_OPTIONS = [field.name for field in fields(Recipe) if field.name not in ("data", "more_data")]


def train(
    data: Source | Sequence[Source] | Arrays,
    out: Source,
    *,
    labels: Sequence[str] | None = None,
    validation: Arrays | None = None,
    values: Mapping[str, Any] | None = None,
    on_epoch: OnEpoch | None = None,
    device: Device = "auto",
    precision: Precision = "auto",
    compile: bool = False,
    resume: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> Path:
    """Train a model, and return its checkpoint's folder. The options are those of `capsnet train`.

    `data` is what the command takes, a list of such, or arrays: `(images, targets)`. A target is an index into
    `labels`, or a row with 0 or 1 for each. A third array may hold a separate picture of each class in each image,
    for the decoder. `validation` is more such arrays; without it, some of `data` is held out.

    `values` has, by each measure's name, a number or NaN for every image of `data` and then of `validation`. Arrays of
    a single class may have None for their targets.

    `on_epoch` gets a dictionary of `epoch`, `loss`, `validation_error` and `seconds`.
    """
    check_choice("precision", precision, Precision)
    sources, given = [data] if isinstance(data, str | os.PathLike) else data, None
    if len(sources) and all(isinstance(source, str | os.PathLike) for source in sources):
        if labels is not None or validation is not None or values is not None:
            raise CapsnetError("labels, validation and values go with arrays: files bring their own")
        names = [os.fspath(source) for source in sources]
    else:
        assert not isinstance(data, str | os.PathLike)
        classes = array_labels(data, labels)
        samples = array_samples(data, classes, "train")
        samples += [] if validation is None else array_samples(validation, classes, "validation")
        samples = with_values(samples, values or {})
        options["measure"] = options.get("measure") or list(values or ())
        names, given = [name_of(samples, classes)], (samples, classes)
    recipe = _recipe(names, options)
    with claim_hardware(device, precision, compile) as hardware:
        run.train(recipe, Path(out), hardware, resume, overwrite, given, on_epoch)
    return Path(out)


def _recipe(sources: list[str], options: dict[str, Any]) -> Recipe:
    if unknown := options.keys() - set(_OPTIONS):
        raise CapsnetError(f"unknown option {min(unknown)!r}: the known ones are {', '.join(_OPTIONS)}")
    values = {name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in options.items()}
    values |= {flag: values.get(flag) or None for flag in ("keep_classes", "turn", "anticlockwise")}
    measure = values.get("measure") or ()
    values |= {
        "data": sources[0],
        "more_data": sources[1:],
        "measure": [measure] if isinstance(measure, str) else measure,
    }
    try:
        return TypeAdapter(Recipe).validate_python(values)
    except ValidationError as error:
        first = error.errors()[0]
        raise CapsnetError(f"bad option {first['loc'][0]}={first['input']!r}: {first['msg']}") from None
