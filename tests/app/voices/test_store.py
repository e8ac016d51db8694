import json
import os
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from cocktail_listener.app.voices import VoiceStore, enroll
from cocktail_listener.dsp.errors import InputError

VERSION_1 = Path(__file__).parents[2] / "data" / "voices-version-1"
NAMES = ["Ada", "Bo", "Cy"]
# Blocks after writing half of a voice file, and reports that on stdout.
STALLED_SAVE = """
import dataclasses, pathlib, sys, time
from cocktail_listener.app.voices import VoiceStore

def stall(path, content, write=pathlib.Path.write_bytes):
    write(path, content[: len(content) // 2])
    print("saving", flush=True)
    time.sleep(600)

pathlib.Path.write_bytes = stall
store = VoiceStore(sys.argv[1])
store.add(dataclasses.replace(store.load()[2], name=sys.argv[2]), overwrite=True)
"""


@pytest.fixture(scope="module")
def voices(clips):
    return [enroll(name, clip, 16_000) for name, clip in zip(NAMES, clips, strict=True)]


@pytest.fixture
def store(tmp_path, voices):
    store = VoiceStore(tmp_path / "voices")
    for voice in voices:
        store.add(voice)
    return store


def load_names(store):
    return [voice.name for voice in VoiceStore(store.directory).load()]


def list_files(store):
    return sorted(store.directory.glob("*.voice"))


def test_store_round_trips_voices(store, voices):
    for loaded, voice in zip(store.load(), voices, strict=True):
        assert loaded.name == voice.name
        np.testing.assert_array_equal(loaded.print, voice.print)
        np.testing.assert_allclose(loaded.speech, voice.speech, atol=2**-15)


def test_load_creates_no_directory():
    store = VoiceStore()
    assert store.load() == []
    assert not store.directory.exists()


@pytest.mark.parametrize("name", ["Zoë Ó Briain", "../../a/b", "李雷", "Nan", "[red]7 of 9", "CON"])
def test_add_accepts_any_name(store, voices, name):
    store.add(replace(voices[0], name=name))
    assert load_names(store) == [*NAMES, name]
    assert [path.name for path in store.directory.parent.iterdir()] == ["voices"]


def test_lookup_normalises_unicode(store):
    store.rename("Ada", "Zo\u00eb")
    store.remove("Zoe\u0308")
    assert load_names(store) == ["Bo", "Cy"]


def test_store_rejects_duplicate_name(store, voices):
    with pytest.raises(InputError, match="already called 'Bo'"):
        store.add(replace(voices[0], name="Bo"))
    with pytest.raises(InputError, match="already called 'Bo'"):
        store.rename("Ada", "Bo")
    np.testing.assert_array_equal(store.load()[1].print, voices[1].print)


def test_rename_and_overwrite_keep_priority_and_wearer_flag(store, voices):
    store.reorder(["Cy", "Ada"])
    store.mark_wearer("Cy")
    store.rename("Cy", "Me")
    store.add(replace(voices[0], name="Me"), overwrite=True)
    store.add(replace(voices[0], name="Di"))
    assert load_names(store) == ["Me", "Ada", "Bo", "Di"]
    assert [voice.wearer for voice in store.load()] == [True, False, False, False]
    np.testing.assert_array_equal(store.load()[0].print, voices[0].print)


def test_unknown_name_error_lists_enrolled_names(store):
    with pytest.raises(InputError, match=r"'Di' .*Ada, Bo, Cy"):
        store.reorder(["Cy", "Di"])
    assert load_names(store) == NAMES


def test_remove_deletes_speech(store):
    for name in NAMES:
        store.remove(name)
    assert sum(path.stat().st_size for path in store.directory.iterdir()) < 100


@pytest.mark.skipif(
    os.name != "posix", reason="Windows keeps the user's directory private by itself"
)
def test_store_is_readable_by_owner_only(store):
    store.reorder(["Bo"])
    assert not any(
        path.stat().st_mode & 0o077 for path in [store.directory, *store.directory.iterdir()]
    )


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[:-500], lambda b: b[:50_000] + bytes([b[50_000] ^ 1]) + b[50_001:]],
    ids=["empty", "truncated", "bit flip"],
)
def test_corrupt_voice_is_reported_and_removable(store, damage):
    path = list_files(store)[1]
    path.write_bytes(damage(path.read_bytes()))
    assert [voice.name for voice in store.load()] == ["Ada", "Cy"]
    assert store.damaged == [(path, "it is damaged")]
    store.remove(path.name)
    assert not path.exists()


@pytest.mark.parametrize("content", [b"", b"\xff{", b"7", b"[[]]"])
def test_corrupt_order_file_loses_no_voice(store, content):
    (store.directory / "order.json").write_bytes(content)
    assert load_names(store) == NAMES


def test_newer_file_version_is_not_modified(store):
    path = list_files(store)[0]
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("voice.json", json.dumps({"version": 2}))
    before = path.read_bytes()
    store.reorder(["Cy"])
    assert "newer version" in store.damaged[0].reason
    assert path.read_bytes() == before


def test_stale_embedding_is_recomputed_and_saved(store, voices):
    store.add(replace(voices[0], weights="other", print=np.ones(7, np.float32)), overwrite=True)
    assert store.load(refresh=False)[0].is_stale
    assert store.load()[0].print @ voices[0].print > 0.999
    assert not store.load(refresh=False)[0].is_stale


def test_released_store_opens_and_is_embedded_again(tmp_path, voices):
    store = VoiceStore(shutil.copytree(VERSION_1, tmp_path / "old"))
    john, linda = store.load()
    assert [(john.name, john.wearer), (linda.name, linda.wearer)] == [
        ("Jón/me", True),
        ("LJ", False),
    ]
    embeddings = np.array([voice.print for voice in voices])
    assert [(embeddings @ old.print).argmax() for old in (john, linda)] == [1, 0]


@pytest.mark.parametrize("name", ["Di", "Ada"], ids=["new", "overwrite"])
def test_kill_during_write_loses_no_voice(store, voices, name):
    command = [sys.executable, "-c", STALLED_SAVE, store.directory, name]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        first_line = process.stdout.readline()
        process.kill()
    assert first_line == "saving\n"
    assert [v.print.tolist() for v in store.load()] == [v.print.tolist() for v in voices]
    assert not store.damaged
    store.remove("Cy")  # takes the lock that the dead process held, and deletes its temporary file
    assert len(list_files(store)) == 2


def test_concurrent_writers_cannot_add_same_name(store, voices):
    def add(_):
        VoiceStore(store.directory).add(replace(voices[0], name="Di"))

    with ThreadPoolExecutor(4) as pool:
        failures = [job.exception() for job in [pool.submit(add, i) for i in range(4)]]
    assert failures.count(None) == 1
    assert len(list_files(store)) == 4


def test_store_rejects_file_as_directory(store):
    with pytest.raises(InputError, match="not a directory"):
        VoiceStore(list_files(store)[0]).load()
