"""The examples of the manual and of the released manual run, and the manual's links resolve."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from cocktail_listener.app.cli import commands
from tests.app.live.fixtures import jack_server, loopback  # noqa: F401

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RELEASED_PAGES = sorted(ROOT.glob("tests/data/released/manual/*.md"))
NEEDS_DEVICE_OR_CORPUS = {"listen", "devices", "train", "reproduce"}


def read_examples(page, language):
    pattern = rf"^```{language}\n(.*?)^```"
    return "\n".join(re.findall(pattern, page.read_text("utf-8"), re.M | re.S))


def read_commands(page):
    lines = read_examples(page, "sh").replace("\\\n", "").splitlines()
    invocations = [shlex.split(line, comments=True) for line in lines]
    return [
        words[1:]
        for words in invocations
        if len(words) > 1 and words[0] == "cocktail" and words[1] not in NEEDS_DEVICE_OR_CORPUS
    ]


def parametrise_pages(has_examples):
    pages = [page for page in PAGES + RELEASED_PAGES if has_examples(page)]
    ids = [f"{'released-' * (page in RELEASED_PAGES)}{page.name}" for page in pages]
    return pytest.mark.parametrize("page", pages, ids=ids)


@pytest.fixture
def workspace(tmp_path, monkeypatch, clip_files, clips, spatialise):
    """The working directory, with the files that the examples assume."""
    monkeypatch.chdir(tmp_path)
    for name in ("ada", "ada-alone", "ada-later"):
        shutil.copy(clip_files[0], f"{name}.wav")
    shutil.copy(clip_files[1], "ben.wav")
    shutil.copy(ROOT / "docs/examples/turn_towards.py", "mine.py")
    shutil.copy(ROOT / "tests/data/released/events.jsonl", "talk.jsonl")
    Path("ears.csv").write_text("frequency,left,right\n250,20,25\n1000,30,35\n4000,50,55\n")
    Path("recordings").mkdir()
    mixture = spatialise(clips[0], 30) + spatialise(clips[1], -45)
    for name in ("party.wav", "talk.wav", "recordings/party.wav"):
        soundfile.write(name, mixture, 16_000)


@parametrise_pages(lambda page: read_examples(page, "python"))
def test_python_examples_run_in_order(page, workspace, qapp, request):
    source, names = read_examples(page, "python"), {"block": np.zeros((480, 2), np.float32)}
    if "scarlett" in source:  # the manual's audio interface
        request.getfixturevalue("loopback")
        source = source.replace('input="scarlett"', 'input="mics"').replace("scarlett", "phones")
    exec(source, names)
    if page.name == "python.md":
        assert names["leftmost"].azimuth == pytest.approx(55, abs=10)
        assert [voice.name for voice in names["listener"].voices] == ["Ada"]
        assert Path("demo.png").stat().st_size > 10_000


@parametrise_pages(read_commands)
def test_command_examples_run_in_order(page, workspace):
    for arguments in read_commands(page):
        result = CliRunner().invoke(commands, arguments, catch_exceptions=False)
        assert result.exit_code == 0, (arguments, result.output)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_to_files_and_headings(page):
    broken = []
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        if not path.exists() or (anchor and anchor not in list_anchors(path)):
            broken.append(f"{target}#{anchor}")
    assert broken == []


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
