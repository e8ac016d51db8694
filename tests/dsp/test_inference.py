import numpy as np
import pytest

from cocktail_listener.dsp.channels import ChannelCorrection
from cocktail_listener.dsp.cochlea import Cochlea
from cocktail_listener.dsp.correlation import CrossCorrelation
from cocktail_listener.dsp.inference import GeometryInference
from cocktail_listener.dsp.spatial.hrir import make_panned_pair, make_spaced_pair
from cocktail_listener.dsp.spatial.room import Room
from cocktail_listener.dsp.spatial.spatialiser import Spatialiser
from cocktail_listener.models.geometries import get_candidate_geometries, load_average_head
from cocktail_listener.models.input_scan import scan_input

SAMPLE_RATE, STEP_LENGTH = 16_000, 1024
LENGTH = 5 * SAMPLE_RATE
FREQUENCIES = Cochlea(SAMPLE_RATE).frequencies


def stream(audio, inference=None):
    """Run the inference in closed loop, as the locator does."""
    inference = inference or GeometryInference(get_candidate_geometries(), FREQUENCIES)
    cochlea, correlation = Cochlea(SAMPLE_RATE), CrossCorrelation(SAMPLE_RATE, len(FREQUENCIES))
    for step in np.split(np.float32(audio), range(STEP_LENGTH, len(audio), STEP_LENGTH))[:-1]:
        inference.process(correlation.process(cochlea.process(inference.correction.apply(step))))
    return inference


def infer_by_stream(audio):
    inference = stream(audio)
    return inference.geometry.name, inference.correction


def infer_by_scan(audio):
    geometry, state = scan_input(np.array_split(audio, 7), SAMPLE_RATE)
    return geometry.name, state.correction


@pytest.fixture(params=[infer_by_stream, infer_by_scan])
def infer(request):
    return request.param


@pytest.fixture
def render(clips):
    def render(spatialise, azimuths):
        return sum(map(spatialise, clips, azimuths, strict=False))[:LENGTH]

    return render


@pytest.mark.parametrize("azimuths", [[0], [90], [-85, -60], [-30, 20, 60]])
def test_inference_keeps_head_without_correction(infer, render, spatialise, azimuths):
    assert infer(render(spatialise, azimuths)) == ("head", ChannelCorrection())


@pytest.mark.parametrize("azimuths", [[0], [70], [40, 5]])
@pytest.mark.parametrize("imbalance_db", [-9, 6])
def test_inference_estimates_imbalance(infer, render, spatialise, azimuths, imbalance_db):
    name, correction = infer(render(spatialise, azimuths) * [10 ** (imbalance_db / 20), 1])
    assert (name, correction.inverted) == ("head", False)
    assert correction.imbalance_db == pytest.approx(imbalance_db, abs=2.5)


@pytest.mark.parametrize("azimuths", [[0], [-80], [40, -20]])
def test_inference_detects_inverted_polarity(infer, render, spatialise, azimuths):
    assert infer(render(spatialise, azimuths) * [1, -1]) == ("head", ChannelCorrection(True))


@pytest.mark.parametrize("room", [None, Room(0.5, direct_to_reverberant_db=5)])
@pytest.mark.parametrize("spacing_m", [0.05, 0.08, 0.16, 0.5, 1.0])
def test_inference_selects_spacing(infer, render, room, spacing_m):
    spatialiser = Spatialiser(make_spaced_pair(SAMPLE_RATE, spacing_m), room)
    name, correction = infer(render(spatialiser.spatialise, [60, -25]))
    assert name.startswith("spaced:")
    assert 0.85 * spacing_m < float(name.removeprefix("spaced:")) <= 1.6 * spacing_m
    assert correction == ChannelCorrection()


@pytest.mark.parametrize("azimuths", [[-50], [-10, 10], [75, -75]])
def test_inference_selects_panned(infer, render, azimuths):
    audio = render(Spatialiser(make_panned_pair(SAMPLE_RATE)).spatialise, azimuths)
    assert infer(audio) == ("panned", ChannelCorrection())


@pytest.mark.parametrize("crosstalk", [0, 0.2])
def test_inference_selects_split(infer, clips, crosstalk):
    talkers = np.transpose(clips[:2])[:LENGTH]
    name, correction = infer(talkers + crosstalk * np.roll(talkers, 70, axis=0)[:, ::-1])
    assert name == "split"
    assert correction == ChannelCorrection(crossfeed=correction.crossfeed) != ChannelCorrection()


def test_inference_holds_decision_through_silence_and_noise(render, spatialise):
    noise = 0.01 * np.random.default_rng(0).standard_normal((5 * SAMPLE_RATE, 2))
    inference = stream(np.concatenate([render(spatialise, [40, -20]) * [1, -1], 0 * noise, noise]))
    assert (inference.geometry.name, inference.correction) == ("head", ChannelCorrection(True))


def test_inference_follows_change_of_microphones(clips, spatialise):
    binaural = spatialise(clips[0], 40) + spatialise(clips[1], -20)
    inference = stream(np.transpose(clips[:2])[:LENGTH])
    assert inference.geometry.name == "split"
    stream(np.tile(binaural, (2, 1)), inference)
    assert (inference.geometry.name, inference.correction) == ("head", ChannelCorrection())


def test_inference_corrects_channels_of_given_geometry(render, spatialise):
    inference = GeometryInference([load_average_head()], FREQUENCIES)
    correction = stream(render(spatialise, [40, -20]) * [1, -0.5], inference).correction
    assert correction.inverted
    assert correction.imbalance_db == pytest.approx(6, abs=2)


def test_reset_restores_initial_state(render, spatialise):
    audio = render(spatialise, [40, -20]) * [0.5, 1]
    inference = stream(audio[:, :1] * [1, -0.3])
    inference.reset()
    assert (inference.geometry.name, inference.correction) == ("head", ChannelCorrection())
    assert stream(audio, inference).correction == stream(audio).correction


def test_scan_reports_fault_and_gain(clips):
    geometry, state = scan_input([np.outer(clips[0], [32_767, 0])], SAMPLE_RATE)
    assert (geometry.name, list(state.warnings)) == ("head", ["one-sided", "overload"])


@pytest.mark.parametrize("crosstalk_delay", [12, 40])
def test_scan_selects_split_when_one_talker_dominates(clips, crosstalk_delay):
    is_first = np.arange(len(clips[0])) < 7 * SAMPLE_RATE
    talkers = np.transpose([clips[0] * is_first, clips[1] * ~is_first])
    audio = talkers + 0.15 * np.roll(talkers, crosstalk_delay, axis=0)[:, ::-1]
    assert infer_by_scan(audio)[0] == "split"
