"""The whole model: from a mixture to the F0 and formants of the speaker with top priority."""

import numpy as np
from matplotlib.figure import Figure

from ....dsp.arrays import Float32Array
from ..context import ExperimentContext
from ..features.envelope_correlation import FRAME_LENGTH, SAMPLE_RATE
from ..features.f0_formants import RangeScaler, compute_frequencies
from ..jordan_network import JordanNetwork
from ..report import REPAIRED, Report, create_panels, make_headline, summarise_seeds, to_percent
from ..separation import NETWORKS, SeparationData, Separator, detect_occupancy
from ..stimuli import (
    DATASET_DESCRIPTION,
    NO_SPEAKER,
    SOURCE_COUNTS,
    SPEAKER_ASSIGNMENTS,
    render_recordings,
    trim_recordings,
)
from .identify import create_identifier

SEED_COUNT = 3
SCORED_FREQUENCIES = ("F0", "F1", "F2")  # of the left ear
TOLERANCE = 0.1  # of the reference frequency
TARGET_POSITIONS = SPEAKER_ASSIGNMENTS.argmin(axis=1)  # speaker 0 has the highest priority
UNPROCESSED, REFERENCE = "Unprocessed", "The speaker alone"


def select_speaker(
    separated: Float32Array, identifier: JordanNetwork
) -> tuple[np.ndarray, Float32Array]:
    """The position that the attention unit selects, (mixture, frame), and its frequencies.

    The spectral pathway wins any conflict, so the filtering network alone decides occupancy.
    """
    labels = identifier.predict(np.concatenate(separated)).argmax(axis=2)
    is_occupied = detect_occupancy(separated)[..., None]
    ranks = np.where(is_occupied, labels.reshape(separated.shape[:3]), NO_SPEAKER + 1)
    selected = ranks.argmin(axis=1)
    return selected, np.take_along_axis(separated, selected[:, None, :, None], axis=1)[:, 0]


def run_experiment(context: ExperimentContext) -> Report:
    runs, tracks = zip(
        *(_run_seed(context, rng) for rng in context.create_generators(SEED_COUNT)), strict=True
    )
    results = summarise_seeds(runs, {})
    headline = make_headline(results, "{}: correct speaker, %")
    return Report(DATASET_DESCRIPTION, headline, results, _draw_tracks(tracks[0]))


def _run_seed(
    context: ExperimentContext, rng: np.random.Generator
) -> tuple[dict[str, float], dict[str, Float32Array]]:
    """The metrics, and the first mixture's frequencies for the plot."""
    full_recordings = render_recordings(context, rng)
    recordings = trim_recordings(full_recordings)
    clean = [compute_frequencies(room) for room in full_recordings]
    scaler = RangeScaler(clean[0])
    training, test = (SeparationData.from_recordings(room, scaler) for room in recordings)
    metrics = {f"{UNPROCESSED}: correct speaker, %": to_percent(1 / SOURCE_COUNTS)}  # a guess
    estimates = {UNPROCESSED: scaler.unscale(test.mixed)}
    for variant in NETWORKS:
        separator = Separator(training, variant, rng)
        identifier = create_identifier(scaler.scale(clean[0]), variant, rng)
        separator.network.fit()
        identifier.fit()
        perfect = f"{variant}, perfect filter"
        for name, separated in {variant: separator.separate(test), perfect: test.targets}.items():
            selected, frequencies = select_speaker(separated, identifier)
            is_correct = selected == TARGET_POSITIONS[:, None]
            metrics[f"{name}: correct speaker, %"] = to_percent(is_correct)
            estimates[name] = scaler.unscale(frequencies)
    reference = clean[1][SPEAKER_ASSIGNMENTS.min(axis=1), TARGET_POSITIONS]
    for name, estimate in estimates.items():
        for index, label in enumerate(SCORED_FREQUENCIES):
            is_close = abs(estimate[..., index] / reference[..., index] - 1) < TOLERANCE
            metrics[f"{name}: {label} correct, %"] = to_percent(is_close)
    return metrics, {REFERENCE: reference[0], REPAIRED: estimates[REPAIRED][0]}


def _draw_tracks(tracks: dict[str, Float32Array]) -> Figure:
    plot, panels = create_panels(*tracks, x="Seconds", y="Hertz")
    for axes, frequencies in zip(panels, tracks.values(), strict=True):
        times = np.arange(len(frequencies)) * FRAME_LENGTH / SAMPLE_RATE
        shown = frequencies[:, : len(SCORED_FREQUENCIES)]
        axes.semilogy(times, shown, ".", markersize=3, label=SCORED_FREQUENCIES)
    axes.legend(fontsize="small")
    return plot
