"""A checkpoint folder: the card, the weights, and the graphs that share them."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import safetensors.numpy
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError

import capsnet.weights
from capsnet.model.checkpoint.card import Card, SomeCard, graph_file
from capsnet.model.errors import CapsnetError
from capsnet.model.kinds import KINDS, Kind
from capsnet.model.migration import CARD_FORMAT, current_card, current_name
from capsnet.model.system.atomic import current, write_together
from capsnet.model.system.outputs import check_outputs, record_outputs, sha256_of

CARD = "card.json"
WEIGHTS = "model.safetensors"
SPLITS, METRICS, CURVES = "splits.csv", "metrics.csv", "training.png"  # a run leaves these beside its checkpoint

_BEGINNINGS = {
    SPLITS: "\N{BYTE ORDER MARK}path,".encode(),
    METRICS: b"epoch,loss,validation_error,",
    CURVES: b"\x89PNG",
}
_TOGETHER_SECONDS = 10  # files that were written or copied together are no further apart in age
_SHIPPED = Path(capsnet.weights.__file__).parent

_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def shipped_names() -> list[str]:
    """The default model comes first."""
    return sorted(
        (card.parent.name for card in _SHIPPED.glob(f"*/{CARD}")),
        key=lambda name: (not name.startswith("digits"), name),
    )


@dataclass(frozen=True)
class Checkpoint:
    """The files are held as the bytes that were checked, so a change on disk cannot reach a live model."""

    name: str
    card: Card
    files: dict[str, bytes]

    @classmethod
    def open(cls, source: str | os.PathLike[str]) -> Self:
        """`source` is a folder or a shipped model's name. A folder of that name wins if it has a card."""
        folder = Path(source)
        if not current(folder, CARD).exists() and source in shipped_names():
            folder = _SHIPPED / source
        if not folder.is_dir():
            shipped = ", ".join(shipped_names())
            raise _refusal(f"no checkpoint at {str(source)!r}: give a folder, or a shipped model ({shipped})")
        card = read_card(folder)
        files = {name: _read(current(folder, name)) for name in [WEIGHTS, *map(graph_file, card.architecture.graphs)]}
        for name, data in files.items():
            if hashlib.sha256(data).hexdigest() != card.files.get(name):
                raise _refusal(f"{folder / name} does not match its SHA-256 in {CARD}: copy the checkpoint again")
        return cls(Path(os.path.abspath(folder)).name, card, files)  # noqa: PTH100 (a link keeps its own name)

    @property
    def kind(self) -> Kind:
        return KINDS[self.card.kind]

    @property
    def sha256(self) -> str:
        return self.card.files[WEIGHTS]

    def card_of(self, kind: type[SomeCard]) -> SomeCard:
        """The card, for a caller that can use only this kind of model."""
        if not isinstance(self.card, kind):
            raise CapsnetError(
                f"the model {self.name!r} {self.card.purpose}: use it with {self.card.used_by}, "
                f"or choose one that {kind.purpose}, such as {kind.example!r}"
            )
        return self.card

    def tensors(self) -> dict[str, NDArray[Any]]:
        return {current_name(name): value for name, value in safetensors.numpy.load(self.files[WEIGHTS]).items()}

    def write(self, folder: Path, extras: Mapping[str, bytes] | None = None) -> None:
        """At every moment the folder holds its old checkpoint or this one. `extras` are other files to write."""
        card = json.dumps(asdict(self.card), indent=2, ensure_ascii=False) + "\n"
        record_outputs(folder, extras or {})
        write_together(folder, {**self.files, **(extras or {}), CARD: card.encode()})
        for name in _graph_files() - self.files.keys():
            with suppress(OSError):  # a graph of the old checkpoint only wastes space
                (folder / name).unlink()


def run_files(checkpoint: str) -> list[Path]:
    """A command that reads the checkpoint counts these among its inputs, so that no output replaces them."""
    return [Path(checkpoint, name) for name in (SPLITS, METRICS, CURVES)]


def check_destination(folder: Path, extras: Iterable[str] = (), inputs: Iterable[str | Path | None] = ()) -> None:
    """Before the work that ends in `Checkpoint.write`. The caller decides whether an old checkpoint may go."""

    def is_of_old_checkpoint(file: Path) -> bool:
        card = current(folder, CARD)
        fields = json.loads(card.read_bytes())
        if WEIGHTS not in fields["files"] or "architecture" not in fields:
            return False
        if file.name in _BEGINNINGS:  # release 3 kept no record of these
            is_newer = file.stat().st_mtime > (folder / WEIGHTS).stat().st_mtime + _TOGETHER_SECONDS
            has_run = fields["training"]["epochs"]
            return bool(has_run) and not is_newer and file.read_bytes().startswith(_BEGINNINGS[file.name])
        return file.name == CARD or sha256_of(file) == fields["files"][file.name]

    check_outputs(
        [folder / name for name in (CARD, WEIGHTS, *sorted(_graph_files()), *extras)], inputs, is_of_old_checkpoint
    )


def _graph_files() -> set[str]:
    return {graph_file(graph) for kind in KINDS.values() for graph in kind.card.graph_names}


def _refusal(detail: str) -> CapsnetError:
    return CapsnetError(detail, "bad_checkpoint")


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise _refusal(f"the checkpoint is incomplete: cannot read {path} ({error.strerror})") from None


def read_card(folder: Path) -> Card:
    path = current(folder, CARD)
    try:
        fields = json.loads(_read(path))
        if fields["format"] > CARD_FORMAT:
            raise _refusal(f"{path} has format {fields['format']}, newer than {CARD_FORMAT}: upgrade capsnet")
        fields = current_card(fields)
        card: Card = _adapter(KINDS[fields["kind"]].card).validate_python(fields)
        return card
    except ValidationError as error:
        first = error.errors()[0]
        raise _refusal(f"{path} is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except (ValueError, KeyError, TypeError) as error:
        raise _refusal(f"{path} is damaged: it is not a JSON card ({error})") from None
