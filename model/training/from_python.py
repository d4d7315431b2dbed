"""What `capsnet train` does, as a function."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from capsnet.model.data.in_memory import Arrays, array_labels, array_samples, name_of, with_values
from capsnet.model.errors import CapsnetError, check_choice
from capsnet.model.options import Device, Precision
from capsnet.model.recipe import recipe_of
from capsnet.model.training import run
from capsnet.model.training.hardware import claim_hardware
from capsnet.model.training.loop import OnEpoch

Source = str | os.PathLike[str]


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
    recipe = recipe_of(names, options)
    with claim_hardware(device, precision, compile) as hardware:
        run.train(recipe, Path(out), hardware, resume, overwrite, given, on_epoch)
    return Path(out)
