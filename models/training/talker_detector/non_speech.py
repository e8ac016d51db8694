"""Synthetic sounds that are not speech: music, percussion, wind, machines, alarms and clatter.

Every generator takes a random generator and a length, and returns mono audio at 16 kHz, at an
arbitrary level. The parameter ranges are wider than nature's, so that real sounds fall inside them.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy import fft
from scipy.ndimage import zoom
from scipy.signal import oaconvolve

from ....dsp.arrays import Float32Array, copy_as_float32, zeros_float32
from ....dsp.constants import ANALYSIS_SAMPLE_RATE as SAMPLE_RATE
from ....dsp.spatial.spatialiser import scale_to_level

MAX_PARTIAL_HZ = 7800
SCALE_SEMITONES = np.add.outer([0, 12], [0, 2, 4, 5, 7, 9, 11]).ravel()  # two diatonic octaves
NOISE_HOP = 256  # samples between the frames of a time-varying noise spectrum


def synthesise_non_speech(rng: Generator, sample_count: int) -> Float32Array:
    """One sound of a random kind."""
    return list(GENERATORS.values())[rng.integers(len(GENERATORS))](rng, sample_count)


def synthesise_instrument(rng: Generator, sample_count: int, beat_s: float = 0) -> Float32Array:
    """A melody or chords on a plucked, struck, bowed or blown instrument."""
    beat_s = beat_s or _sample_log_uniform(rng, 0.12, 0.7)
    play_note, lowest_hz = _sample_timbre(rng), _sample_log_uniform(rng, 50, 600)
    voice_count, legato = rng.choice([1, 1, 2, 3]), _sample_log_uniform(rng, 0.6, 2.5)
    output, start_s = zeros_float32(sample_count), 0.0
    while start_s * SAMPLE_RATE < sample_count:
        duration_s = beat_s * rng.choice([0.5, 1, 1, 2, 4])
        for semitones in rng.choice(SCALE_SEMITONES, voice_count * (rng.random() < 0.9)):
            note = play_note(lowest_hz * 2 ** (semitones / 12), min(legato * duration_s, 2))
            _add_at(output, note * np.float32(rng.uniform(0.4, 1)), start_s)
        start_s += duration_s
    return output


def synthesise_percussion(rng: Generator, sample_count: int, beat_s: float = 0) -> Float32Array:
    """A few drums, each repeating its own pattern of eight beats."""
    beat_s = beat_s or _sample_log_uniform(rng, 0.1, 0.5)
    output = zeros_float32(sample_count)
    for _ in range(rng.integers(1, 5)):
        hit, pattern = _synthesise_impact(rng), rng.uniform(-1, 1, 8).clip(0)
        for beat, start_s in enumerate(np.arange(0, sample_count / SAMPLE_RATE, beat_s)):
            _add_at(output, hit * pattern[beat % len(pattern)], start_s)
    return output


def synthesise_ensemble(rng: Generator, sample_count: int) -> Float32Array:
    """Two instruments in one tempo, usually with drums."""
    beat_s = _sample_log_uniform(rng, 0.15, 0.6)
    generators = [synthesise_instrument] * 2 + [synthesise_percussion] * (rng.random() < 0.7)
    return _mix(rng, [generate(rng, sample_count, beat_s) for generate in generators])


def synthesise_wind(rng: Generator, sample_count: int) -> Float32Array:
    """Noise whose level, slope and resonances drift: wind, surf, passing traffic, rustling."""
    frame_count = sample_count // NOISE_HOP + 2
    rate_hz = _sample_log_uniform(rng, 0.3, 6) * NOISE_HOP / SAMPLE_RATE
    octaves = np.log2(np.fft.rfftfreq(2 * NOISE_HOP, 1 / SAMPLE_RATE) / 500 + 0.1)

    def sample_drift(depth: float) -> np.ndarray:
        return rng.uniform(0, depth) * _sample_smooth_curve(rng, frame_count, rate_hz)[:, None]

    gains_db = sample_drift(9) + (rng.uniform(-8, 1) + sample_drift(2)) * octaves
    for _ in range(rng.integers(4)):
        offsets = (octaves - rng.uniform(-2, 3) - sample_drift(0.5)) / rng.uniform(0.04, 0.6)
        gains_db += rng.uniform(5, 25) / (1 + offsets**2)
    white = fft.rfft(rng.standard_normal((frame_count, 2 * NOISE_HOP), np.float32))
    window = np.sin(np.pi * (np.arange(2 * NOISE_HOP) + 0.5) / (2 * NOISE_HOP))
    frames = fft.irfft(white * 10 ** (gains_db / 20)) * window
    return copy_as_float32((frames[1:, :NOISE_HOP] + frames[:-1, NOISE_HOP:]).flat[:sample_count])


def synthesise_machine(rng: Generator, sample_count: int) -> Float32Array:
    """A fan, engine or power tool: resonant pulses at a drifting rate, and modulated noise."""
    drift = _sample_smooth_curve(rng, sample_count, rng.uniform(0.2, 2) / SAMPLE_RATE)
    rate_hz = _sample_log_uniform(rng, 8, 400) * np.exp(rng.choice([0, 0.02, 0.2]) * drift)
    cycles = np.cumsum(rate_hz) / SAMPLE_RATE
    pulses = np.diff(np.floor(cycles), prepend=0) * rng.normal(1, rng.uniform(0, 0.3), sample_count)
    hum = oaconvolve(pulses, _synthesise_impact(rng, max_decay_s=0.01))[:sample_count]
    modulation = 1 + rng.random() * np.sin(2 * np.pi * cycles)
    return _mix(rng, [hum - hum.mean(), _sample_filtered_noise(rng, sample_count) * modulation])


def synthesise_alarm(rng: Generator, sample_count: int) -> Float32Array:
    """A beeper, ringtone, horn or siren."""
    cycles = np.arange(sample_count) / SAMPLE_RATE * _sample_log_uniform(rng, 0.3, 8)
    sweeps = [0 * cycles, np.sin(2 * np.pi * cycles), cycles % 1, np.floor(2 * cycles) % 2]
    octaves = rng.uniform(0.1, 0.6) * sweeps[rng.integers(len(sweeps))]
    frequency_hz = _sample_log_uniform(rng, 300, 3500) * 2**octaves
    phase = 2 * np.pi * np.cumsum(frequency_hz) / SAMPLE_RATE
    ratios = np.outer([1, rng.uniform(1.1, 1.5)][: rng.integers(1, 3)], np.arange(1, 7)).ravel()
    ratios = ratios[ratios * frequency_hz.max() < MAX_PARTIAL_HZ]
    tone = ratios ** -rng.uniform(0.5, 3) @ np.sin(copy_as_float32(np.outer(ratios, phase)))
    return copy_as_float32(tone * (cycles % 1 < rng.uniform(0.3, 1.5)))


def synthesise_clatter(rng: Generator, sample_count: int) -> Float32Array:
    """Impacts at random times: dishes, typing, footsteps, drips, crackling."""
    impacts = [_synthesise_impact(rng) for _ in range(rng.integers(1, 7))]
    duration_s, output = sample_count / SAMPLE_RATE, zeros_float32(sample_count)
    for start_s in rng.uniform(0, duration_s, int(duration_s * _sample_log_uniform(rng, 1, 40))):
        _add_at(output, impacts[rng.integers(len(impacts))] * rng.lognormal(0, 0.7), start_s)
    return output


GENERATORS: dict[str, Callable[[Generator, int], Float32Array]] = {
    "instrument": synthesise_instrument,
    "ensemble": synthesise_ensemble,
    "percussion": synthesise_percussion,
    "wind": synthesise_wind,
    "machine": synthesise_machine,
    "alarm": synthesise_alarm,
    "clatter": synthesise_clatter,
}


def _sample_timbre(rng: Generator) -> Callable[[float, float], Float32Array]:
    """Return a function from F0 in Hz and duration in seconds to one note of an instrument."""
    harmonics = np.arange(1, rng.integers(4, 25))
    ratios = harmonics * np.sqrt(1 + rng.choice([0, 0, 0, 4e-4, 0.2]) * (harmonics**2 - 1))
    amplitudes = harmonics ** -rng.uniform(0.3, 2) * rng.lognormal(0, 0.7, len(harmonics))
    attack_s, decay_rate = _sample_log_uniform(rng, 0.002, 0.12), rng.choice([0, 0, 1.5, 4, 10])
    vibrato_hz, vibrato_depth = rng.uniform(4, 7), rng.choice([0, 0, 0.005, 0.02])
    breath_level = rng.choice([0, 0.003, 0.03])

    def play_note(f0_hz: float, duration_s: float) -> Float32Array:
        times = np.arange(int(duration_s * SAMPLE_RATE), dtype=np.float32) / SAMPLE_RATE
        vibrato = vibrato_depth / vibrato_hz * np.sin(2 * np.pi * vibrato_hz * times)
        phase = copy_as_float32(f0_hz * (2 * np.pi * times + vibrato))
        count = max(int(np.searchsorted(ratios, MAX_PARTIAL_HZ / f0_hz)), 1)
        partials = np.sin(np.outer(copy_as_float32(ratios[:count]), phase))
        partials *= copy_as_float32(amplitudes[:count, None])
        decay = np.exp(np.float32(-decay_rate) * times)
        tone = partials[:3].sum(0) + decay * partials[3:].sum(0)  # upper partials decay faster
        tone += breath_level * rng.standard_normal(len(times), np.float32)
        return tone * decay * np.minimum(times / attack_s, (duration_s - times) / 0.03).clip(0, 1)

    return play_note


def _synthesise_impact(rng: Generator, max_decay_s: float = 0.2) -> Float32Array:
    """A noise burst and a few damped modes."""
    decay_s = _sample_log_uniform(rng, max_decay_s / 50, max_decay_s)
    times = np.arange(int(5 * decay_s * SAMPLE_RATE)) / SAMPLE_RATE
    lowest_hz = _sample_log_uniform(rng, 50, 3000)
    modes_hz = rng.uniform(lowest_hz, min(6 * lowest_hz, MAX_PARTIAL_HZ), rng.integers(1, 6))
    modes = np.sin(2 * np.pi * np.outer(modes_hz, times)).sum(axis=0)
    envelope = np.exp(-times / decay_s)
    burst = _sample_filtered_noise(rng, len(times)) * envelope ** rng.uniform(1, 5)
    return _mix(rng, [modes * envelope, burst])


def _sample_filtered_noise(rng: Generator, sample_count: int) -> Float32Array:
    """Stationary noise around a random centre frequency."""
    length = fft.next_fast_len(sample_count, real=True)
    frequencies = np.fft.rfftfreq(length, 1 / SAMPLE_RATE) + 20
    octaves = np.log2(frequencies / _sample_log_uniform(rng, 80, 7000))
    spectrum = fft.rfft(rng.standard_normal(length)) * 2 ** (-rng.uniform(0.2, 2) * abs(octaves))
    return copy_as_float32(fft.irfft(spectrum, length)[:sample_count])


def _sample_smooth_curve(rng: Generator, length: int, cycles_per_item: float) -> np.ndarray:
    """A random curve with a standard deviation near 1."""
    knots = zoom(rng.standard_normal(int(length * cycles_per_item) + 2), 8, mode="nearest")
    return np.interp(np.linspace(0, len(knots) - 1, length), np.arange(len(knots)), knots)


def _sample_log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _mix(rng: Generator, parts: list[np.ndarray]) -> Float32Array:
    return copy_as_float32(sum(scale_to_level(part, rng.uniform(-15, 0)) for part in parts))


def _add_at(output: Float32Array, event: np.ndarray, start_s: float) -> None:
    span = output[int(start_s * SAMPLE_RATE) :][: len(event)]
    span += event[: len(span)]
