"""Stages two and three: does a binaural auditory spectrogram resist noise better than one ear's?"""

import numpy as np
from scipy.signal import butter, sosfilt

from ....dsp.arrays import Float32Array, copy_as_float32, zeros_float32
from ....dsp.constants import ANALYSIS_SAMPLE_RATE
from ....dsp.spatial.mixture import TALKER_DB
from ....dsp.spatial.spatialiser import Spatialiser, scale_to_level
from ....dsp.spectrogram import COCHLEA, AuditorySpectrogram, average_channel_pairs
from ...geometries import load_average_head
from ..context import ExperimentContext, Utterance, read_mono
from ..features.extraction import extract_talkers
from ..features.laterality import compute_laterality
from ..kohonen import KohonenClassifier
from ..labelled_speech import LabelledFeatures, compress_spectrogram, compute_log_spectrogram
from ..phone_recognition import compute_outcome_percentages, count_outcomes, train_recogniser
from ..report import (
    Headline,
    Report,
    compute_difference,
    create_panels,
    draw_curves,
    summarise_seeds,
)

DATASET_DESCRIPTION = (
    "LibriSpeech with model-labelled phones: trained in Surrey room A, tested in room B."
)
SEED_COUNT = 5
MAX_SPEAKER_COUNT = 80
SNRS_DB = (20, 15, 10, 5, 0, -5)
SYSTEMS = ("Monaural", "Binaural, excluding", "Binaural, weighting", "Extractor")
TALKER_AZIMUTHS = np.arange(-45.0, 46, 5)
NOISE_AZIMUTHS = np.arange(-90.0, 91, 5)
MIN_SEPARATION_DEG = 20  # degrees between the talker and a noise
BURST_S = (0.3, 1.5)
BURST_DB = 6  # either way
LATERALITY_THRESHOLD = 0.5  # a channel below it is excluded
COMPRESSION = 0.25  # neural activity grows as this power of the signal's power


def run_experiment(context: ExperimentContext) -> Report:
    training, test = (
        context.list_labelled_utterances(split)[: context.scale_size(MAX_SPEAKER_COUNT)]
        for split in ("train", "eval")
    )
    quiet_room, room = context.load_room("train"), context.load_room("eval")
    rng = np.random.default_rng(0)
    training_features = [
        LabelledFeatures.from_utterance(
            utterance, compute_log_spectrogram(binaural[:, _get_nearer_ear(azimuth)])
        )
        for utterances in context.track(training, "Speakers")
        for utterance in utterances
        for binaural, azimuth in [_render_talker(utterance, quiet_room, rng)]
    ]
    # Rumble below the lowest channel would count against the SNR, and mask nothing.
    highpass = butter(4, COCHLEA.lowest_hz, "highpass", fs=ANALYSIS_SAMPLE_RATE, output="sos")
    noises = [
        copy_as_float32(sosfilt(highpass, read_mono(path)))
        for path in context.find_files("noise/eval/*")
    ]
    trials = []
    for rng in context.create_generators(SEED_COUNT):
        recogniser = train_recogniser(training_features, rng)
        selected = [utterances[rng.integers(len(utterances))] for utterances in test]
        trials.append(
            [_run_trial(recogniser, utterance, room, noises, rng) for utterance in selected]
        )
    return _make_report(np.array(trials))


def compute_spectrograms(binaural: Float32Array, azimuth: float) -> list[Float32Array]:
    """One for each of `SYSTEMS`, all at the ear nearer to the talker."""
    ear = _get_nearer_ear(azimuth)
    channels = AuditorySpectrogram().process_all_channels(binaural[:, ear])
    laterality = compute_laterality(azimuth, binaural, load_average_head())
    gains = 1, laterality > LATERALITY_THRESHOLD, laterality**COMPRESSION
    weighted = [compress_spectrogram(average_channel_pairs(channels * gain)) for gain in gains]
    extracted = extract_talkers(binaural, [azimuth], ANALYSIS_SAMPLE_RATE)[0, :, ear]
    return [*weighted, compute_log_spectrogram(extracted)]


def render_moving_noise(
    noises: list[Float32Array],
    frame_count: int,
    azimuths: np.ndarray,
    room: Spatialiser,
    rng: np.random.Generator,
) -> Float32Array:
    """Overlapping bursts, each of its own recording, length, level and direction."""
    max_length = round(BURST_S[1] * ANALYSIS_SAMPLE_RATE)
    binaural, start = zeros_float32(max_length + frame_count + 2 * max_length, 2), 0
    while (
        start < max_length + frame_count
    ):  # it starts early, so that it is under way with the speech
        length, recording = (
            round(rng.uniform(*BURST_S) * ANALYSIS_SAMPLE_RATE),
            noises[rng.integers(len(noises))],
        )
        excerpt = recording.take(rng.integers(len(recording)) + np.arange(length), mode="wrap")
        burst = scale_to_level(excerpt, rng.uniform(-BURST_DB, BURST_DB)) * np.sqrt(
            np.hanning(length)
        )
        padded_burst = np.pad(copy_as_float32(burst), (0, max_length // 2))
        binaural[start : start + len(padded_burst)] += room.spatialise(
            padded_burst, rng.choice(azimuths)
        )
        start += length // 2
    return binaural[max_length : max_length + frame_count]


def _get_nearer_ear(azimuth: float) -> int:
    return int(azimuth < 0)


def _render_talker(
    utterance: Utterance, room: Spatialiser, rng: np.random.Generator
) -> tuple[Float32Array, float]:
    azimuth = rng.choice(TALKER_AZIMUTHS)
    arrival = abs(room.head.get_response(azimuth)).sum(axis=1).argmax()
    binaural = room.spatialise(read_mono(utterance.path), azimuth)[
        arrival:
    ]  # in step with its labels
    return scale_to_level(binaural, TALKER_DB), azimuth


def _run_trial(
    recogniser: KohonenClassifier,
    utterance: Utterance,
    room: Spatialiser,
    noises: list[Float32Array],
    rng: np.random.Generator,
) -> np.ndarray:
    """(quiet and then each SNR, system, outcome)."""
    talker, azimuth = _render_talker(utterance, room, rng)
    noise_azimuths = NOISE_AZIMUTHS[abs(NOISE_AZIMUTHS - azimuth) >= MIN_SEPARATION_DEG]
    noise = render_moving_noise(noises, len(talker), noise_azimuths, room, rng)
    scenes = [talker, *(talker + scale_to_level(noise, TALKER_DB - snr_db) for snr_db in SNRS_DB)]
    return np.array(
        [
            [
                count_outcomes(recogniser, [LabelledFeatures.from_utterance(utterance, one)])
                for one in compute_spectrograms(binaural, azimuth)
            ]
            for binaural in scenes
        ]
    )


def _make_report(counts: np.ndarray) -> Report:
    """From (seed, speaker, condition, system, outcome)."""
    by_seed, by_speaker = (
        compute_outcome_percentages(counts.sum(axis=axis))[..., 0] for axis in (1, 0)
    )
    conditions = ["quiet", *(f"{snr_db:+} dB" for snr_db in SNRS_DB)]
    labels = [
        f"{system}, {condition}: correct, %" for system in SYSTEMS for condition in conditions
    ]
    results = summarise_seeds([dict(zip(labels, run.T.flat, strict=True)) for run in by_seed], {})
    monaural, *others = by_speaker.T
    for system, correct in zip(SYSTEMS[1:], others, strict=True):
        for condition, *pair in zip(conditions, correct, monaural, strict=True):
            results[f"{system}, {condition}: gain"] = compute_difference(
                pair[0], pair[1], "speakers"
            )
        means = correct[1:].mean(axis=0), monaural[1:].mean(axis=0)
        results[f"{system}, all SNRs: gain"] = compute_difference(*means, "speakers")
    plot, (axes,) = create_panels("In moving noise", x="SNR, dB", y="Phones correct, %")
    draw_curves(axes, SNRS_DB, dict(zip(SYSTEMS, np.moveaxis(by_seed[:, 1:], 2, 0), strict=True)))
    axes.invert_xaxis()
    in_noise = by_seed[:, 1:].mean(axis=(0, 1))
    headline = Headline(None, in_noise[SYSTEMS.index("Binaural, excluding")], in_noise.max())
    return Report(DATASET_DESCRIPTION, headline, results, plot)
