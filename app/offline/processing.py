"""What `cocktail process` does with one recording: every requested output, or none of them."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from ...dsp.errors import InputError
from ...dsp.formats.atomic_write import atomic_write, create_output_directory
from ...dsp.formats.audio_reader import open_audio
from ...dsp.formats.audio_writer import AudioWriter, write_audio
from ..events import EventLog, EventPlayer
from ..gui import create_summary_plot
from ..hearing_aid import load_fitting
from ..processor import Processor
from ..voices import Voice, VoiceStore
from .interrupts import call_interruptibly
from .labels import write_labels
from .processing_plan import OutputPaths, ProcessSettings
from .recording import SceneObserver, create_listener, process_recording
from .report import AttentionSummary, Report
from .segments import Diarisation
from .source import ProgressCallback, Recording, ignore_progress, open_recording

type Warn = Callable[[str], None]


def process_file(
    source: Path,
    outputs: OutputPaths,
    settings: ProcessSettings,
    warn: Warn,
    on_progress: ProgressCallback = ignore_progress,
) -> Report:
    """Write `outputs`. They are opened first, and replace existing files only at the end."""
    with ExitStack() as stack:
        writer, temporary = _open_outputs(source, outputs, stack)
        voices = _load_voices(settings.voices, warn)
        recording = open_recording(
            source,
            channels=settings.channels,
            rear_channels=settings.rear_channels,
            swap_ears=settings.swap_ears,
            geometry=settings.geometry,
            on_progress=on_progress,
        )
        for message in recording.warnings:
            warn(message)
        diarisation, attention, stems = None, None, {}
        if outputs.stems or outputs.labels or outputs.plot:
            diarisation = _diarise(recording, voices, settings.speaker_count, warn, on_progress)
            for path in temporary.labels:
                write_labels(diarisation, path)
        if outputs.audio or outputs.plot or outputs.events:
            plot = create_summary_plot(recording.title, diarisation) if outputs.plot else None
            observers = [plot.add] if plot else []
            attention = _run_listener(
                recording, settings, voices, writer, temporary.events, observers, warn, on_progress
            )
            if plot and temporary.plot:
                plot.save(temporary.plot)
        if outputs.stems and diarisation:
            protected = [*settings.input_files, *outputs.files]
            stems = _write_stems(
                recording, diarisation, outputs.stems, protected, warn, on_progress
            )
    speakers = diarisation.speakers if diarisation else None
    return Report(recording.duration_s, recording.geometry.name, attention, speakers, stems)


def process_to_row(
    source: Path, outputs: OutputPaths, settings: ProcessSettings, warn: Warn
) -> dict[str, object]:
    """`process_file` as a batch task, whose result is a row of the CSV file."""
    return process_file(source, outputs, settings, warn).make_row()


def _open_outputs(
    source: Path, outputs: OutputPaths, stack: ExitStack
) -> tuple[AudioWriter | None, OutputPaths]:
    """Return the audio writer, and the temporary files that stand for the other outputs."""

    def reserve(path: Path) -> Path:
        return stack.enter_context(atomic_write(path))

    with open_audio(source) as reader:
        sample_rate = reader.sample_rate
    if outputs.stems:
        stack.enter_context(create_output_directory(outputs.stems))
    writer = None
    if outputs.audio:
        writer = stack.enter_context(write_audio(outputs.audio, sample_rate, 2))
    return writer, OutputPaths(
        labels=tuple(map(reserve, outputs.labels)),
        plot=outputs.plot and reserve(outputs.plot),
        events=outputs.events and reserve(outputs.events),
    )


def _load_voices(directory: Path | None, warn: Warn) -> Sequence[Voice]:
    store = VoiceStore(directory)
    voices = store.load()
    for path, reason in store.damaged:
        warn(f"the voice in {path} is skipped: {reason}")
    return voices


def _diarise(
    recording: Recording,
    voices: Sequence[Voice],
    speaker_count: int | None,
    warn: Warn,
    on_progress: ProgressCallback,
) -> Diarisation:
    from .diarisation import diarise_recording  # which a run of the listener alone need not load

    diarisation = diarise_recording(recording, voices, speaker_count, on_progress)
    for message in diarisation.warnings:
        warn(message)
    return diarisation


def _run_listener(
    recording: Recording,
    settings: ProcessSettings,
    voices: Sequence[Voice],
    writer: AudioWriter | None,
    events_path: Path | None,
    observers: Sequence[SceneObserver],
    warn: Warn,
    on_progress: ProgressCallback,
) -> AttentionSummary:
    event_player = EventPlayer(settings.steer) if settings.steer else None
    processor = call_interruptibly(Processor, settings.processor) if settings.processor else None
    fitting = load_fitting(
        settings.audiogram,
        settings.compression,
        settings.calibration_db,
        listener_id=settings.listener_id,
    )
    for part in event_player, fitting:
        for message in part.warnings if part else ():
            warn(message)
    listener = create_listener(
        recording,
        settings.attend,
        settings.mute,
        voices=voices,
        focus=settings.focus,
        extractor=settings.extractor,
        fitting=fitting,
        processor=processor,
    )
    listener.bypass = settings.bypass
    summary = AttentionSummary()
    with ExitStack() as stack:
        observers = [*observers, summary.add]
        if events_path:
            log = stack.enter_context(EventLog(events_path))
            observers.append(lambda scene: log.write(scene, listener))
        for block in process_recording(recording, listener, observers, event_player, on_progress):
            if writer:
                writer.write(block)
    if processor and processor.error_message:
        raise InputError(processor.error_message)
    for target in (*listener.targets, *listener.gains):
        if isinstance(target, str) and target not in summary.recognised_names:
            warn(f"{target} was never recognised, so that name had no effect")
    return summary


def _write_stems(
    recording: Recording,
    diarisation: Diarisation,
    directory: Path,
    protected: Sequence[Path],
    warn: Warn,
    on_progress: ProgressCallback,
) -> dict[str, Path]:
    """Also warn of the stems that an earlier run left, since they spoil the sum."""
    from .stems import RESIDUAL_NAME, write_stems

    residual_path = directory / f"{RESIDUAL_NAME}.wav"
    earlier = set(directory.glob("[!.]*.wav" if residual_path.exists() else "talker-*.wav"))
    stems = write_stems(recording, diarisation, directory, protected, on_progress)
    for path in sorted(earlier - {*stems.values(), residual_path, recording.path, *protected}):
        warn(f"{path} is not from this run")
    return stems
