"""`cocktail reproduce`."""

import json
from enum import StrEnum, auto
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

from .extras import require_extra
from .progress import progress_bars

if TYPE_CHECKING:
    from ...models.papers.report import Report

TABLE_WIDTH = 120  # columns: no row wraps, also in a pipe


class Experiment(StrEnum):
    COUNT = auto()
    FILTER = auto()
    IDENTIFY = auto()
    CHAIN = auto()
    PHONES = auto()
    SPEAKERS = auto()
    VOWEL = auto()
    BINAURAL = auto()


def reproduce(
    experiment: Annotated[Experiment, Argument(help="The first four are the cocktail paper's.")],
    corpus: Annotated[Path, Option(metavar="DIR", help="Speech, phones, rooms and noise.")],
    out: Annotated[Path, Option(metavar="DIR", help="For the plot.")] = Path("runs/papers"),
    seeds: Annotated[int | None, Option(min=2, show_default="3 to 20")] = None,
    small: Annotated[bool, Option("--small", help="A tenth of the speech, to try it out.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of a table.")] = False,
) -> None:
    """Run one of the two papers' experiments, and print our figures beside theirs."""
    require_extra("papers", "matplotlib", "rapidfuzz", "torch")
    from ...dsp.formats.atomic_write import atomic_write, create_output_directory
    from ...models.papers import experiments
    from ...models.papers.context import ExperimentContext

    plot_path = out / f"{experiment}.png"
    with create_output_directory(out), atomic_write(plot_path) as temporary_path:
        with progress_bars() as bars:
            context = ExperimentContext(
                corpus, seeds, small, lambda steps, name: bars.track(steps, description=name)
            )
            report = import_module(f".{experiment}", experiments.__name__).run_experiment(context)
        echo(_format_json(report) if as_json else _format_table(report))
        report.plot.savefig(temporary_path)
    echo(f"Wrote {plot_path}", err=as_json)


def _format_json(report: Report) -> str:
    results = {label: result._asdict() for label, result in report.results.items()}
    return json.dumps(report.headline._asdict() | {"results": results})


def _format_table(report: Report) -> str:
    from rich.console import Console
    from rich.table import Table

    table = Table("", "Here", "Paper", box=None, pad_edge=False)
    for label, result in report.results.items():
        table.add_row(label, str(result), "" if result.paper is None else f"{result.paper:g}")
    console = Console(width=TABLE_WIDTH)
    with console.capture() as capture:
        console.print(table)
    return (
        f"{capture.get()}\nNot the paper's recordings. {report.dataset_description}\n"
        "± is one standard deviation over seeds. Brackets hold a 95% interval."
    )
