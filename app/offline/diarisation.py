"""Who spoke when in a recording: one pass locates speech, and a second identifies the voices."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral

import numpy as np

from ...dsp.arrays import Float32Array
from ...dsp.channels import ChannelCorrection
from ...dsp.errors import InputError
from ...dsp.framing import resample_to_frames
from ...dsp.tracks import Detection, find_detections
from ...models.diarisation.clustering import Cluster, cluster_utterances
from ...models.diarisation.naming import identify_clusters
from ...models.diarisation.timeline import compute_paths, find_segments
from ...models.diarisation.tracklets import link_detections
from ...models.diarisation.utterances import Utterance, measure_tracklets
from ...models.locator import STEP_LENGTH, Locator
from ...models.talker_detector import STEP_S
from ..voices.enrolment import Voice
from .segments import Diarisation, Segment, Speaker
from .source import ProgressCallback, Recording, ignore_progress


def diarise_recording(
    recording: Recording,
    voices: Iterable[Voice] = (),
    speaker_count: int | None = None,
    on_progress: ProgressCallback = ignore_progress,
) -> Diarisation:
    """Find the speakers of a recording and their segments of speech.

    Args:
        recording: From `open_recording`.
        voices: Enrolled voices, which give their names to the speakers that they match.
        speaker_count: The number of speakers, if known. Fewer are returned, with a warning, if
            there is not enough speech for so many.
        on_progress: Called after each block of each pass.
    """
    if speaker_count is not None and not (
        isinstance(speaker_count, Integral) and speaker_count > 0
    ):
        raise InputError(f"the speaker count must be a positive integer, got {speaker_count!r}")
    clusters = cluster_utterances(_find_utterances(recording, on_progress), speaker_count)
    enrolled_names = identify_clusters(clusters, {voice.name: voice.print for voice in voices})
    speakers, segments = [], []
    for name, cluster in zip(_fill_names(enrolled_names), clusters, strict=True):
        own_segments = list(_make_segments(name, cluster, recording.duration_s))
        speech_s = sum(segment.end_s - segment.start_s for segment in own_segments)
        azimuth = np.median(np.concatenate([one.azimuths for one in cluster.tracklets]))
        speakers.append(Speaker(name, float(azimuth), speech_s))
        segments += own_segments
    step_count = int(recording.duration_s / STEP_S) + 2  # the resampler may round up
    return Diarisation(
        recording.title,
        recording.duration_s,
        tuple(speakers),
        tuple(sorted(segments, key=lambda segment: segment.start_s)),
        compute_paths([cluster.tracklets for cluster in clusters], step_count),
        tuple(_check_speaker_count(recording, len(speakers), speaker_count)),
    )


def _find_utterances(recording: Recording, on_progress: ProgressCallback) -> list[Utterance]:
    if recording.channel_state.fault:
        return []

    def read_steps(stage: str) -> Iterator[Float32Array]:
        blocks = recording.read_corrected_blocks(stage, on_progress)
        return resample_to_frames(blocks, recording.sample_rate, 2, STEP_LENGTH)

    geometry = recording.geometry
    locator = Locator(geometry, correction=ChannelCorrection())

    def detect(step: Float32Array) -> list[Detection]:
        locator.process(step)
        detections = find_detections(locator.speech_probabilities)
        return [copy.replace(one, azimuth=geometry.snap_azimuth(one.azimuth)) for one in detections]

    tracklets = link_detections(map(detect, read_steps("Locating speech")))
    return list(measure_tracklets(tracklets, read_steps("Comparing voices"), geometry))


def _fill_names(enrolled_names: Sequence[str | None]) -> Iterator[str]:
    for number, name in enumerate(enrolled_names, 1):
        generic_name = f"talker-{number}"
        while generic_name in enrolled_names:
            generic_name += "b"
        yield name or generic_name


def _make_segments(name: str, cluster: Cluster, duration_s: float) -> Iterator[Segment]:
    for start, stop, azimuth in find_segments(cluster.tracklets):
        yield Segment(
            name, round(start * STEP_S, 3), min(round(stop * STEP_S, 3), duration_s), azimuth
        )


def _check_speaker_count(recording: Recording, found: int, requested: int | None) -> Iterator[str]:
    if recording.channel_state.fault:
        yield "Stems and labels need two different, working channels, so there are no speakers."
    elif not found:
        yield "No speech was found, so there are no speakers."
    elif requested and found < requested:
        yield f"{requested} speakers were requested, but there is enough speech for only {found}."
