"""The `cocktail` command. Each subcommand imports what is slow to load only when it runs."""

import gc
import signal
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from ...dsp.errors import InputError
from . import devices, features, listen, mix, process, reproduce, score, train, voices

TERMINATION_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]

commands = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
for command in (
    listen.listen,
    process.process,
    mix.mix,
    score.score,
    devices.devices,
    features.features,
    reproduce.reproduce,
    train.train,
):
    commands.command()(command)
commands.add_typer(voices.commands, name="voices")


@commands.callback(invoke_without_command=True)
def cocktail(
    context: typer.Context,
    show_version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Hear a room through two ears, and pass the voices that matter. Alone, it opens the demo."""
    if show_version:
        typer.echo(version("cocktail-listener"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        listen.demo()


def main() -> None:
    for number in TERMINATION_SIGNALS:  # unwind as for Ctrl-C, which removes temporary files
        if signal.getsignal(number) == signal.SIG_DFL:  # nohup ignores SIGHUP
            signal.signal(number, signal.default_int_handler)
    try:
        commands(prog_name="cocktail")
    except InputError as error:
        sys.exit(f"Error: {error}")
    finally:
        if "torch" not in sys.modules:  # its extensions would report frozen objects as leaks
            gc.freeze()  # collecting all of numba's objects would delay the exit
