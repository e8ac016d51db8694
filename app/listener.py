"""The whole listener: connects the audio chain, the scene analysis and attention."""

import threading
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from ..assets import DEFAULT_EXTRACTOR
from ..dsp.alarm import AlarmDetector
from ..dsp.arrays import Float32Array
from ..dsp.audio_chain import AudioChain
from ..dsp.channel_check import ChannelCheck
from ..dsp.channels import ChannelState
from ..dsp.constants import AZIMUTHS, FRAME_S, MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from ..dsp.errors import InputError
from ..dsp.extraction.control import BYPASS, FOCUS, MAX_STRENGTH, SteeringWriter
from ..dsp.extraction.extractor import get_attenuation_db
from ..dsp.extraction.steering import PASS_THROUGH, Steering
from ..dsp.geometry import Geometry
from ..dsp.hearing_aid.fitting import Fitting
from ..dsp.realtime.frame_reader import FrameReader
from ..dsp.realtime.plugin import PluginFactory
from ..dsp.realtime.talker_table import publish_talkers
from ..models.analysis import Analysis, Observation
from ..models.extractors import create_output_extractor
from ..models.geometries import load_geometry
from .attention import Attention, Sources, TalkerStatus
from .scene import AttentionTarget, Scene, Talker
from .selection import Selection
from .voices.enrolment import Voice

MAX_BACKLOG_FRAMES = 16  # half a second: analysis that falls further behind skips ahead
ALARM_STRENGTH = 0.1  # at most 1 dB of attenuation; above zero, so the networks stay settled
NO_EXTRACTION = Selection(steering=PASS_THROUGH)  # faulty channels give no direction to steer by


class Listener:
    """Finds the talkers in binaural audio, and passes the attended ones.

    `process` runs the audio chain and the analysis in turn. The live engine instead runs
    `audio_chain` in the audio callback, and `analyse_pending_frames` on the analysis thread. Any
    thread may read `scene`, select targets and gains, and set the properties.

    Args:
        rate: The sample rate in hertz, from 16,000 to 96,000.
        voices: Enrolled voices, highest priority first.
        focus: The extraction strength, from 0, which leaves the input unchanged, to 1.
        geometry: "head", "panned", "split", "spaced", "spaced:METRES", a SOFA file's path or a
            `Geometry`. By default it is inferred from the input.
        extractor: The size of the extraction model, a key of `assets.OUTPUT_EXTRACTORS`.
        fitting: A hearing-aid fitting, applied after extraction.
        processor: The user's own stage, applied before the fitting.
        rear_microphones: The input has four channels: front left, front right, rear left and
            rear right.
        channel_state: The result of checking a whole recording. By default the channels are
            checked as they stream.
    """

    def __init__(
        self,
        rate: int,
        voices: Iterable[Voice] = (),
        *,
        focus: float = 1.0,
        geometry: Geometry | str | PathLike[str] | None = None,
        extractor: str = DEFAULT_EXTRACTOR,
        fitting: Fitting | None = None,
        processor: PluginFactory | None = None,
        rear_microphones: bool = False,
        channel_state: ChannelState | None = None,
    ) -> None:
        if not MIN_SAMPLE_RATE <= rate <= MAX_SAMPLE_RATE or rate % 1:
            raise InputError(
                f"rate must be an integer from {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE} Hz, "
                f"got {rate}. Resample the audio first."
            )
        if not isinstance(geometry, Geometry | None):
            geometry = load_geometry(geometry)
        self.rate = rate = int(rate)
        self._extractor = create_output_extractor(rate, extractor)
        self.audio_chain = AudioChain(rate, self._extractor, fitting, processor, rear_microphones)
        self.image_of_input = False  # whether the auditory image shows the input, not the output
        self.skipped_frames = 0  # analysis frames that were dropped to recover from a backlog
        self._steering_writer = SteeringWriter(self._extractor.control)
        self._frame_reader = FrameReader(self.audio_chain.ring, rate)
        self._frame_index = 0  # of the next frame to analyse
        self._analysis = Analysis(geometry, {}, channel_state.correction if channel_state else None)
        self._channel_check = ChannelCheck(self.audio_chain.channel_mixers, channel_state)
        self._attention, self._alarm_detector = Attention(), AlarmDetector()
        self._talkers: list[Observation] = []
        self._selection = self._applied_selection = Selection()
        self._selection_lock = threading.Lock()  # among writers; the analysis never takes it
        self.voices, self.focus = voices, focus
        self._update_steering()

    @property
    def delay(self) -> int:
        """The latency, in frames."""
        return self._extractor.delay

    @property
    def scene(self) -> Scene:
        """The latest snapshot, which further input does not change."""
        return self._scene

    @property
    def frames_until_next_scene(self) -> int:
        """Frames of input that will complete the next scene."""
        write_position = int(self.audio_chain.ring.write_position[0])
        return self._frame_reader.end(self._frame_index) - write_position

    @property
    def geometry(self) -> Geometry:
        """The one given, or the one inferred so far."""
        return self._analysis.locator.geometry

    @property
    def channel_state(self) -> ChannelState:
        """Faults of the input channels, and the correction that is applied to them."""
        return self._channel_check.state

    @property
    def voices(self) -> tuple[Voice, ...]:
        """In priority order, highest first."""
        return self._voices

    @voices.setter
    def voices(self, voices: Iterable[Voice]) -> None:
        voices = tuple(voices)
        embeddings = {voice.name: voice.print for voice in voices}
        if len(embeddings) < len(voices):
            raise InputError("Two of the voices have the same name.")
        self._analysis.recogniser.set_voices(embeddings, [v.name for v in voices if v.wearer])
        self._voices = voices

    @property
    def focus(self) -> float:
        """The extraction strength, from 0 to 1."""
        return float(self._extractor.control.settings[FOCUS])

    @focus.setter
    def focus(self, focus: float) -> None:
        if not 0 <= focus <= 1:
            raise InputError(f"focus must be from 0 to 1, got {focus}.")
        self._extractor.control.settings[FOCUS] = focus

    @property
    def bypass(self) -> bool:
        """Whether to output the input instead, at the output's latency and loudness."""
        return bool(self._extractor.control.settings[BYPASS])

    @bypass.setter
    def bypass(self, bypass: bool) -> None:
        self._extractor.control.settings[BYPASS] = bool(bypass)

    @property
    def targets(self) -> tuple[AttentionTarget, ...]:
        """As given to `attend`. Empty under automatic attention."""
        return self._selection.targets

    @property
    def gains(self) -> dict[AttentionTarget, float]:
        """The non-zero gains given to `set_gain`, in dB, oldest first."""
        return {target: gain_db for target, gain_db in self._selection.gains if gain_db}

    def attend(self, target: AttentionTarget | Iterable[AttentionTarget] | None) -> None:
        """Select an enrolled name, a talker or an azimuth, or up to six. None is automatic."""
        with self._selection_lock:
            self._selection = self._selection.with_targets(target, self._get_names())

    def set_gain(self, target: AttentionTarget, gain_db: float) -> None:
        """Set one target's gain, from -inf, which mutes it, to +12 dB."""
        with self._selection_lock:
            self._selection = self._selection.with_gain(target, gain_db, self._get_names())

    def clear_gains(self) -> None:
        with self._selection_lock:
            self._selection = replace(self._selection, gains=())

    def override_steering(self, steering: Steering) -> None:
        """Replace the targets and gains with a recorded `scene.steering`, until `attend`."""
        with self._selection_lock:
            self._selection = Selection(steering=steering)

    def speech_of(self, talker: Talker) -> Float32Array:
        """A talker's recent speech, extracted: mono at 16 kHz, ready for `enroll`."""
        return self._analysis.recogniser.get_speech(talker.id)

    def process(self, block: ArrayLike) -> Float32Array:
        """Process (frame_count, channel_count) floats, full scale 1, into (frame_count, 2)."""
        samples = validate_stereo_block(block, self.audio_chain.channel_count)
        output = np.empty((len(samples), 2), np.float32)
        self._apply_pending_selection()
        start = 0
        while start < len(output):
            # Stopping at each frame's end makes the result independent of the block size.
            stop = start + self.frames_until_next_scene
            self.audio_chain.process(samples[start:stop], output[start:stop])
            if stop <= len(output):
                self.analyse_pending_frames()
            start = stop
        return output

    def analyse_pending_frames(self) -> None:
        """Analyse every complete frame that the audio chain has processed, and steer by it."""
        self._apply_pending_selection()
        while (backlog := self._frame_reader.available() - self._frame_index) > 0:
            if backlog > MAX_BACKLOG_FRAMES:
                self._frame_index += backlog - 1
                self.skipped_frames += backlog - 1
            is_decision_due = self._analyse_frame(*self._frame_reader.read(self._frame_index))
            self._frame_index += 1
            if is_decision_due or self._selection is not self._applied_selection:
                self._update_steering()
            else:
                self._publish_scene()

    def _get_names(self) -> list[str]:
        return [voice.name for voice in self._voices]

    def _analyse_frame(self, binaural: Float32Array, extracted: Float32Array) -> bool:
        """Returns whether attention must decide again."""
        analysis, locator = self._analysis, self._analysis.locator
        imaged = (
            locator.correction.apply(binaural).mean(axis=1) if self.image_of_input else extracted
        )
        self._talkers = analysis.process(binaural, imaged)
        self._channel_check.process(binaural, locator.geometry, locator.correction)
        self._alarm_detector.process(binaural)
        is_alarm = self._alarm_detector.is_active
        self._extractor.control.settings[MAX_STRENGTH] = ALARM_STRENGTH if is_alarm else 1
        sources = Sources(
            self._talkers, analysis.remembered, analysis.unconfirmed, analysis.has_noise_source
        )
        return self._attention.update(binaural, sources, self._voices, self._selection)

    def _apply_pending_selection(self) -> None:
        if self._selection is not self._applied_selection:
            self._update_steering()

    def _update_steering(self) -> None:
        self._applied_selection = self._selection
        selection = NO_EXTRACTION if self.channel_state.fault else self._applied_selection
        self._decision = self._attention.decide(selection)
        self._steering_writer.set_steering(self._decision.steering, self.geometry)
        self._publish_scene()
        publish_talkers(self.audio_chain.talker_table, self._scene.talkers)

    def _publish_scene(self) -> None:
        locator, imager, decision = self._analysis.locator, self._analysis.imager, self._decision
        self._scene = Scene(
            time=self._frame_index * FRAME_S,
            talkers=tuple(_create_talker(t, decision.statuses[t.id]) for t in self._talkers),
            direction=decision.direction,
            reason=decision.reason,
            geometry=locator.geometry.name,
            votes=locator.votes,
            vote_threshold=locator.threshold,
            image=imager.image,
            azimuths=AZIMUTHS,
            frequencies=locator.frequencies,
            intervals=imager.intervals,
            steering=decision.steering,
            attenuation_db=get_attenuation_db(self._extractor),
            alarm=self._alarm_detector.is_active,
        )


def _create_talker(talker: Observation, status: TalkerStatus) -> Talker:
    id, azimuth, activity, name = talker.id, talker.azimuth, talker.activity, talker.name
    attended, role, gain_db = status
    return Talker(id, azimuth, activity, attended, name, talker.f0, talker.formants, role, gain_db)


def validate_stereo_block(block: ArrayLike, channel_count: int = 2) -> Float32Array:
    """Return `block` as writable, C-contiguous float32, so that one compiled kernel serves."""
    samples = np.asarray(block)
    if samples.ndim != 2 or samples.shape[1] != channel_count:
        raise InputError(
            f"block must hold two ears, shaped (frames, {channel_count}), got {samples.shape}."
        )
    if samples.dtype.kind != "f":
        raise InputError(f"Samples must be floats with full scale at 1, got {samples.dtype}.")
    if samples.dtype == np.float32 and samples.flags.carray:
        return samples
    with np.errstate(over="ignore"):  # the audio chain replaces infinities with silence
        return np.array(samples, np.float32, order="C")
