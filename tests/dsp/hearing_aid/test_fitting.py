import numpy as np
import pytest
from scipy.signal import welch

from cocktail_listener.dsp.errors import InputError
from cocktail_listener.dsp.hearing_aid.fitting import Fitting
from cocktail_listener.dsp.hearing_aid.prescription import Audiogram

FREQUENCIES = (250, 500, 1000, 2000, 4000, 6000)
NORMAL = (0,) * 6
MILD = (20, 20, 25, 35, 45, 50)
STEEP = (20, 20, 25, 55, 95, 95)
SEVERE = (75, 80, 85, 90, 95, 95)
PROFOUND = (110,) * 6
FLAT = Audiogram(FREQUENCIES, (60,) * 6, (60,) * 6)


def compute_nal_r(thresholds):
    total = sum(thresholds[1:4])
    overall = 0.05 * total if total <= 180 else 9 + 0.116 * (total - 180)
    return np.maximum(overall + 0.31 * np.array(thresholds) + (-17, -8, 1, -1, -2, -2), 0)


def scale_to_spl(signal, level_db_spl):
    """Diotic, by the default calibration."""
    return np.outer(signal, [1, 1]) * 10 ** ((level_db_spl - 110) / 20) / np.sqrt(2) / signal.std()


def make_tone(frequency, level_db_spl, duration_s=0.5, sample_rate=48_000):
    times = np.arange(duration_s * sample_rate) / sample_rate
    return scale_to_spl(np.sin(2 * np.pi * frequency * times), level_db_spl)


@pytest.fixture
def measure_gain_db(run_chain):
    def measure_gain_db(fitting, signal, sample_rate=48_000):
        output, start = run_chain(signal, sample_rate, fitting), -len(signal) // 4
        return 20 * np.log10(output[start:].std(axis=0) / signal[start:].std(axis=0))

    return measure_gain_db


@pytest.mark.parametrize("sample_rate", [16_000, 44_100, 96_000])
@pytest.mark.parametrize(("left", "right"), [(MILD, SEVERE), (STEEP, MILD)])
def test_linear_fitting_gives_each_ear_its_gain(measure_gain_db, left, right, sample_rate):
    fitting = Fitting(Audiogram(FREQUENCIES, left, right), compression=False)
    tones = [make_tone(frequency, 30, 0.2, sample_rate) for frequency in FREQUENCIES]
    gains_db = np.array([measure_gain_db(fitting, tone, sample_rate) for tone in tones])
    assert pytest.approx(np.array([compute_nal_r(left), compute_nal_r(right)]), abs=1) == gains_db.T


@pytest.mark.parametrize("thresholds", [MILD, STEEP, SEVERE, PROFOUND])
def test_speech_gets_prescribed_gain_less_reported_shortfall(run_chain, clips, thresholds):
    fitting = Fitting(Audiogram(FREQUENCIES, thresholds, NORMAL))
    speech = scale_to_spl(np.concatenate(clips), 65)
    frequencies, input_power = welch(speech.T, 16_000)
    expected = input_power * 10 ** (fitting.gains_db(frequencies) / 10)
    actual = welch(run_chain(speech, 16_000, fitting).T, 16_000)[1]
    for centre in 500, 1000, 2000, 4000:
        octave = (frequencies > centre / 2**0.5) & (frequencies < centre * 2**0.5)
        deficit_db = 10 * np.log10(expected[:, octave].sum(axis=1) / actual[:, octave].sum(axis=1))
        assert deficit_db == pytest.approx(fitting.shortfall_db, abs=3)
    assert fitting.shortfall_db[1] == 0
    assert bool(fitting.warnings) == (thresholds in (SEVERE, PROFOUND))


@pytest.mark.parametrize("compression", [True, False])
def test_loud_speech_avoids_limiter_and_leaves_normal_ear(run_chain, clips, compression):
    speech = np.outer(clips[0], [1, 1])
    fitting = Fitting(Audiogram(FREQUENCIES, SEVERE, NORMAL), compression)
    output, ceiling = run_chain(speech, 16_000, fitting), 10 ** ((100 - 110) / 20)
    frame_peaks = np.abs(output[:, 0]).reshape(-1, 160).max(axis=1)
    assert frame_peaks.max() <= ceiling * 1.0001
    assert np.mean(frame_peaks > 0.99 * ceiling) < 0.03
    assert 20 * np.log10(output[:, 1].std() / speech.std()) == pytest.approx(0, abs=2)


def test_output_compressor_recovers_after_transient(run_chain):
    signal = make_tone(1000, 60, duration_s=2)
    signal[24_000:24_480] *= 300
    output = run_chain(signal, fitting=Fitting(FLAT, compression=False))
    assert output[-4800:].std() == pytest.approx(output[12_000:24_000].std(), rel=0.1)


def test_higher_ceiling_removes_shortfall():
    audiogram = Audiogram(FREQUENCIES, SEVERE, SEVERE)
    assert "dB in the left ear and" in Fitting(audiogram).warnings[0]
    assert not Fitting(audiogram, calibration_db=130, ceiling_db=-1).warnings


def test_fitting_adds_no_latency(run_chain):
    impulse = np.zeros((4800, 2))
    impulse[100] = 1e-3
    energy = run_chain(impulse, fitting=Fitting(Audiogram(FREQUENCIES, MILD, STEEP))) ** 2
    assert not energy[:100].any()
    assert (energy[100:124].sum(axis=0) > 0.95 * energy.sum(axis=0)).all()  # within 0.5 ms


def test_compressor_has_ratio_two_above_knee_only(measure_gain_db):
    fitting = Fitting(FLAT, ceiling_db=0)
    gains = {
        level: measure_gain_db(fitting, make_tone(1000, level))[0] for level in (10, 20, 60, 80)
    }
    assert gains[60] - gains[80] == pytest.approx(10, abs=1.5)
    assert gains[10] == pytest.approx(gains[20], abs=0.1)
    assert gains[10] == pytest.approx(compute_nal_r(FLAT.left)[2] + 10, abs=0.5)


def test_compressor_bands_are_independent(run_chain):
    def measure_treble_db(signal):
        output = run_chain(signal, fitting=Fitting(FLAT))[12_000:, 0]
        frequencies, power = welch(output, 48_000, nperseg=4800)
        return 10 * np.log10(power[frequencies == 6000][0])

    treble, bass = make_tone(6000, 45), make_tone(200, 85)
    assert measure_treble_db(treble + bass) == pytest.approx(measure_treble_db(treble), abs=1.5)


def test_compressor_preserves_ild_for_equal_losses(measure_gain_db):
    left, right = measure_gain_db(Fitting(FLAT), make_tone(2000, 70) * [1, 0.1])
    assert left == pytest.approx(right, abs=0.01)


def test_higher_calibration_gives_less_gain(measure_gain_db):
    tone = make_tone(1000, 60)
    default, high = (measure_gain_db(Fitting(FLAT, True, db, 0), tone)[0] for db in (110, 130))
    assert default - high == pytest.approx(10, abs=1.5)


def test_fitting_is_independent_of_block_size(run_chain):
    noise, fitting = np.random.default_rng(0).normal(0, 0.1, (5000, 2)), Fitting(FLAT)
    assert np.array_equal(run_chain(noise, 48_000, fitting, 7), run_chain(noise, 48_000, fitting))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"calibration_db": np.nan}, "from 60 to 140"), ({"ceiling_db": 3}, "ceiling .* got 3")],
)
def test_fitting_rejects_levels_out_of_range(options, message):
    with pytest.raises(InputError, match=message):
        Fitting(FLAT, **options)
