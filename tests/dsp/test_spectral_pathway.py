import numpy as np
import parselmouth
import pytest
from scipy.signal import lfilter

from cocktail_listener.dsp.arrays import copy_as_float32, zeros_float32
from cocktail_listener.dsp.constants import ANALYSIS_SAMPLE_RATE, FRAME_LENGTH, FRAME_S
from cocktail_listener.dsp.dereverberator import Dereverberator
from cocktail_listener.dsp.spectral_pathway import SpectralPathway

LAG_S = 0.024
TIMES = np.arange(ANALYSIS_SAMPLE_RATE) / ANALYSIS_SAMPLE_RATE


def synthesise_vowel(f0, formants=(600, 1200, 2500, 3500, 4500)):
    harmonics = np.arange(1, 7000 // f0)[:, None]
    signal = (np.sin(2 * np.pi * f0 * harmonics * TIMES) / harmonics).sum(axis=0)
    for hertz in formants:
        pole = np.exp((2j * hertz - 90) * np.pi / ANALYSIS_SAMPLE_RATE)
        signal = lfilter([1], np.poly([pole, pole.conjugate()]).real, signal)
    return 0.1 * signal / signal.std()


def split_frames(signal):
    binaural = signal if signal.ndim == 2 else np.stack([signal, signal], axis=1)
    return copy_as_float32(binaural[: len(binaural) // FRAME_LENGTH * FRAME_LENGTH]).reshape(
        -1, FRAME_LENGTH, 2
    )


def run_pathway(signal):
    return list(map(SpectralPathway().process, split_frames(signal)))


def compute_f0_ratios(signal, dry):
    """For each frame that Praat calls voiced in the dry signal; NaN where the pathway does not."""
    found = np.array([f0 for f0, _ in run_pathway(signal)], float)
    pitch = parselmouth.Sound(dry.astype(float), ANALYSIS_SAMPLE_RATE).to_pitch(0.01, 60, 450)
    reference = [pitch.get_value_at_time((i + 1) * FRAME_S - LAG_S) for i in range(len(found))]
    return (found / reference)[np.isfinite(reference)]


@pytest.mark.parametrize("f0", [70, 100, 155, 220, 330, 440])
def test_f0_of_steady_vowel(f0):
    assert [found for found, _ in run_pathway(synthesise_vowel(f0))[3:]] == pytest.approx(
        [f0] * 28, rel=0.02
    )


@pytest.mark.parametrize("formants", [(300, 2200, 3000), (700, 1100, 2450), (500, 1500, 2500)])
def test_formants_of_steady_vowel(formants):
    assert run_pathway(synthesise_vowel(110, (*formants, 3700, 4600)))[-1][1] == pytest.approx(
        formants, rel=0.1
    )


def test_f0_matches_praat_on_clean_speech(clips):
    ratios = np.concatenate([compute_f0_ratios(clip, clip) for clip in clips])
    assert np.isfinite(ratios).mean() > 0.9
    assert np.mean(abs(ratios[np.isfinite(ratios)] - 1) <= 0.1) >= 0.95


def test_f0_matches_praat_in_reverberation(clips, spatialise):
    ratios = np.concatenate([compute_f0_ratios(spatialise(clip, 60), clip) for clip in clips])
    assert np.mean(abs(ratios - 1) <= 0.1) > 0.85


def test_f0_is_independent_of_level(clips):
    loud, quiet = (np.array([f0 for f0, _ in run_pathway(k * clips[0])], float) for k in (8, 2**-8))
    assert np.isclose(loud, quiet, rtol=1e-3, equal_nan=True).mean() > 0.99


@pytest.mark.parametrize("pole", [0, 0.95], ids=["hiss", "rumble"])
def test_noise_is_unvoiced(pole):
    noise = lfilter(
        [0.01], [1, -pole], np.random.default_rng(0).normal(size=4 * ANALYSIS_SAMPLE_RATE)
    )
    assert np.mean([f0 is not None for f0, _ in run_pathway(noise)]) < 0.1


def test_pathway_recovers_after_silence():
    results = run_pathway(np.concatenate([np.zeros(10 * FRAME_LENGTH), synthesise_vowel(120)]))
    assert results[:10] == [(None, ())] * 10
    assert results[-1][0] == pytest.approx(120, rel=0.02)


def test_dereverberator_attenuates_decaying_tone():
    def compute_tone_ratio(process):
        old = np.sin(2 * np.pi * 500 * TIMES) * np.exp(-14 * TIMES)  # 60 dB in half a second
        new = np.sin(2 * np.pi * 2000 * TIMES) * (TIMES > 8 * FRAME_S)
        spectrum = abs(np.fft.rfft([process(frame) for frame in split_frames(old + new)][8][0]))
        return spectrum[128] / spectrum[32]

    stage, frames = Dereverberator(), [zeros_float32(FRAME_LENGTH, 2)]

    def process_without_history(frame):
        fresh = Dereverberator()
        frames.append(frame)
        return [fresh.process(each) for each in frames[-2:]][-1]

    assert compute_tone_ratio(stage.process) > 2 * compute_tone_ratio(process_without_history)


def test_pathway_reset_restores_initial_state(clips):
    pathway, frames = SpectralPathway(), split_frames(clips[0])[20:60]
    expected = list(map(pathway.process, frames))
    pathway.reset()
    assert list(map(pathway.process, frames)) == expected
