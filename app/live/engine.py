"""The real-time engine, which the window and `cocktail listen` drive."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from threading import RLock
from typing import Self

import numpy as np

from ...dsp.errors import InputError
from ...dsp.hearing_aid.fitting import Fitting
from ...dsp.latency_compensation import get_processing_rate
from ..hearing_aid import load_fitting
from ..listener import Listener
from ..processor import Processor
from ..scene import Scene
from ..voices import VoiceStore
from .devices import Device, list_devices
from .file_player import FilePlayer
from .listener_snapshot import ListenerSnapshot
from .osc import OscInterface
from .portaudio import rescan_devices
from .routing import resolve_route, update_settings
from .settings import SettingsStore
from .source import (
    CEILING_RANGE_DB,
    STREAM_DIRECTIONS,
    VOLUME_RANGE_DB,
    Setup,
    Source,
    StreamDirection,
)
from .source_file import open_source_file
from .status import Status, collect_problems
from .stream_session import StreamSession

DEFAULT_CEILING_DB = -1.0  # dBFS: headroom for inter-sample peaks
GAIN_CURVE_HZ = np.geomspace(125, 8000, 97)
UNCONFIRMED_MESSAGE = (
    "The output is muted, because this pair of devices is new and loudspeakers would howl. "
    "Put on headphones, then confirm the output or name it with --output."
)


class Engine:
    """Plays one source at a time through a `Listener`.

    `open`, `list_devices` and `set_audiogram` may block for seconds: call them from one thread at
    a time. The other methods are thread-safe. An invalid request raises InputError, and later
    errors appear in `status`.
    """

    def __init__(self, setup: Setup) -> None:
        """Nothing plays until `open`."""
        _validate_level("volume", setup.volume_db, VOLUME_RANGE_DB)
        _validate_level("ceiling", setup.ceiling_db or 0, CEILING_RANGE_DB)
        self._setup = setup
        self._fitting = _load_fitting(setup)
        self._processor = Processor(setup.processor) if setup.processor else None
        self._settings_store, self._voice_store = SettingsStore(), VoiceStore(setup.voices)
        self._session: StreamSession | None = None
        self._muted = self._closed = False
        self._session_lock = RLock()
        self._osc = OscInterface(setup.osc_send, setup.osc_listen, lambda: self.listener)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # State.

    @property
    def listener(self) -> Listener | None:
        """Each source has its own, which inherits the previous one's voices and settings."""
        return session.listener if (session := self._session) else None

    @property
    def scene(self) -> Scene | None:
        return session.scene if (session := self._session) else None

    @property
    def setup(self) -> Setup:
        """The configuration with every change since the start, and without the output files."""
        if listener := self.listener:
            return replace(self._setup, focus=listener.focus, bypass=listener.bypass)
        return self._setup

    @property
    def status(self) -> Status:
        session = self._session
        status = session.status if session else Status()
        is_unconfirmed = session and self._is_unconfirmed(session)
        urgent_problems = collect_problems(
            ("unconfirmed", UNCONFIRMED_MESSAGE if is_unconfirmed else None),
            ("processor", self._processor.error_message if self._processor else None),
        )
        damaged_voices = " ".join(
            f"The voice in {path} was skipped: {reason}"
            for path, reason in self._voice_store.damaged
        )
        minor_problems = collect_problems(
            ("fitting", " ".join(self._fitting.warnings) if self._fitting else None),
            ("osc", self._osc.error_message),
            ("settings", self._settings_store.error_message),
            ("voices", damaged_voices),
        )
        return replace(
            status,
            problems=urgent_problems + status.problems + minor_problems,
            volume_db=self._setup.volume_db,
            muted=self._muted,
            audiogram=self._setup.audiogram,
        )

    @property
    def gain_curve(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Frequencies in Hz, and the fitting's (ear, frequency) gains in dB for speech."""
        fitting = self._fitting
        return (GAIN_CURVE_HZ, fitting.gains_db(GAIN_CURVE_HZ)) if fitting else None

    def snapshot_listener(self) -> ListenerSnapshot:
        if (listener := self.listener) is None:
            raise InputError("No source is open.")
        return ListenerSnapshot.from_listener(listener, self.setup, self._fitting)

    # Sources.

    def validate_setup(self) -> None:
        """Raise what opening the first source would, without opening a device."""
        self._create_session(self._setup.source).close()

    def open(self, source: Source) -> None:
        """Replace the current source, ending its recordings and event log.

        If `source` cannot be opened, the current one continues.
        """
        previous, session = self._session, self._create_session(source)
        try:
            self._start_session(session)
        except InputError:
            if previous and not previous.failure:
                self._resume_session(previous)
            raise

    def list_devices(self, *, rescan: bool = False) -> list[Device]:
        """With `rescan`, find newly connected devices. That reopens the source."""
        if rescan:
            if self.status.recordings:
                raise InputError("Stop the recording first: a refresh would end it.")
            previous = self._session
            self._stop_session()
            try:
                rescan_devices()
            finally:
                if previous:
                    self._resume_session(previous)
        return list_devices()

    def close(self) -> None:
        """Stop permanently, and finish the output files. Returns even if the stream has died."""
        self._closed = True
        self._stop_session()
        self._osc.close()

    # The transport, which live input ignores.

    def play(self) -> None:
        if file_player := self._file_player:
            file_player.play()

    def pause(self) -> None:
        if file_player := self._file_player:
            file_player.pause()

    def seek(self, position_s: float) -> None:
        if file_player := self._file_player:
            file_player.seek(position_s)

    def set_loop(self, loop: bool) -> None:
        if file_player := self._file_player:
            file_player.set_loop(loop)
            self._setup = replace(self._setup, source=replace(self._setup.source, loop=loop))

    # Audio.

    def set_volume(self, volume_db: float) -> None:
        """Also resets the ducking that feedback has caused."""
        _validate_level("volume", volume_db, VOLUME_RANGE_DB)
        self._setup = replace(self._setup, volume_db=volume_db)
        self._apply_levels(self._session)
        if self._session and self._session.callback.feedback:
            self._session.callback.feedback.reset_ducking()

    def set_muted(self, muted: bool) -> None:
        self._muted = muted
        self._apply_levels(self._session)

    def confirm_output(self) -> None:
        """Unmute the current pair of devices, and store it as safe from feedback."""
        if session := self._session:
            self._save_settings(session, replace(session.source, confirmed=True))
            self._apply_levels(session)

    def set_audiogram(self, path: Path | None, listener_id: str | None = None) -> None:
        fitting = _load_fitting(replace(self._setup, audiogram=path, listener_id=listener_id))
        if listener := self.listener:
            listener.audio_chain.set_fitting(fitting)
        self._fitting = fitting
        self._setup = replace(self._setup, audiogram=path, listener_id=listener_id)
        self._apply_levels(self._session)

    def start_recording(self, path: Path, side: StreamDirection = "input") -> None:
        """Record the input or the output to a WAV file, which must not exist."""
        if not self._session or self._session.stopped:
            raise InputError("Nothing is playing, so there is nothing to record.")
        self._session.recorders[side].start(path)

    def stop_recording(self, side: StreamDirection = "input") -> None:
        if self._session:
            self._session.recorders[side].stop()

    @property
    def _file_player(self) -> FilePlayer | None:
        session = self._session
        return session.file_player if session and not session.stopped else None

    def _create_session(self, source: Source) -> StreamSession:
        source = replace(source, geometry=source.geometry or self._setup.geometry)
        with ExitStack() as on_failure:
            reader = None
            if source.file:
                reader = on_failure.enter_context(open_source_file(source))
            route = resolve_route(source, self._settings_store.settings)
            endpoint = route.input or route.output
            clock_source = endpoint.device if endpoint else reader
            assert clock_source is not None
            listener = self._create_listener(get_processing_rate(clock_source.sample_rate), source)
            session = StreamSession(listener, source, route, reader)
            on_failure.pop_all()
        return session

    def _create_listener(self, sample_rate: int, source: Source) -> Listener:
        setup, previous = self.setup, self.listener
        listener = Listener(
            sample_rate,
            previous.voices if previous else self._voice_store.load(),
            focus=setup.focus,
            geometry=source.geometry,
            extractor=setup.extractor,
            rear_microphones=source.rear_channels is not None,
            fitting=self._fitting,
            processor=self._processor,
        )
        listener.bypass = setup.bypass
        if previous:
            listener.image_of_input = previous.image_of_input
        else:
            listener.attend(setup.attend)
            for target in setup.mute:
                listener.set_gain(target, -np.inf)
        return listener

    def _start_session(self, session: StreamSession) -> None:
        with self._session_lock, ExitStack() as on_failure:
            on_failure.callback(session.close)
            if self._closed:
                return
            self._stop_session()
            setup = self._setup
            self._setup = replace(setup, record=None, record_output=None, events=None)
            session.open_devices()
            self._save_settings(session, session.source)
            self._apply_levels(session)
            for side, path in zip(
                STREAM_DIRECTIONS, (setup.record, setup.record_output), strict=True
            ):
                if path:
                    session.recorders[side].start(path)
            session.start(self._osc.send_scene, setup.events)
            on_failure.pop_all()
            self._session, self._setup = session, replace(self._setup, source=session.source)

    def _resume_session(self, previous: StreamSession) -> None:
        """Reopen a stopped source with the same devices, position, targets and gains."""
        try:
            session = self._create_session(previous.resolved_source)
            session.source = self._setup.source  # so that no default device is stored as a choice
            self.snapshot_listener().apply_selection(session.listener)
            if session.file_player and previous.file_player:
                session.file_player.restore_transport(previous.file_player.transport)
            self._start_session(session)
        except InputError as error:
            previous.failure = str(error)

    def _stop_session(self) -> None:
        with self._session_lock:
            if self._session:
                self._session.close()

    def _save_settings(self, session: StreamSession, source: Source) -> None:
        store = self._settings_store
        store.save(update_settings(store.settings, source, session.route))

    def _is_unconfirmed(self, session: StreamSession) -> bool:
        labels = session.route.device_labels
        return labels is not None and labels not in self._settings_store.settings.confirmed

    def _apply_levels(self, session: StreamSession | None) -> None:
        if not session or session.stopped:
            return
        setup, chain = self._setup, session.listener.audio_chain
        chain.set_ceiling(DEFAULT_CEILING_DB if setup.ceiling_db is None else setup.ceiling_db)
        is_muted = self._muted or self._is_unconfirmed(session)
        chain.set_volume(-np.inf if is_muted else setup.volume_db)


def _load_fitting(setup: Setup) -> Fitting | None:
    return load_fitting(
        setup.audiogram,
        setup.compression,
        setup.calibration_db,
        setup.ceiling_db,
        setup.listener_id,
    )


def _validate_level(name: str, level_db: float, range_db: tuple[int, int]) -> None:
    if not range_db[0] <= level_db <= range_db[1]:
        raise InputError(f"{name} must be from {range_db[0]} to {range_db[1]} dB, got {level_db:g}")
