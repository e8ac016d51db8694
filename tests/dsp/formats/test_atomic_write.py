import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from cocktail_listener.dsp.errors import InputError
from cocktail_listener.dsp.formats.atomic_write import atomic_write, check_extension, check_outputs

NOBODY_UID = 65534


@pytest.fixture
def existing_path(tmp_path):
    (tmp_path / "old.txt").write_text("old")
    return tmp_path / "old.txt"


def replace_text(path):
    with atomic_write(path) as temporary_path:
        temporary_path.write_text("new")


def test_atomic_write_replaces_file_only_on_completion(existing_path):
    with atomic_write(existing_path) as temporary_path:
        temporary_path.write_text("new")
        assert existing_path.read_text() == "old"
    assert existing_path.read_text() == "new"
    assert list(existing_path.parent.iterdir()) == [existing_path]


def test_atomic_write_preserves_mode(existing_path):
    existing_path.chmod(0o600)
    replace_text(existing_path)
    assert existing_path.stat().st_mode & 0o777 == 0o600


def test_atomic_write_preserves_symlink(existing_path):
    link = existing_path.with_name("link.txt")
    link.symlink_to(existing_path)
    replace_text(link)
    assert link.is_symlink()
    assert existing_path.read_text() == "new"


@pytest.mark.parametrize("create_file", [Path.mkdir, os.mkfifo])
def test_atomic_write_rejects_special_file(tmp_path, create_file):
    create_file(tmp_path / "a")
    with pytest.raises(InputError, match="directory, pipe or device"):
        replace_text(tmp_path / "a")


@contextmanager
def drop_root_privileges():
    """Root may write anywhere."""
    user = os.getuid()
    os.setresuid(user or NOBODY_UID, user or NOBODY_UID, user)
    try:
        yield
    finally:
        os.setresuid(user, user, user)


def test_atomic_write_rejects_read_only_directory(existing_path):
    existing_path.parent.chmod(0o555)
    with pytest.raises(InputError, match="Permission denied"), drop_root_privileges():
        replace_text(existing_path)
    assert existing_path.read_text() == "old"


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_check_outputs_rejects_link_to_input(existing_path, link):
    link(existing_path.with_name("link.txt"), existing_path)
    with pytest.raises(InputError, match="would overwrite the input"):
        check_outputs([existing_path.with_name("link.txt")], [existing_path])


def test_check_outputs_rejects_aliased_outputs(tmp_path):
    (tmp_path / "alias").symlink_to(tmp_path)
    check_outputs([tmp_path / "a.wav", None, tmp_path / "alias/b.wav"], [None])
    with pytest.raises(InputError, match="would overwrite the other output"):
        check_outputs([tmp_path / "a.wav", tmp_path / "alias/a.wav"], [])


@pytest.mark.parametrize("path", [None, Path("a.RTTM"), Path("a.b.textgrid")])
def test_check_extension_accepts_any_case(path):
    check_extension(path, "labels", [".rttm", ".TextGrid"])


@pytest.mark.parametrize("name", ["a.jsonl", "a", "a.rttm.bak"])
def test_check_extension_lists_valid_extensions(name):
    with pytest.raises(InputError, match=r"for labels must be \.rttm, \.txt or \.TextGrid$"):
        check_extension(Path(name), "labels", [".rttm", ".txt", ".TextGrid"])
