import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile

ROOT = Path(__file__).parent.parent
DIRECTORIES = ("app", "assets", "dsp", "models")


def list_files(root):
    paths = (
        path
        for directory in DIRECTORIES
        for path in (root / directory).rglob("*")
        if path.is_file()
    )
    return {path.relative_to(root) for path in paths if "__pycache__" not in path.parts}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The directory of an installed wheel, built from a copy so that the checkout stays clean."""
    source, target = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("installed")
    for directory in DIRECTORIES:
        shutil.copytree(ROOT / directory, source / directory)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-compile"]
    install = [sys.executable, "-m", "pip", "install", *offline, "--target", target, source]
    subprocess.run(install, check=True)
    return target


def test_wheel_contains_every_module_and_asset(installed):
    assert list_files(installed / "cocktail_listener") == list_files(ROOT)


def test_installed_command_runs_outside_checkout(installed, tmp_path, clip_files):
    def run_command(*command):
        environment = os.environ | {"PYTHONPATH": str(installed)}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    assets_directory = run_command(
        sys.executable, "-c", "from cocktail_listener import assets; print(assets.DIRECTORY)"
    )
    assert assets_directory.startswith(str(installed))
    run_command(
        installed / "bin/cocktail", "mix", "out.flac", f"{clip_files[0]}@-30", "--reverb", "0.3"
    )
    assert soundfile.read(tmp_path / "out.flac")[0].shape == (8 * 48_000, 2)
