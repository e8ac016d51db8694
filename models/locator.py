"""Sound source localisation and tracking: from a binaural signal to the talkers' azimuths."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..assets import TALKER_DETECTOR
from ..dsp.arrays import Float32Array, zeros_float32
from ..dsp.channels import ChannelCorrection
from ..dsp.cochlea import Cochlea
from ..dsp.constants import ANALYSIS_SAMPLE_RATE, AZIMUTHS
from ..dsp.correlation import SLOW_ONSET, BinauralCues, CrossCorrelation
from ..dsp.cue_mapping import CueMapper
from ..dsp.geometry import Geometry
from ..dsp.inference import GeometryInference
from ..dsp.tracks import Detection, Track, Tracker
from ..dsp.votes import IPD_AND_ILD, IPD_ONLY, Voting
from .geometries import get_candidate_geometries, load_average_head
from .talker_detector import STEP_S, DetectorFeatures, TalkerDetector

STEP_LENGTH = round(STEP_S * ANALYSIS_SAMPLE_RATE)
VOTE_TIME_CONSTANT_S = 0.8
DENORMAL_FLOOR = np.float32(1e-9)  # added to the votes, so that their average stays normal


class Locator:
    """Runs the cochlea, cross-correlation, DOA voting, talker detector and tracker at 16 kHz.

    Args:
        geometry: The microphones' IPD and ILD table. By default it is inferred from the input.
        detector_path: The talker detector's ONNX file.
        correction: Of the channels' polarity and balance. By default it is inferred too.

    Attributes:
        geometry: The geometry in use.
        frequencies: Shape (channel_count,), the cochlea's centre frequencies in Hz.
        votes: Shape (channel_count, azimuth), the running mean of the onset-weighted votes. Each
            step replaces the array, so other threads may keep a reference.
        threshold: A new talker is listed only where `votes.sum(0)` exceeds this.
        speech_probabilities: Shape (azimuth,), the detector's output for the last step.
    """

    votes: Float32Array
    _pending: Float32Array  # the input that does not fill a step yet

    def __init__(
        self,
        geometry: Geometry | None = None,
        detector_path: Path = TALKER_DETECTOR,
        correction: ChannelCorrection | None = None,
    ) -> None:
        self._cochlea = Cochlea(ANALYSIS_SAMPLE_RATE)
        self.frequencies = self._cochlea.frequencies
        self._correlation = CrossCorrelation(ANALYSIS_SAMPLE_RATE, len(self.frequencies))
        self._detector = TalkerDetector(detector_path)
        candidates = [geometry] if geometry else get_candidate_geometries()
        self._inference = GeometryInference(candidates, self.frequencies, correction)
        self._tracker = Tracker(STEP_S)
        self.reset()

    @property
    def correction(self) -> ChannelCorrection:
        """What is applied to the input before it is localised."""
        return self._inference.correction

    @property
    def remembered(self) -> tuple[Track, ...]:
        """The talkers unlisted after a silence, who get their id back if they speak."""
        return self._snap_azimuths(self._tracker.remembered)

    @property
    def unconfirmed(self) -> tuple[Detection, ...]:
        """The last step's speech detections that belong to no listed talker."""
        return self._snap_azimuths(self._tracker.unconfirmed)

    def process(self, frame: Float32Array) -> tuple[Track, ...]:
        """Analyse the next block. The result is updated every `STEP_S`.

        Args:
            frame: Shape (frame_count, 2) at 16 kHz, finite, of any length.

        Returns:
            The listed talkers, in order of id.
        """
        samples = np.concatenate([self._pending, frame], dtype=np.float32)
        while len(samples) >= STEP_LENGTH:
            step, samples = self.correction.apply(samples[:STEP_LENGTH]), samples[STEP_LENGTH:]
            self._process_step(self._correlation.process_binaural(self._cochlea, step))
        self._pending = samples
        return self._snap_azimuths(self._tracker.tracks)

    def reset(self) -> None:
        """Return to the initial state: no talkers, and the first candidate geometry."""
        self._cochlea.reset()
        self._correlation.reset()
        self._inference.reset()
        self._tracker.reset()
        self.speech_probabilities = zeros_float32(len(AZIMUTHS))
        self._pending = zeros_float32(0, 2)
        self._apply_geometry()

    def _process_step(self, binaural_cues: BinauralCues) -> None:
        if self._inference.process(binaural_cues):
            self._tracker.move(self._inference.map_azimuth)
            self._apply_geometry()
        votes = self._voting.process(self._cue_mapper.process(binaural_cues))
        onsets = votes[SLOW_ONSET, IPD_ONLY] + votes[SLOW_ONSET, IPD_AND_ILD] + DENORMAL_FLOOR
        self.votes = self.votes + STEP_S / VOTE_TIME_CONSTANT_S * (onsets.T - self.votes)
        totals = self.votes.sum(axis=0)
        self.threshold = float(totals.sum()) / len(AZIMUTHS)
        present, self.speech_probabilities = self._detector.process(self._features.compute(votes))
        self._tracker.process(present, self.speech_probabilities, totals > self.threshold)

    def _snap_azimuths[Item: (Track, Detection)](self, items: tuple[Item, ...]) -> tuple[Item, ...]:
        if self.geometry.layout != "split":
            return items
        snap_azimuth = self.geometry.snap_azimuth
        return tuple(replace(item, azimuth=snap_azimuth(item.azimuth)) for item in items)

    def _apply_geometry(self) -> None:
        """Restart every stage that depends on the geometry."""
        self.geometry = self._inference.geometry
        self._cue_mapper = CueMapper(self.geometry, load_average_head(), self.frequencies)
        self._voting = Voting(self._cue_mapper.voting_geometry, self.frequencies)
        self._features = DetectorFeatures(self._cue_mapper.voting_geometry, len(self.frequencies))
        self._detector.reset()
        self.votes = zeros_float32(len(AZIMUTHS), len(self.frequencies)).T
        self.threshold = 0.0
