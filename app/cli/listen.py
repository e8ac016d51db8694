"""`cocktail listen`, and `cocktail` by itself."""

import time
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

from ...assets import DEFAULT_EXTRACTOR, DEMO
from ...dsp.errors import InputError
from ..live.source import Address, Setup, Source
from . import options
from .messages import warn

if TYPE_CHECKING:
    from ..live.engine import Engine
    from ..live.status import Status

LOOPBACK = "127.0.0.1"
POLL_PERIOD_S = 0.05


def _create_option(name: str, metavar: str | None, text: str, panel: str) -> object:
    return Option(name, metavar=metavar, help=text, rich_help_panel=panel)


def listen(
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="A recording to replay in real time.")
    ] = None,
    attend: options.Attend = None,
    mute: options.Mute = None,
    focus: options.Focus = 1.0,
    bypass: options.Bypass = False,
    extractor: options.Extractor = DEFAULT_EXTRACTOR,
    geometry: options.Geometry = None,
    channels: options.Channels = None,
    rear_channels: options.RearChannels = None,
    swap_ears: options.SwapEars = None,
    voices: options.Voices = None,
    loop: Annotated[bool, Option("--loop", help="Repeat FILE.")] = False,
    headless: Annotated[bool, Option("--headless", help="Open no window.")] = False,
    seconds: Annotated[
        float | None, Option(metavar="N", help="With --headless, stop after N seconds.")
    ] = None,
    record: Annotated[
        Path | None, Option(metavar="FILE.wav", help="Record the input to a new file.")
    ] = None,
    record_output: Annotated[
        Path | None, Option(metavar="FILE.wav", help="Record the output to a new file.")
    ] = None,
    events: options.Events = None,
    input_name: Annotated[
        str | None, _create_option("--input", "NAME", "The microphones. Remembered.", "Devices")
    ] = None,
    output_name: Annotated[
        str | None, _create_option("--output", "NAME", "The headphones. Remembered.", "Devices")
    ] = None,
    output_channels: Annotated[
        str | None, _create_option("--output-channels", "LEFT,RIGHT", "Counted from 1.", "Devices")
    ] = None,
    volume: Annotated[float, _create_option("--volume", "DB", "From -60 to 20.", "Devices")] = 0.0,
    ceiling: Annotated[
        float | None, _create_option("--ceiling", "DB", "Peak limit in dBFS.", "Devices")
    ] = None,
    audiogram: options.Audiogram = None,
    listener_id: options.ListenerId = None,
    compression: options.Compression = True,
    calibration: options.Calibration = None,
    processor: options.Processor = None,
    osc_send: Annotated[
        str | None, _create_option("--osc-send", "[HOST:]PORT", "Send each scene.", "OSC")
    ] = None,
    osc_listen: Annotated[
        str | None, _create_option("--osc-listen", "[HOST:]PORT", "Receive commands.", "OSC")
    ] = None,
) -> None:
    """Listen to the microphones, or to a file in real time."""
    if file and input_name:
        raise InputError("Give a file or --input, not both.")
    if listener_id and not audiogram:
        raise InputError("--listener goes with --audiogram.")
    if seconds is not None and not (headless and seconds > 0):
        raise InputError("--seconds takes a number above 0, and goes with --headless.")
    source = Source(
        file=file,
        input=input_name,
        output=output_name,
        channels=options.parse_channels(channels),
        output_channels=options.parse_channels(output_channels),
        rear_channels=options.parse_channels(rear_channels),
        swap_ears=swap_ears,
        geometry=geometry,
        loop=loop,
        confirmed=bool(output_name),
    )
    setup = Setup(
        source=source,
        attend=options.parse_targets(attend) or None,
        mute=tuple(options.parse_targets(mute)),
        focus=focus,
        bypass=bypass,
        extractor=extractor,
        voices=voices,
        audiogram=audiogram,
        listener_id=listener_id,
        compression=compression,
        calibration_db=calibration,
        processor=processor,
        volume_db=volume,
        ceiling_db=ceiling,
        record=record,
        record_output=record_output,
        events=events,
        osc_send=_parse_address(osc_send),
        osc_listen=_parse_address(osc_listen),
    )
    _validate_files_and_devices(setup)
    if headless:
        _run_headless(setup, seconds)
    else:
        _run_window(setup)


def demo() -> None:
    _run_window(Setup(Source(DEMO, loop=True)))


def _parse_address(text: str | None) -> Address | None:
    if text is None:
        return None
    host, _, port = text.rpartition(":")
    if not (port.isdecimal() and 0 < int(port) < 1 << 16):
        raise InputError(f"An OSC address is PORT or HOST:PORT, such as 9000; not {text!r}.")
    return host or LOOPBACK, int(port)


def _validate_files_and_devices(setup: Setup) -> None:
    """Reject common errors before numba is imported."""
    from ...dsp.formats.atomic_write import check_outputs
    from ...dsp.formats.wav_recorder import check_recording
    from ..live.routing import resolve_route
    from ..live.settings import SettingsStore
    from ..live.source_file import open_source_file

    source = setup.source
    sofa_path = Path(source.geometry) if source.geometry else None
    recordings = [path for path in (setup.record, setup.record_output) if path]
    check_outputs(
        [*recordings, setup.events], [source.file, setup.audiogram, setup.processor, sofa_path]
    )
    for path in recordings:
        check_recording(path)
    if setup.events:
        from ..events import validate_event_log_path

        validate_event_log_path(setup.events)
    if source.file:
        open_source_file(source).close()
    resolve_route(source, SettingsStore().settings)


def _run_window(setup: Setup) -> None:
    from ..gui import show_window

    has_options = setup != Setup(setup.source) or setup.source.geometry
    if has_options:  # an invalid one is reported in the terminal, with an exit status
        with _show_spinner():
            from ..live.engine import Engine

            with Engine(setup) as engine:
                engine.validate_setup()
    show_window(setup)


def _run_headless(setup: Setup, seconds: float | None) -> None:
    with ExitStack() as stack:
        with _show_spinner():
            from ..live.engine import Engine

            engine = stack.enter_context(Engine(setup))
            engine.open(setup.source)
        with suppress(KeyboardInterrupt):
            _report_problems_until_done(engine, seconds)
    status = engine.status
    echo(
        f"Listened for {status.elapsed_s:.1f} s: {status.dropout_count} dropouts, "
        f"{status.skipped_s:.1f} s of analysis skipped, load {status.load:.0%}."
    )
    write_errors = [
        problem.text for problem in status.problems if problem.code in ("recording", "events")
    ]
    if status.failure or write_errors:
        raise InputError(status.failure or write_errors[0])


def _report_problems_until_done(engine: Engine, seconds: float | None) -> None:
    """Print each new problem until `seconds` elapse, the file ends or the stream fails."""
    echo(_describe_stream(engine.status))
    reported_codes: set[str] = set()
    is_cancelling = False
    while True:
        status = engine.status
        for problem in status.problems:
            if problem.code not in reported_codes:
                warn(problem.text)
        reported_codes = {problem.code for problem in status.problems}
        if (latency_ms := status.feedback_latency_ms) is not None and not is_cancelling:
            echo(f"Cancelling acoustic feedback with a round trip of {latency_ms:.1f} ms.")
        is_cancelling = latency_ms is not None
        ended = status.transport and not status.transport.playing
        if status.failure or ended or (seconds and status.elapsed_s >= seconds):
            return
        time.sleep(POLL_PERIOD_S)


def _describe_stream(status: Status) -> str:
    assert status.source is not None
    output = f" through {status.source.output}" if status.source.output else ""
    return (
        f"Listening to {status.source.file or status.source.input}{output} "
        f"at {status.sample_rate} Hz, with a total latency of {status.latency_ms:.1f} ms. "
        "Ctrl-C stops."
    )


def _show_spinner() -> AbstractContextManager[object]:
    from rich.console import Console

    return Console(stderr=True).status("Starting (the first time, compiling)")
