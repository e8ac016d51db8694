"""F0 and formants against Praat's on the dry speech, for speakers held out of training.

In rooms, the baseline is Praat on the same extracted signal. Unlike the pathway, it is not causal.

    python benchmarks/spectral_pathway.py CORPUS
"""

import argparse
from pathlib import Path

import numpy as np
import parselmouth
from talkers import extract_first_talker, sample_spatialiser

from cocktail_listener.dsp.arrays import copy_as_float32
from cocktail_listener.dsp.constants import ANALYSIS_SAMPLE_RATE, FRAME_LENGTH, FRAME_S
from cocktail_listener.dsp.spectral_pathway import SpectralPathway
from cocktail_listener.models.training.corpus import Corpus

DURATION_S = 8
TOLERANCES = (0.10, 0.15, 0.15)
PATHWAY_LAG_S, EXTRACTOR_LAG_S = 0.024, 0.008
REVERBERATION_LAG_S = 0.004  # by which reverberation delays a signal's energy
FRAME_END_TIMES = (np.arange(DURATION_S * ANALYSIS_SAMPLE_RATE // FRAME_LENGTH) + 1) * FRAME_S


def track_with_praat(signal, times):
    """(time, F0, F1 and F2), with NaN where there is none."""
    signal = parselmouth.Sound(signal.astype(float), ANALYSIS_SAMPLE_RATE)
    pitch, formants = signal.to_pitch(0.01, 60, 450), signal.to_formant_burg(0.01)
    return np.array(
        [
            [pitch.get_value_at_time(t), *(formants.get_value_at_time(n, t) for n in (1, 2))]
            for t in times
        ]
    )


def track_with_pathway(frames):
    estimates = map(SpectralPathway().process, frames)
    return np.array([[f0, *formants, None, None][:3] for f0, formants in estimates], float)


def score_clean_speech(signals):
    found = [
        track_with_pathway(copy_as_float32(np.stack([s, s], 1)).reshape(-1, FRAME_LENGTH, 2))[:, 0]
        for s in signals
    ]
    reference = [
        track_with_praat(signal, FRAME_END_TIMES - PATHWAY_LAG_S)[:, 0] for signal in signals
    ]
    ratios = np.ravel(found) / np.ravel(reference)
    both = ratios[np.isfinite(ratios)]
    print(f"clean, {len(signals)} speakers: both call {len(both)} frames voiced,", end=" ")
    print(f"{len(both) / np.isfinite(reference).sum():.1%} of Praat's;", end=" ")
    print(f"F0 agrees on {np.mean(abs(both - 1) <= TOLERANCES[0]):.1%}")


def score_rooms(corpus, signals, talker_count):
    rng, references, tracks = np.random.default_rng(talker_count), [], {"pathway": [], "Praat": []}
    for first in range(len(signals)):
        sources = [signals[first - other] for other in range(talker_count)]
        frames, propagation_delay_s = extract_first_talker(
            sample_spatialiser(corpus, rng), sources, rng
        )
        binaural, times = frames.reshape(-1, 2), FRAME_END_TIMES - PATHWAY_LAG_S
        references.append(
            track_with_praat(
                signals[first], times - EXTRACTOR_LAG_S - REVERBERATION_LAG_S - propagation_delay_s
            )
        )
        tracks["pathway"].append(track_with_pathway(frames))
        tracks["Praat"].append(track_with_praat(binaural[:, binaural.std(axis=0).argmax()], times))
    reference = np.concatenate(references)
    voiced = np.isfinite(reference).all(axis=1)
    for name, segments in tracks.items():
        track = np.concatenate(segments)
        f0, f1, f2 = np.mean(abs(track / reference - 1)[voiced] <= TOLERANCES, axis=0)
        false_voicing = np.isfinite(track[np.isnan(reference[:, 0]), 0]).mean()
        print(
            f"{talker_count} talking, {name}: F0 {f0:.0%}, F1 {f1:.0%}, F2 {f2:.0%};"
            f" F0 given while unvoiced {false_voicing:.0%}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    corpus = Corpus.load(parser.parse_args().corpus, Path("runs"), validation=True)
    length = DURATION_S * ANALYSIS_SAMPLE_RATE
    signals = [
        copy_as_float32(one[:length]) for one in corpus.speech.values() if len(one) >= length
    ]
    score_clean_speech(signals)
    for talker_count in (1, 2):
        score_rooms(corpus, signals, talker_count)
