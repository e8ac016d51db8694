"""How many speakers does the spatial pathway find?"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import convolve1d, maximum_filter1d

from ....dsp.arrays import Float32Array
from ..context import ExperimentContext
from ..features.envelope_correlation import BANDS, LAGS, compute_correlations, compute_envelopes
from ..report import (
    AS_PUBLISHED,
    REPAIRED,
    Report,
    create_panels,
    draw_curves,
    make_headline,
    summarise_seeds,
    to_percent,
)
from ..stimuli import (
    DATASET_DESCRIPTION,
    SOURCE_COUNTS,
    make_mixtures,
    render_recordings,
    trim_recordings,
)

SEED_COUNT = 5
ROOMS = ("room 1", "room 2")
VOTE_THRESHOLD = 0.1  # of the bands
AVERAGED_FRAMES = 13  # 200 ms
POOLED_FRAMES = 67  # 1 s
PEAK_WIDTH, MIN_PEAK_SPACING = 3, 5  # lags
PAPER = {
    f"{AS_PUBLISHED}, {room}: {label}, %": value
    for room, values in zip(ROOMS, [(13.2, 16.4, 9.9, 100), (14.4, 17.3, 11.5, 100)], strict=True)
    for label, value in zip(
        ("error", "error with two", "error with three", "mixtures correct"), values, strict=True
    )
}


def compute_votes(binaural: Float32Array) -> np.ndarray:
    """(frame, lag): how many bands have their greatest correlation at each lag."""
    winners = compute_correlations(compute_envelopes(binaural)).argmax(axis=2)
    return np.equal.outer(winners, range(len(LAGS))).sum(axis=0)


def count_by_threshold(votes: np.ndarray) -> np.ndarray:
    """A running mean of how many lags win more than a tenth of a frame's votes."""
    return _smooth((votes > VOTE_THRESHOLD * BANDS.channels).sum(axis=1), AVERAGED_FRAMES)


def count_by_peaks(votes: np.ndarray) -> np.ndarray:
    """A running mean of how many peaks exceed the median in the last second's votes.

    The outermost lags are left out: they collect the bands whose correlation has no peak.
    """
    histogram = _smooth(votes[:, 1:-1], min(POOLED_FRAMES, len(votes) - AVERAGED_FRAMES))
    histogram = convolve1d(histogram, np.ones(PEAK_WIDTH), mode="constant")
    histogram += 1e-6 * np.arange(histogram.shape[1])  # so that a plateau is one peak
    is_peak = histogram == maximum_filter1d(histogram, 2 * MIN_PEAK_SPACING - 1)
    is_high = histogram > np.median(histogram, axis=1, keepdims=True)
    return _smooth((is_peak & is_high).sum(axis=1), AVERAGED_FRAMES)


COUNTERS = {AS_PUBLISHED: count_by_threshold, REPAIRED: count_by_peaks}


def run_experiment(context: ExperimentContext) -> Report:
    runs, curves = [], []
    for rng in context.create_generators(SEED_COUNT):
        constant_error = to_percent(abs(2.5 - SOURCE_COUNTS) / SOURCE_COUNTS)
        metrics, means = {"Always 2.5: error, %": constant_error}, {}
        rooms = trim_recordings(render_recordings(context, rng))
        for room, recordings in zip(ROOMS, rooms, strict=True):
            votes = [compute_votes(mixture) for mixture in make_mixtures(recordings)]
            for variant, count_sources in COUNTERS.items():
                estimates = np.array([count_sources(one) for one in votes])
                metrics |= _compute_metrics(f"{variant}, {room}", estimates)
                means[variant] = estimates.mean(axis=1)
        runs.append(metrics)
        curves.append(list(means.values()))
    plot, panels = create_panels(*COUNTERS, x="Mixture in room 2", y="Speakers")
    for axes, estimated in zip(panels, np.swapaxes(curves, 0, 1), strict=True):
        axes.plot(SOURCE_COUNTS, "k--", label="True")
        draw_curves(axes, np.arange(len(SOURCE_COUNTS)), {"Estimated": estimated})
    results = summarise_seeds(runs, PAPER)
    headline = make_headline(results, "{}, room 2: error, %", select_best=min)
    return Report(DATASET_DESCRIPTION, headline, results, plot)


def _smooth(values: np.ndarray, frame_count: int) -> np.ndarray:
    return sliding_window_view(values, frame_count, axis=0).mean(axis=-1)


def _compute_metrics(prefix: str, estimates: np.ndarray) -> dict[str, float]:
    """From (mixture, time). A mixture's count is its mean estimate, cut at 1.5 and 2.5."""
    errors = np.sqrt(np.square(estimates - SOURCE_COUNTS[:, None]).mean(axis=1)) / SOURCE_COUNTS
    counts = 1 + np.digitize(estimates.mean(axis=1), (1.5, 2.5))
    return {
        f"{prefix}: error, %": to_percent(errors),
        f"{prefix}: error with two, %": to_percent(errors[SOURCE_COUNTS == 2]),
        f"{prefix}: error with three, %": to_percent(errors[SOURCE_COUNTS == 3]),
        f"{prefix}: mixtures correct, %": to_percent(counts == SOURCE_COUNTS),
    }
