"""Synthetic alarms with random parameters, mono at 16 kHz and at unit RMS while they sound."""

import numpy as np

SAMPLE_RATE = 16_000


def synthesise_harmonics(f0_hz, get_amplitudes):
    """`f0_hz` has a value for each sample. `get_amplitudes` takes harmonic numbers and hertz."""
    numbers = np.arange(1, int(7500 / f0_hz.max()) + 1)[:, None]
    phases = numbers * (2 * np.pi * np.cumsum(f0_hz) / SAMPLE_RATE)
    signal = (get_amplitudes(numbers, numbers * f0_hz) * np.sin(phases)).sum(axis=0)
    return signal / signal.std()


def get_square_amplitudes(numbers, _frequencies_hz):
    return numbers % 2 / numbers


def make_resonance(centre_hz, width_hz):
    return lambda _, frequencies_hz: 1 / np.hypot(1, (frequencies_hz - centre_hz) / width_hz)


def synthesise_smoke_alarm(rng, times_s):
    """A piezo sounder in the three-pulse pattern of ISO 8201, or beeping fast."""
    tone = synthesise_harmonics(
        np.full_like(times_s, rng.uniform(2800, 3800)), lambda n, _: n**-3.0
    )
    if rng.random() < 0.5:
        return tone * (times_s % 1 < 0.5) * (times_s % 4 < 3)
    return tone * (times_s % 0.2 < 0.12)


def synthesise_low_frequency_alarm(rng, times_s):
    """The 520 Hz square wave that is prescribed for bedrooms."""
    tone = synthesise_harmonics(np.full_like(times_s, rng.uniform(480, 560)), get_square_amplitudes)
    return tone * (times_s % 1 < 0.5) * (times_s % 4 < 3)


def synthesise_horn(rng, times_s):
    """One horn, or two a third apart, either dull or with a resonance."""
    f0_hz, resonance = rng.uniform(330, 450), make_resonance(rng.uniform(1800, 3000), 700)
    get_amplitudes = resonance if rng.random() < 0.5 else lambda numbers, _: 1 / numbers
    ratios = [1, rng.uniform(1.18, 1.26)][: rng.integers(1, 3)]
    horns = [synthesise_harmonics(np.full_like(times_s, f0_hz * r), get_amplitudes) for r in ratios]
    return sum(horns) / np.sqrt(len(horns))


def synthesise_wailing_siren(rng, times_s):
    sweep = np.sin(2 * np.pi * (rng.uniform(0.15, 0.8) * times_s + rng.random()))
    return synthesise_harmonics(rng.uniform(1000, 1200) + 400 * sweep, get_square_amplitudes)


def synthesise_yelping_siren(rng, times_s):
    sweep = np.sin(2 * np.pi * rng.uniform(2.5, 4) * times_s)
    return synthesise_harmonics(rng.uniform(1050, 1200) + 400 * sweep, get_square_amplitudes)


def synthesise_two_tone_siren(rng, times_s):
    f0_hz = rng.uniform(400, 470) * np.where(times_s % 1.5 < 0.75, 1, 4 / 3)
    return synthesise_harmonics(f0_hz, make_resonance(rng.uniform(1200, 2000), 800))


def synthesise_scream(rng, times_s):
    """A high, jittering F0 with the fast amplitude modulation that makes a scream rough."""
    jitter = np.interp(times_s, np.linspace(0, times_s[-1], 80), rng.normal(0, 0.015, 80))
    f0_hz = rng.uniform(600, 1300) * (1 + 0.12 * np.sin(np.pi * times_s / 1.5) + jitter)
    roughness = 1 + 0.5 * np.sin(2 * np.pi * rng.uniform(40, 120) * times_s)
    voice = synthesise_harmonics(f0_hz, make_resonance(rng.uniform(1200, 2200), 600))
    return voice * roughness * (times_s % 1.5 < 1.2)


ALARMS = {
    "smoke alarm": synthesise_smoke_alarm,
    "low-frequency alarm": synthesise_low_frequency_alarm,
    "horn": synthesise_horn,
    "wailing siren": synthesise_wailing_siren,
    "yelping siren": synthesise_yelping_siren,
    "two-tone siren": synthesise_two_tone_siren,
    "scream": synthesise_scream,
}
