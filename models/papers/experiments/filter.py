"""Does a Jordan network separate the speakers' frequencies, and count the speakers?"""

import numpy as np

from ....dsp.arrays import Float32Array
from ..context import ExperimentContext
from ..features.f0_formants import RangeScaler, compute_frequencies
from ..report import (
    AS_PUBLISHED,
    Report,
    create_panels,
    draw_bars,
    make_headline,
    summarise_seeds,
    to_percent,
)
from ..separation import NETWORKS, SeparationData, Separator, detect_occupancy
from ..stimuli import (
    DATASET_DESCRIPTION,
    IS_OCCUPIED,
    SOURCE_COUNTS,
    assign_positions,
    render_recordings,
    trim_recordings,
)

SEED_COUNT = 3
TOLERANCE = 0.1  # of an output's range
WEAK_INTERFERER_GAIN = np.float32(0.1)  # -20 dB
SPLITS = ("training", "test")
PAPER = {
    f"{AS_PUBLISHED}, training: outputs correct, %": 93.1,
    f"{AS_PUBLISHED}, training: mixtures counted correctly, %": 100,
    f"{AS_PUBLISHED}, test: outputs correct, %": 89.7,
}


def run_experiment(context: ExperimentContext) -> Report:
    runs = []
    for rng in context.create_generators(SEED_COUNT):
        recordings = trim_recordings(render_recordings(context, rng))
        scaler = RangeScaler(compute_frequencies(recordings[0]))
        rooms = [SeparationData.from_recordings(room, scaler) for room in recordings]
        metrics = _compute_references(rooms[0], rooms[1], recordings[1], scaler)
        for variant in NETWORKS:
            separator = Separator(rooms[0], variant, rng)
            separator.network.fit()
            for split, data in zip(SPLITS, rooms, strict=True):
                outputs, prefix = separator.separate(data), f"{variant}, {split}"
                is_counted = detect_occupancy(outputs).sum(axis=1) == SOURCE_COUNTS
                metrics[f"{prefix}: outputs correct, %"] = _score(outputs, data.targets)
                metrics[f"{prefix}: mixtures counted correctly, %"] = to_percent(is_counted)
        runs.append(metrics)
    results = summarise_seeds(runs, PAPER)
    plot, (axes,) = create_panels("The filtering network", x="", y="Outputs correct, %")
    bars = {s: [results[f"{v}, {s}: outputs correct, %"] for v in NETWORKS] for s in SPLITS}
    draw_bars(axes, list(NETWORKS), bars)
    headline = make_headline(results, "{}, test: outputs correct, %")
    return Report(DATASET_DESCRIPTION, headline, results, plot)


def _compute_references(
    training: SeparationData, test: SeparationData, recordings: Float32Array, scaler: RangeScaler
) -> dict[str, float]:
    """Baselines, and the ceilings of systems that are told which positions are occupied."""
    is_occupied = IS_OCCUPIED[..., None, None]
    interferers = WEAK_INTERFERER_GAIN * np.roll(recordings, (1, 1), axis=(0, 1))
    nearly_clean = scaler.scale(compute_frequencies(recordings + interferers))
    outputs = {
        "A constant output": np.median(training.targets, axis=(0, 1, 2)),
        "A copy of the input": test.mixed[:, None],
        "Known occupancy, the mixture": is_occupied * test.mixed[:, None],
        "Known occupancy, the extractor": is_occupied * test.extracted[..., :-1],
        "Known occupancy, one interferer at -20 dB": np.array(list(assign_positions(nearly_clean))),
    }
    return {f"{name}: outputs correct, %": _score(o, test.targets) for name, o in outputs.items()}


def _score(outputs: Float32Array, targets: Float32Array) -> float:
    return to_percent(abs(outputs - targets) < TOLERANCE)
