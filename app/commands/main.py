"""The `capsnet` command. Each subcommand imports what it needs, so that none pays for another's libraries."""

import logging
import os
import sys
from contextlib import suppress
from importlib.metadata import version
from typing import Annotated

import typer

from capsnet.app.commands import calibrate, evaluate, explain, find, predict, read, serve, train
from capsnet.app.commands.stopping import Ended, stoppable
from capsnet.model.errors import CapsnetError

cli = typer.Typer(
    help="Train a capsule network, and serve its probabilities, poses and couplings.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
cli.command()(serve.serve)  # its supervisor handles the signals
for command in (
    predict.predict,
    read.read,
    find.find,
    explain.explain,
    train.train,
    evaluate.evaluate,
    calibrate.calibrate,
):
    cli.command()(stoppable()(command))


def _print_version(asked: bool) -> None:
    if asked:
        print("capsnet", version("capsnet"))
        raise typer.Exit


@cli.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    if sys.stdout is None:
        sys.exit("capsnet: standard output is closed: redirect it to a file, or to the null device")
    # The commands run one image per core, and OpenCV's own threads would only compete with them.
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    logging.basicConfig(format="%(message)s")
    try:
        sys.exit(cli(sys.argv[1:] or ["--help"], "capsnet", standalone_mode=False))
    except Ended as error:
        message, status = error.args
    except (CapsnetError, OSError) as error:
        message, status = str(error), 1
    except typer.TyperException as error:  # a mistake in the command line
        message, status = error.format_message(), 2
    with suppress(OSError):  # standard error may share the closed pipe or the full disk
        print("capsnet:", " ".join(message.split("\n")), file=sys.stderr)
    sys.exit(status)
