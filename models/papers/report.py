"""What an experiment returns: its metrics beside the paper's, and a plot."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy import stats

AS_PUBLISHED, REPAIRED = "As published", "Repaired"
PANEL_INCHES = (3.6, 3.0)


class Result(NamedTuple):
    mean: float
    spread: float  # a standard deviation, or half of a 95% interval
    paper: float | None = None
    paired_over: str | None = None  # what a difference's interval allows for

    def __str__(self) -> str:
        if self.paired_over:
            low, high = self.mean - self.spread, self.mean + self.spread
            return f"{self.mean:+.1f} ({low:+.1f} to {high:+.1f}, {self.paired_over})"
        digits = 1 if abs(self.mean) >= 10 else 2
        return f"{self.mean:.{digits}f} ± {self.spread:.{digits}f}"


class Headline(NamedTuple):
    """An experiment's main test figure, in percent."""

    paper: float | None  # None where the paper gives none
    as_published: float
    best: float


class Report(NamedTuple):
    dataset_description: str  # of the data that replace the paper's
    headline: Headline
    results: dict[str, Result]
    plot: Figure


def make_headline(
    results: Mapping[str, Result],
    label_format: str,
    select_best: Callable[[float, float], float] = max,
) -> Headline:
    """`label_format` gives a key of `results` when a variant's name replaces its `{}`."""
    published, repaired = (results[label_format.format(name)] for name in (AS_PUBLISHED, REPAIRED))
    return Headline(published.paper, published.mean, select_best(published.mean, repaired.mean))


def summarise_seeds(
    runs: Sequence[Mapping[str, float]], paper: Mapping[str, float]
) -> dict[str, Result]:
    """Each run maps the same labels to its figures."""
    columns = {label: np.array([run[label] for run in runs], float) for label in runs[0]}
    return {
        label: Result(v.mean(), v.std(ddof=1), paper.get(label)) for label, v in columns.items()
    }


def compute_difference(
    first: ArrayLike, second: ArrayLike, over: str, paper: float | None = None
) -> Result:
    """The mean of paired differences, with Student's 95% interval."""
    differences = np.subtract(first, second)
    return Result(
        differences.mean(),
        stats.t.ppf(0.975, len(differences) - 1) * stats.sem(differences),
        paper,
        over,
    )


def to_percent(fractions: ArrayLike) -> float:
    return 100 * float(np.mean(np.asarray(fractions)))


def create_panels(*titles: str, x: str, y: str) -> tuple[Figure, list[Axes]]:
    """Side by side, on one vertical scale."""
    width, height = PANEL_INCHES
    figure = Figure((width * max(len(titles), 1.6), height), dpi=80, layout="constrained")
    row = list(figure.subplots(1, len(titles), sharey=True, squeeze=False)[0])
    for axes, title in zip(row, titles, strict=True):
        axes.set(title=title, xlabel=x)
    row[0].set_ylabel(y)
    return figure, row


def draw_curves(axes: Axes, x: ArrayLike, curves: Mapping[str, ArrayLike]) -> None:
    """Each curve is (seed, x), and is drawn as its mean within one standard deviation."""
    for label, runs in curves.items():
        mean, spread = np.mean(np.asarray(runs), axis=0), np.std(np.asarray(runs), axis=0, ddof=1)
        (line,) = axes.plot(x, mean, label=label)
        axes.fill_between(x, mean - spread, mean + spread, color=line.get_color(), alpha=0.15, lw=0)
    axes.legend(fontsize="small")


def draw_bars(axes: Axes, names: Sequence[str], groups: Mapping[str, Sequence[Result]]) -> None:
    """Our figures as bars with their spread, and the paper's as black marks."""
    width = 0.8 / len(groups)
    for index, (label, results) in enumerate(groups.items()):
        offsets = np.arange(len(names)) + (index + 0.5) * width - 0.4
        means, spreads, papers = np.array([result[:3] for result in results], float).T
        axes.bar(offsets, means, width, yerr=spreads, ecolor="grey", label=label)
        axes.plot(offsets, papers, "kD", markersize=4, label=None if index else "Paper")
    axes.set_xticks(range(len(names)), names)
    axes.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
