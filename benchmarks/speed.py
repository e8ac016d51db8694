"""Times every feature through every interface, against SciPy's bare filterbank in the same run.

    python benchmarks/speed.py [stages] [listener] [commands] [start] [hour]

live.py times the audio callback, and window.py the window. Run it on an idle machine.
"""

import os
import subprocess
import sys
import time
from contextlib import chdir
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
import soxr
from cochlea import create_scipy_filterbank

from cocktail_listener.app import Listener, enroll
from cocktail_listener.assets import DEFAULT_HEAD, DEMO
from cocktail_listener.dsp.cochlea import Cochlea
from cocktail_listener.dsp.constants import ANALYSIS_SAMPLE_RATE, FRAME_LENGTH
from cocktail_listener.dsp.formats.audio_reader import read_audio
from cocktail_listener.dsp.formats.sofa import read_sofa
from cocktail_listener.dsp.spatial.room import Room
from cocktail_listener.dsp.spatial.spatialiser import Spatialiser
from cocktail_listener.dsp.spectral_pathway import SpectralPathway
from cocktail_listener.models.extractors import create_track_extractors
from cocktail_listener.models.geometries import load_average_head
from cocktail_listener.models.imager import Imager
from cocktail_listener.models.locator import Locator

COCKTAIL = Path(sys.executable).with_name("cocktail")
CLIP_PATHS = sorted(Path(__file__).resolve().parents[1].glob("tests/data/*-1.flac"))
AZIMUTHS_DEG = (5, 50, -40)
SAMPLE_RATES, DURATIONS_S, BLOCK_SIZES = (16_000, 48_000), (1, 60), (128, 8192)


@cache
def make_mixture(sample_rate, duration_s):
    """Three simultaneous talkers in a simulated room, looped."""
    spatialiser = Spatialiser(read_sofa(DEFAULT_HEAD).resample(16_000).equalise(), Room(0.3))
    clips = [read_audio(path)[0][:, 0] for path in CLIP_PATHS]
    mixture = np.float32(sum(map(spatialiser.spatialise, clips, AZIMUTHS_DEG, strict=True)))
    return np.resize(soxr.resample(mixture, 16_000, sample_rate), (duration_s * sample_rate, 2))


@cache
def measure_baseline_ms():
    run_filterbank, audio = create_scipy_filterbank(), make_mixture(48_000, 8)
    return min(measure_cost_ms(run_filterbank, audio, 48_000, len(audio)) for _ in range(3))


def measure_cost_ms(process, audio, sample_rate, block_size):
    """Processor time for each second of audio."""
    blocks = audio[: len(audio) - len(audio) % block_size].reshape(-1, block_size, 2)
    start = time.process_time()
    for block in blocks:
        process(block)
    return 1000 * (time.process_time() - start) * sample_rate / (block_size * len(blocks))


def print_costs(
    name, create, sample_rates=SAMPLE_RATES, block_sizes=BLOCK_SIZES, durations=DURATIONS_S, gain=1
):
    """`create(sample_rate)` returns a function that takes blocks. Each cell uses a new one."""
    for sample_rate in sample_rates:
        warm_up = make_mixture(sample_rate, 2)
        measure_cost_ms(create(sample_rate), warm_up, sample_rate, block_sizes[0])
        cells = []
        for duration_s, block_size in product(durations, block_sizes):
            audio = make_mixture(sample_rate, duration_s) * gain
            cost_ms = measure_cost_ms(create(sample_rate), audio, sample_rate, block_size)
            ratio = measure_baseline_ms() / cost_ms
            cells.append(f"{duration_s} s in {block_size}s: {cost_ms:.1f} ms ({ratio:.2f}x)")
        print(f"{name}, {sample_rate // 1000} kHz".ljust(44), *cells, sep="  ", flush=True)


def time_stages():
    def create_track_extractor(_sample_rate):
        bank = create_track_extractors()
        return lambda block: bank.process(block, [5.0], load_average_head())

    def create_imager(_sample_rate):
        imager = Imager()
        return lambda block: (imager.process(block[:, 0].copy()), imager.image)

    print_costs("Cochlea", lambda sample_rate: Cochlea(sample_rate).process)
    for name, create in {
        "Locator": lambda _: Locator().process,
        "Imager": create_imager,
        "One talker's extractor": create_track_extractor,
        "One talker's F0 and formants": lambda _: SpectralPathway().process,
    }.items():
        print_costs(name, create, [ANALYSIS_SAMPLE_RATE], [FRAME_LENGTH])


def time_listener():
    voices = [enroll(path.stem, *read_audio(path)) for path in CLIP_PATHS]

    def create_listener(sample_rate, targets=None):
        listener = Listener(sample_rate, voices)
        listener.attend(targets)
        return listener.process

    print_costs("Listener.process", create_listener)
    one_cell = [48_000], [480], [20]
    print_costs("Three targets", lambda rate: create_listener(rate, AZIMUTHS_DEG), *one_cell)
    for name, gain in ("60 dB down", 1e-3), ("At 1e-30", 1e-30), ("Silence", 0):
        print_costs(name, create_listener, *one_cell, gain)


def run_command(*command, environment=None):
    """The wall-clock time in seconds, and the peak memory in megabytes."""
    start = time.monotonic()
    child = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, command)
    return time.monotonic() - start, usage.ru_maxrss / 1024


def time_commands():
    for sample_rate, duration_s in product(SAMPLE_RATES, DURATIONS_S):
        soundfile.write("in.wav", make_mixture(sample_rate, duration_s), sample_rate)
        suffix = f"{sample_rate}-{duration_s}"
        commands = {
            "process": "process in.wav out.wav",
            "process --stems": f"process in.wav --stems stems-{suffix}",
            "process --plot": "process in.wav --plot plot.png",
            "mix": f"mix mix.wav in.wav@30 in.wav@-30 --reverb 0.5 --rate {sample_rate}",
            "score": "score out.wav in.wav",
            "features": f"features in.wav --out features-{suffix}",
        }
        if duration_s > 3:
            commands["voices add"] = f"voices add voice-{suffix} in.wav --voices voices"
        times = [f"{n} {run_command(COCKTAIL, *c.split())[0]:.1f} s" for n, c in commands.items()]
        print(f"{duration_s} s at {sample_rate // 1000} kHz:", ", ".join(times), flush=True)


def time_start():
    import_s, _ = min(
        run_command(sys.executable, "-c", "import numba, scipy.signal") for _ in "123"
    )
    help_s, _ = min(run_command(COCKTAIL, "--help") for _ in "123")
    print(f"import numba, scipy.signal: {import_s:.2f} s; cocktail --help: {help_s:.2f} s")
    samples, sample_rate = read_audio(DEMO)
    soundfile.write("short.wav", samples[sample_rate : 2 * sample_rate], sample_rate)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").absolute())}
    command = COCKTAIL, "process", "short.wav", "out.wav"
    first, *later = (run_command(*command, environment=environment) for _ in range(4))
    for name, (elapsed_s, megabytes) in {"compiling": first, "cached": min(later)}.items():
        ratio = elapsed_s / import_s
        print(f"process on 1 s, {name}: {elapsed_s:.1f} s ({ratio:.1f}x), {megabytes:.0f} MB")


def time_hour():
    for minutes in (6, 60):
        with soundfile.SoundFile("long.wav", "w", 48_000, 2) as file:
            for _ in range(minutes):
                file.write(make_mixture(48_000, 60))
        elapsed_s, megabytes = run_command(COCKTAIL, "process", "long.wav", "out.wav")
        print(f"cocktail process, {minutes} min: {elapsed_s:.0f} s, {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    functions = time_stages, time_listener, time_commands, time_start, time_hour
    parts = {function.__name__.removeprefix("time_"): function for function in functions}
    print(f"SciPy's filterbank: {measure_baseline_ms():.1f} ms for each second of audio")
    with TemporaryDirectory() as directory, chdir(directory):
        for name in sys.argv[1:] or parts:
            parts[name]()
