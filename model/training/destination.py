"""What the `--out` folder holds already, and what a run may do about it."""

import hashlib
import shlex
from dataclasses import dataclass
from pathlib import Path

from capsnet.model.checkpoint.folder import CARD, read_card
from capsnet.model.errors import CapsnetError
from capsnet.model.recipe import Recipe
from capsnet.model.system.atomic import current, write_atomically
from capsnet.model.system.outputs import sha256_of
from capsnet.model.training.state import Progress, read_progress, state_file


@dataclass(frozen=True)
class Plan:
    finished: bool = False  # the folder holds this very run's checkpoint
    saved: Progress | None = None  # where to resume
    replaces: str | None = None  # the SHA-256 of the card that the run will replace


def plan_run(recipe: Recipe, out: Path, resume: bool, overwrite: bool) -> Plan:
    """An old checkpoint stays until its replacement is complete, so a card does not always mean a finished run."""
    card = _sha256(current(out, CARD))
    afresh = Plan(replaces=card)
    if not (card or state_file(out).exists()) or (overwrite and not resume):
        return afresh
    if not resume:
        if card:
            raise CapsnetError(f"{out} holds a finished checkpoint: choose another --out, or add --overwrite")
        raise CapsnetError(f"{out} holds an unfinished run: add --resume, or --overwrite to start afresh")
    if _claim_file(out).exists() and _claim_file(out).read_text() == _claim(recipe, out):
        return afresh

    saved = read_progress(out)
    training = read_card(out).training if card else None
    if saved and (not training or saved.replaces == card or len(saved.history) != training.epochs):
        if saved.recipe == recipe:
            return Plan(saved=saved)
        name = next(name for name, value in vars(saved.recipe).items() if value != getattr(recipe, name))
        command = saved.recipe.command(str(out))
        mismatch = f"was begun with another {name.replace('_', ' ')}: resume it with `{command} --resume`"
    else:
        assert training
        if _without_out(training.command) == _without_out(recipe.command(str(out))):
            return Plan(finished=True)
        mismatch = f"holds the finished checkpoint of another command, `{training.command}`"
    if overwrite:
        return afresh
    raise CapsnetError(f"{out} {mismatch}. To replace it, add --overwrite")


def how_far(recipe: Recipe, out: Path) -> str:
    """For a run that was stopped."""
    try:
        plan = plan_run(recipe, out, resume=True, overwrite=True)
    except CapsnetError:  # the folder holds a damaged run, which this one was to replace
        plan = Plan()
    if plan.finished:
        return f"the checkpoint in {out} is complete"
    if not (saved := plan.saved):
        return f"no training was saved in {out}"
    return f"{len(saved.history)} epochs ({saved.step} steps) are saved in {out}: repeat the command with --resume"


def record_claim(recipe: Recipe, out: Path) -> None:
    """Note that this run may replace what the folder holds, in case it is killed before it saves any state."""
    write_atomically(_claim_file(out), _claim(recipe, out).encode())


def _claim_file(out: Path) -> Path:
    return state_file(out).with_name("overwrite")


def _claim(recipe: Recipe, out: Path) -> str:
    """It names the folder's present contents, so it lapses once the run has saved anything."""
    contents = recipe.command(""), _sha256(current(out, CARD)), _sha256(state_file(out))
    return hashlib.sha256(ascii(contents).encode()).hexdigest()


def _sha256(file: Path) -> str | None:
    return sha256_of(file) if file.exists() else None


def _without_out(command: str) -> list[str]:
    """A folder may have been moved, or be named in another way."""
    words = shlex.split(command)
    at = words.index("--out") if "--out" in words else len(words)
    return words[:at] + words[at + 2 :]
