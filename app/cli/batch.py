"""Progress and messages for the commands that run over many files."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from typer import Exit, echo

from .messages import warn
from .progress import progress_bars

if TYPE_CHECKING:
    from ..offline.batch import Outcome, Task


def run_and_report[Result](
    tasks: Mapping[Path, Task[Result]], jobs: int | None, scheduler: str | None
) -> list[Outcome[Result]]:
    """Print warnings and errors as they arrive, and return the outcomes in the order of `tasks`."""
    from ..offline.batch import run_batch

    outcomes = {}
    with progress_bars() as progress:
        completed = run_batch(tasks, jobs, scheduler)
        for outcome in progress.track(completed, len(tasks), description="Recordings"):
            outcomes[outcome.source] = outcome
            for message in outcome.warnings:
                warn(_name_source(message, outcome.source))
            if outcome.error:
                echo(f"Error: {_name_source(outcome.error, outcome.source)}", err=True)
    return [outcomes[source] for source in tasks]


def exit_on_failure(outcomes: Iterable[Outcome[object]]) -> None:
    if any(outcome.error for outcome in outcomes):
        raise Exit(1)


def _name_source(message: str, source: Path) -> str:
    return message if source.name in message else f"{source}: {message}"
