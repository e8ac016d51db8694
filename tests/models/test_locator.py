import numpy as np
import pytest
from scipy.signal import lfilter

from cocktail_listener.dsp.constants import AZIMUTHS
from cocktail_listener.models.geometries import get_split_geometry, load_average_head
from cocktail_listener.models.locator import Locator

SAMPLE_RATE, FRAME_LENGTH = 16_000, 512


def run_locator(locator, binaural):
    """The tracks after each frame."""
    frames = np.split(binaural, range(FRAME_LENGTH, len(binaural), FRAME_LENGTH))
    return [locator.process(frame) for frame in frames]


def get_frame_index(time_s):
    return int(time_s * SAMPLE_RATE / FRAME_LENGTH)


def get_azimuths(tracks):
    return sorted(track.azimuth for track in tracks)


def pan_clip(clip, azimuth):
    angle = np.radians(45 + azimuth / 2)
    return np.outer(clip, [np.sin(angle), np.cos(angle)])


def delay_right_channel(clip, sample_count):
    return np.stack([clip, np.roll(clip, sample_count)], axis=1)


@pytest.fixture(scope="module")
def two_talkers(clips, spatialise):
    return (spatialise(clips[0], -30) + spatialise(clips[1], 20))[: 4 * SAMPLE_RATE]


@pytest.mark.parametrize("expected", [[40], [-30, 20], [-50, 0, 35]])
def test_locator_finds_talkers_within_two_seconds_and_keeps_ids(clips, spatialise, expected):
    locator, mixture = Locator(), sum(map(spatialise, clips, expected, strict=False))
    history = run_locator(locator, mixture)[get_frame_index(2) :]
    for tracks in history:
        assert get_azimuths(tracks) == pytest.approx(expected, abs=10)
    assert len({track.id for tracks in history for track in tracks}) == len(expected)
    assert locator.geometry is load_average_head()


def test_locator_votes_peak_above_threshold_at_single_talker(clips, spatialise):
    locator = Locator()
    locator.process(spatialise(clips[0], -25)[: 2 * SAMPLE_RATE])
    totals = locator.votes.sum(axis=0)
    assert AZIMUTHS[totals.argmax()] == pytest.approx(-25, abs=5)
    assert totals.max() > locator.threshold


def test_locator_mirrors_azimuths_with_swapped_ears(two_talkers):
    original, swapped = (Locator().process(one) for one in (two_talkers, two_talkers[:, ::-1]))
    expected = [-azimuth for azimuth in reversed(get_azimuths(original))]
    assert get_azimuths(swapped) == pytest.approx(expected, abs=0.1)


def test_locator_is_independent_of_level_and_block_size(two_talkers):
    expected = get_azimuths(run_locator(Locator(), two_talkers)[-1])
    assert get_azimuths(Locator().process(1e-3 * two_talkers)) == pytest.approx(expected, abs=0.1)


def test_locator_reset_restores_initial_state(clips, two_talkers):
    locator = Locator()
    locator.process(pan_clip(clips[2], 50)[:50_000])
    locator.reset()
    assert locator.process(two_talkers) == Locator().process(two_talkers)


def test_locator_does_not_list_fan_that_wins_votes(spatialise):
    rumble = lfilter([0.01], [1, -0.9], np.random.default_rng(0).standard_normal(4 * SAMPLE_RATE))
    locator = Locator()
    history = run_locator(locator, spatialise(rumble.astype(np.float32), 30))
    assert not any(history[get_frame_index(2) :])
    assert AZIMUTHS[locator.votes.sum(axis=0).argmax()] == pytest.approx(30, abs=10)


def test_locator_unlists_talkers_in_silence_and_returns_their_ids(two_talkers):
    locator = Locator()
    assert not any(run_locator(locator, np.zeros((2 * SAMPLE_RATE, 2))))
    expected = {track.id: track.azimuth for track in locator.process(two_talkers)}
    assert len(expected) == 2
    assert not locator.process(np.zeros((20 * SAMPLE_RATE, 2)))
    actual = {track.id: track.azimuth for track in locator.process(two_talkers)}
    assert actual == pytest.approx(expected, abs=3)


def test_locator_keeps_ids_through_head_turn(clips, spatialise):
    progress = np.interp(np.arange(len(clips[0])) / SAMPLE_RATE, [3, 4], [0, 6])[:, None]
    mixture = sum(
        np.maximum(1 - abs(progress - step), 0) * spatialise(clip, azimuth + 5 * step)
        for clip, azimuth in zip(clips, [-30, 0], strict=False)
        for step in range(7)
    )
    history = run_locator(Locator(), mixture)
    before, after = history[get_frame_index(3)], history[get_frame_index(5)]
    assert len(before) == 2
    expected = {track.id: track.azimuth + 30 for track in before}
    assert {track.id: track.azimuth for track in after} == pytest.approx(expected, abs=8)


def test_locator_infers_panned_geometry(clips):
    locator = Locator()
    tracks = locator.process((pan_clip(clips[0], -50) + pan_clip(clips[1], 10))[: 4 * SAMPLE_RATE])
    assert locator.geometry.name == "panned"
    assert get_azimuths(tracks) == pytest.approx([-50, 10], abs=5)


def test_locator_keeps_id_when_inferred_spacing_widens(clips):
    near, far = delay_right_channel(clips[0], -7), delay_right_channel(clips[1], 21)
    locator = Locator()
    (first,) = locator.process(near[: 2 * SAMPLE_RATE])
    assert locator.geometry.name.startswith(("spaced:0.1", "spaced:0.2"))
    tracks = locator.process((near + far)[2 * SAMPLE_RATE :])
    assert locator.geometry.name == "spaced:0.5"
    assert tracks[0].id == first.id
    expected = np.degrees(np.arcsin(np.array([-7, 21]) / SAMPLE_RATE * 343 / 0.5))
    assert get_azimuths(tracks) == pytest.approx(expected, abs=4)


def test_locator_reports_split_channels_at_90_degrees(clips):
    tracks = Locator(get_split_geometry()).process(np.stack(clips[:2], axis=1)[: 4 * SAMPLE_RATE])
    assert get_azimuths(tracks) == [-90, 90]


def test_locator_keeps_given_geometry(clips):
    locator = Locator(load_average_head())
    locator.process(pan_clip(clips[0], -50)[: 2 * SAMPLE_RATE])
    assert locator.geometry is load_average_head()
