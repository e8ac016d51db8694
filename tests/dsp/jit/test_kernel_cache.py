import subprocess
import sys

import pytest

HEADER = "from cocktail_listener.dsp.jit.compiler import kernel\n"


@pytest.mark.parametrize(
    ("statement", "call"),
    [
        ("from .sub.inner import inner", "inner()"),
        ("from .sub import reexported", "reexported()"),
        ("from . import sub", "sub.reexported()"),
        ("import package.sub.inner as module", "module.inner()"),
    ],
)
def test_kernel_cache_detects_edit_to_imported_kernel(statement, call, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    package = tmp_path / "package"
    (package / "sub").mkdir(parents=True)
    (package / "sub/__init__.py").write_text("from .inner import inner as reexported")
    (package / "outer.py").write_text(f"{HEADER}{statement}\n@kernel\ndef outer(): return {call}")
    for expected in ("1", "22"):
        (package / "sub/inner.py").write_text(f"{HEADER}@kernel\ndef inner(): return {expected}")
        command = [sys.executable, "-c", "from package.outer import outer; print(outer())"]
        assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == expected
    assert len(list((tmp_path / "cache").rglob("outer.outer*.nbi"))) == 2


def run_module_kernel(directory):
    (directory / "module.py").write_text(f"{HEADER}@kernel\ndef get_value(): return 7")
    command = [sys.executable, "-c", "import module; print(module.get_value())"]
    return subprocess.check_output(command, cwd=directory, text=True).strip()


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_kernel_cache_rebuilds_empty_file(pattern, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    run_module_kernel(tmp_path)
    [path] = (tmp_path / "cache").rglob(pattern)
    path.write_bytes(b"")
    assert run_module_kernel(tmp_path) == "7"
    assert path.stat().st_size > 0


def test_kernel_runs_when_cache_is_unwritable(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file/cache"))
    assert run_module_kernel(tmp_path) == "7"
