"""Runs the listener over a whole recording, faster than real time."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple
from warnings import warn

import numpy as np

from ...dsp.arrays import Float32Array, zeros_float32
from ...dsp.errors import InputError
from ...dsp.formats.atomic_write import check_outputs
from ...dsp.formats.audio_writer import write_audio
from ...dsp.geometry import Geometry
from ...dsp.latency_compensation import LatencyCompensator, get_processing_rate
from ..gui import create_summary_plot
from ..listener import Listener
from ..scene import AttentionTarget, Scene, Talker
from .interrupts import call_interruptibly
from .source import AudioSource, ProgressCallback, Recording, ignore_progress, open_recording

if TYPE_CHECKING:
    from ..events import EventPlayer
    from ..gui.summary_plot import SummaryPlot

type Targets = AttentionTarget | Iterable[AttentionTarget] | None
type SceneObserver = Callable[[Scene], None]


def create_listener(
    recording: Recording, attend: Targets = None, mute: Targets = None, **settings: Any
) -> Listener:
    """Build a `Listener` for the recording's rate, geometry and channels, with `settings`."""
    listener = call_interruptibly(
        Listener,
        get_processing_rate(recording.sample_rate),
        geometry=recording.geometry,
        channel_state=recording.channel_state,
        rear_microphones=recording.channel_count > 2,
        **settings,
    )
    listener.attend(attend)
    if mute is not None:
        for target in mute if isinstance(mute, Iterable) and not isinstance(mute, str) else [mute]:
            listener.set_gain(target, -math.inf)
    return listener


def process_recording(
    recording: Recording,
    listener: Listener,
    observers: Sequence[SceneObserver] = (),
    event_player: EventPlayer | None = None,
    on_progress: ProgressCallback = ignore_progress,
) -> Iterator[Float32Array]:
    """Yield the output of a new `listener`, with the recording's rate, length and timing.

    Each observer is called with every scene. `event_player` replaces the listener's attention.
    """

    def process_block(block: Float32Array) -> Float32Array:
        output, start = zeros_float32(len(block), 2), 0
        while start < len(block):
            stop = start + listener.frames_until_next_scene
            chunk = block[start:stop]
            output[start:stop] = (
                event_player.process(listener, chunk) if event_player else listener.process(chunk)
            )
            if stop <= len(block):
                for observe in observers:
                    observe(listener.scene)
            start = stop
        return output

    compensator = LatencyCompensator(
        process_block, listener.delay, recording.sample_rate, recording.channel_count
    )
    for block in recording.read_blocks("Listening", on_progress):
        yield call_interruptibly(compensator.process, block)
    yield call_interruptibly(compensator.finish)


def write_output(
    recording: Recording,
    listener: Listener,
    path: Path,
    on_progress: ProgressCallback = ignore_progress,
) -> None:
    """Write the output of `process_recording`, in the format of the path's extension."""
    check_outputs([path], [recording.path])
    with write_audio(path, recording.sample_rate, 2) as writer:
        for block in process_recording(recording, listener, on_progress=on_progress):
            writer.write(block)


class TalkerFrame(NamedTuple):
    time: float  # seconds
    talkers: tuple[Talker, ...]


@dataclass(frozen=True)
class Hearing:
    """The result of `hear`. A notebook displays it as its plot."""

    sound: Float32Array  # the output, (frame_count, 2), aligned with the input
    rate: int
    moments: list[TalkerFrame]  # one every 32 ms
    _summary_plot: SummaryPlot | None

    def save_plot(self, path: str | PathLike[str]) -> None:
        """Write the talkers over time, the votes and the auditory image as a PNG."""
        if self._summary_plot is None:
            raise InputError("There is no plot to save: call `hear` with plot=True.")
        self._summary_plot.save(Path(path))

    def __repr__(self) -> str:
        talker_ids = {talker.id for frame in self.moments for talker in frame.talkers}
        return f"<Hearing: {len(self.sound) / self.rate:.1f} s, talkers: {len(talker_ids)}>"

    def _repr_png_(self) -> bytes | None:
        if self._summary_plot is None:
            return None
        with TemporaryDirectory() as directory:
            self.save_plot(path := Path(directory, "plot.png"))
            return path.read_bytes()


def hear(
    recording: AudioSource,
    rate: int | None = None,
    *,
    attend: Targets = None,
    mute: Targets = None,
    channels: Sequence[int] | None = None,
    rear_channels: Sequence[int] | None = None,
    geometry: Geometry | str | PathLike[str] | None = None,
    plot: bool = True,
    **settings: Any,
) -> Hearing:
    """Run the listener over a file or an array. Faults of the input are issued as warnings.

    Args:
        recording: A path, or floats of shape (frame_count, channel_count) with full scale at 1.
        rate: The sample rate of an array, in Hz.
        attend: An enrolled name or an azimuth in degrees, or several. None is automatic.
        mute: Likewise, whom to remove.
        channels: The indices of the left and the right ear.
        rear_channels: The indices of the left and the right rear microphone.
        geometry: As for `Listener`. By default it is inferred from the whole recording.
        plot: Whether to prepare the plot, which needs Qt but no display.
        settings: Other keywords of `Listener`.
    """
    source = open_recording(
        recording, rate, channels=channels, rear_channels=rear_channels, geometry=geometry
    )
    for message in source.warnings:
        warn(message, stacklevel=2)
    listener = create_listener(source, attend, mute, **settings)
    summary_plot, frames = create_summary_plot(source.title) if plot else None, []
    observers = [lambda scene: frames.append(TalkerFrame(scene.time, scene.talkers))]
    observers += [summary_plot.add] if summary_plot else []
    output = np.concatenate(list(process_recording(source, listener, observers)))
    return Hearing(output, source.sample_rate, frames, summary_plot)
