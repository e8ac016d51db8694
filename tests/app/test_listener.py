import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
import soundfile
import soxr

from benchmarks.alarm_sounds import ALARMS
from cocktail_listener.app import InputError, Listener
from cocktail_listener.assets import DEFAULT_HEAD, DEMO
from cocktail_listener.dsp.metrics import compute_si_sdr

SAMPLE_RATE = 16_000
SETTLED = slice(2 * SAMPLE_RATE, 7 * SAMPLE_RATE)


@pytest.fixture(scope="module")
def talkers(clips, spatialise):
    return spatialise(clips[0], 50), spatialise(clips[1], -20)


@pytest.fixture(scope="module")
def mixture(talkers):
    return sum(talkers)


@pytest.fixture(scope="module")
def conversation(clips, second_clips, spatialise):
    """Two partners, at 0 and 50 degrees, who take turns of 4 s for 16 s."""
    turn_indices = np.arange(16 * SAMPLE_RATE) // (4 * SAMPLE_RATE)
    return [
        spatialise(np.concatenate([clips[i], second_clips[i]]) * (turn_indices % 2 == i), 50 * i)
        for i in range(2)
    ]


def compute_gain_db(output, image):
    """The least-squares gain of one source in the output."""
    return 20 * np.log10(abs(np.vdot(output, image)) / np.vdot(image, image))


def process_aligned(listener, signal):
    return listener.process(np.pad(signal, ((0, listener.delay), (0, 0))))[listener.delay :]


def create_steered_listener(azimuth, sample_rate=SAMPLE_RATE, **settings):
    listener = Listener(sample_rate, **settings)
    listener.attend(azimuth)
    return listener


def compute_improvement_db(output, mixture, reference, span=SETTLED):
    return compute_si_sdr(output[span], reference[span]) - compute_si_sdr(
        mixture[span], reference[span]
    )


def compute_level_db(signal):
    return 10 * np.log10(np.mean(np.square(signal, dtype=float)))


@pytest.mark.parametrize("sample_rate", [16_000, 22_050, 44_100, 48_000, 96_000])
def test_listener_extracts_target_within_5_ms(sample_rate, talkers, mixture):
    listener = create_steered_listener(50, sample_rate)
    output = soxr.resample(
        process_aligned(listener, soxr.resample(mixture, SAMPLE_RATE, sample_rate)),
        sample_rate,
        SAMPLE_RATE,
    )
    assert listener.delay / sample_rate <= 0.005
    assert compute_improvement_db(output, mixture, talkers[0]) > 8


def test_automatic_attention_extracts_competing_talker_nearest_ahead(talkers, mixture):
    listener = Listener(SAMPLE_RATE)
    assert (
        compute_improvement_db(
            process_aligned(listener, mixture), mixture, talkers[1], slice(3 * SAMPLE_RATE, None)
        )
        > 7
    )
    right, left = sorted(listener.scene.talkers, key=lambda talker: talker.azimuth)
    assert (right.azimuth, left.azimuth) == pytest.approx((-20, 50), abs=8)
    assert (right.attended, left.attended) == (True, False)


def test_attend_switches_target_without_click(talkers, mixture):
    listener, half = Listener(SAMPLE_RATE), 4 * SAMPLE_RATE
    before = listener.process(mixture[:half])
    listener.attend(max(listener.scene.talkers, key=lambda talker: talker.azimuth))
    output = np.concatenate([before, listener.process(mixture[half:])])[listener.delay :]
    assert (
        compute_improvement_db(
            output, mixture, talkers[0], slice(half + SAMPLE_RATE // 5, 7 * SAMPLE_RATE)
        )
        > 7
    )
    around = slice(half - SAMPLE_RATE // 50, half + SAMPLE_RATE // 10)
    assert (
        abs(np.diff(output[around], axis=0)).max()
        < abs(np.diff(mixture[around], axis=0)).max() * 1.2
    )


def test_automatic_attention_passes_quiet_conversation_unchanged(conversation):
    listener, mixture = Listener(SAMPLE_RATE), sum(conversation)
    np.testing.assert_allclose(process_aligned(listener, mixture), mixture, atol=1e-5)
    assert (listener.scene.reason, listener.scene.attenuation_db) == ("conversation", 0)


@pytest.mark.parametrize("interference_type", ["competitor", "noise"])
def test_automatic_attention_extracts_both_partners(
    interference_type, conversation, second_clips, clips, spatialise
):
    reference = sum(conversation)
    if interference_type == "competitor":
        interference = 0.7 * spatialise(np.concatenate([clips[2], second_clips[2]]), -65)
    else:
        interference = np.random.default_rng(0).normal(0, reference.std() / 2, reference.shape)
    listener, mixture, span = (
        Listener(SAMPLE_RATE),
        reference + interference,
        slice(8 * SAMPLE_RATE, None),
    )
    output = process_aligned(listener, mixture)
    assert compute_improvement_db(output, mixture, reference, span) > 4
    assert all(compute_gain_db(output[span], image[span]) > -2 for image in conversation)
    assert listener.scene.attenuation_db > 5


def test_demo_has_two_partners_and_a_competitor():
    samples, sample_rate = soundfile.read(DEMO, dtype="float32")
    listener = Listener(sample_rate)
    listener.process(samples[: 15 * sample_rate])
    talkers = sorted(listener.scene.talkers, key=lambda talker: talker.azimuth)
    assert [talker.azimuth for talker in talkers] == pytest.approx([-45, 5, 55], abs=8)
    assert [talker.role for talker in talkers] == ["competitor", "partner", "partner"]


def test_attend_passes_several_targets(talkers, mixture, clips, spatialise):
    competitor = spatialise(clips[2], -65)
    output = process_aligned(create_steered_listener([50, -20]), mixture + competitor)
    assert compute_improvement_db(output, mixture + competitor, mixture) > 4
    assert all(abs(compute_gain_db(output, image)) < 2 for image in talkers)


def test_neighbouring_targets_do_not_add_up(talkers):
    output = process_aligned(create_steered_listener([47, 50, 53]), talkers[0])
    assert compute_gain_db(output, talkers[0]) == pytest.approx(0, abs=1)


@pytest.mark.parametrize("gain_db", [-6, 6, 12])
def test_set_gain_changes_one_partner(gain_db, conversation):
    listener, span = Listener(SAMPLE_RATE), slice(8 * SAMPLE_RATE, None)
    listener.set_gain(50, gain_db)
    output = 4 * process_aligned(listener, sum(conversation) / 4)  # below the limiter's ceiling
    gains_db = [compute_gain_db(output[span], image[span]) for image in conversation]
    assert gains_db == pytest.approx([0, gain_db], abs=1.5)


def test_set_gain_mutes_partner_until_cleared(conversation):
    listener, mixture, span = Listener(SAMPLE_RATE), sum(conversation), slice(8 * SAMPLE_RATE, None)
    listener.set_gain(50, -np.inf)
    output = process_aligned(listener, mixture)
    assert compute_gain_db(output[span], conversation[0][span]) > -1.5
    assert compute_gain_db(output[span], conversation[1][span]) < -15
    assert listener.gains == {50: -np.inf}
    listener.clear_gains()
    np.testing.assert_allclose(process_aligned(listener, mixture)[span], mixture[span], atol=1e-5)


@pytest.mark.parametrize("name", ["smoke alarm", "horn", "wailing siren"])
def test_listener_passes_alarm_from_muted_direction(name, talkers, spatialise):
    times_s = np.arange(3 * SAMPLE_RATE) / SAMPLE_RATE
    alarm = spatialise(0.1 * ALARMS[name](np.random.default_rng(1), times_s), -40)
    listener, span = create_steered_listener([50, -40]), slice(SAMPLE_RATE // 2, None)
    listener.set_gain(-40, -np.inf)
    listener.process(talkers[0][: 2 * SAMPLE_RATE])
    output = process_aligned(listener, talkers[0][2 * SAMPLE_RATE :][: len(alarm)] + alarm)
    assert listener.scene.alarm
    assert compute_gain_db(output[span], alarm[span]) > -2


def test_listener_accepts_geometry_as_path():
    assert (
        Listener(SAMPLE_RATE, geometry=DEFAULT_HEAD).geometry.name
        == Listener(SAMPLE_RATE, geometry=str(DEFAULT_HEAD)).geometry.name
    )


def test_listener_preserves_target_level(talkers, mixture):
    output = process_aligned(create_steered_listener(50), mixture)
    assert compute_level_db(output[SETTLED]) == pytest.approx(
        compute_level_db(talkers[0][SETTLED]), abs=1
    )


def test_listener_passes_lone_talker_unchanged(talkers):
    assert (
        compute_si_sdr(
            process_aligned(Listener(SAMPLE_RATE), talkers[0])[SETTLED], talkers[0][SETTLED]
        )
        > 30
    )


def test_listener_attenuates_others_while_target_is_silent(talkers):
    assert (
        compute_level_db(talkers[1][SETTLED])
        - compute_level_db(process_aligned(create_steered_listener(50), talkers[1])[SETTLED])
        > 15
    )


def test_focus_interpolates_between_input_and_extraction(talkers, mixture):
    none, half, full = (
        process_aligned(create_steered_listener(50, focus=focus), mixture) for focus in (0, 0.5, 1)
    )
    np.testing.assert_allclose(none, mixture, atol=1e-6)
    assert (
        3
        < compute_improvement_db(half, mixture, talkers[0])
        < compute_improvement_db(full, mixture, talkers[0]) - 0.5
    )


def test_bypass_matches_output_latency_and_loudness(mixture):
    listener = create_steered_listener(50)
    listener.bypass = True
    bypassed, extracted = (
        process_aligned(listener, mixture)[SETTLED],
        process_aligned(create_steered_listener(50), mixture)[SETTLED],
    )
    assert compute_si_sdr(bypassed, mixture[SETTLED]) > 15
    assert compute_level_db(bypassed) == pytest.approx(compute_level_db(extracted), abs=1.5)
    assert compute_level_db(bypassed) < compute_level_db(mixture[SETTLED]) - 1.5


@pytest.mark.parametrize(("seed", "sample_rate"), [(0, 16_000), (1, 44_100), (2, 47_111)])
def test_listener_is_independent_of_block_size(seed, sample_rate, mixture):
    signal = soxr.resample(mixture[: 3 * SAMPLE_RATE], SAMPLE_RATE, sample_rate)
    boundaries = np.sort(np.random.default_rng(seed).integers(len(signal), size=300))
    whole, split = Listener(sample_rate), Listener(sample_rate)
    blocks = [split.process(signal[a:b]) for a, b in pairwise([0, 0, *boundaries, len(signal)])]
    np.testing.assert_array_equal(np.concatenate(blocks), whole.process(signal))
    assert split.scene.talkers == whole.scene.talkers != ()


@pytest.mark.parametrize("seed", range(3))
def test_listener_recovers_from_arbitrary_samples(seed, talkers, mixture):
    random_bits = np.random.default_rng(seed).integers(
        2**32, size=(SAMPLE_RATE // 4, 2), dtype=np.uint32
    )
    listener = create_steered_listener(50)
    assert abs(listener.process(random_bits.view(np.float32))).max() <= 1
    assert np.isfinite(listener.scene.votes).all() and np.isfinite(listener.scene.image).all()
    listener.process(mixture)
    assert compute_improvement_db(process_aligned(listener, mixture), mixture, talkers[0]) > 7


def test_listener_keeps_silence_and_empties_scene(mixture):
    listener = Listener(SAMPLE_RATE)
    listener.process(mixture)
    assert not listener.process(np.zeros((20 * SAMPLE_RATE, 2)))[SAMPLE_RATE:].any()
    assert listener.scene.talkers == () and listener.scene.direction is None


def test_scene_is_immutable(mixture):
    listener = Listener(SAMPLE_RATE)
    listener.process(mixture[: 2 * SAMPLE_RATE])
    scene = listener.scene
    votes, image = scene.votes.copy(), scene.image.copy()
    listener.process(mixture[2 * SAMPLE_RATE : 3 * SAMPLE_RATE])
    assert np.array_equal(scene.votes, votes) and np.array_equal(scene.image, image)
    assert not np.array_equal(listener.scene.image, image)


@pytest.mark.parametrize(
    ("invalid_call", "cause"),
    [
        (lambda: Listener(8000), "16000 to 96000"),
        (lambda: Listener(SAMPLE_RATE, focus=2), "0 to 1"),
        (lambda: create_steered_listener(120), "-90"),
        (lambda: create_steered_listener(float("nan")), "-90"),
        (lambda: create_steered_listener("Ada"), "No voice is named 'Ada'"),
        (lambda: create_steered_listener(range(7)), "got 7"),
        (lambda: Listener(SAMPLE_RATE).set_gain(0, 13), "to 12, got 13"),
        (lambda: Listener(SAMPLE_RATE).set_gain(0, float("nan")), "got nan"),
        (lambda: Listener(SAMPLE_RATE).process(np.zeros(100)), "two ears"),
        (lambda: Listener(SAMPLE_RATE).process(np.zeros((100, 2), np.int16)), "floats"),
    ],
)
def test_listener_error_names_cause(invalid_call, cause):
    with pytest.raises(InputError, match=cause):
        invalid_call()


def test_cli_import_loads_no_slow_module():
    code = "import sys, cocktail_listener.app.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "numba", "scipy", "PyQt6", "sounddevice"} & set(loaded)
