"""The check that an optional extra is installed."""

from importlib.util import find_spec

from ...dsp.errors import InputError


def require_extra(extra: str, *modules: str) -> None:
    """Raise an `InputError` that names `extra` unless all of `modules` are installed."""
    if missing := [module for module in modules if not find_spec(module)]:
        raise InputError(
            f"This needs the `{extra}` extra ({', '.join(missing)} is not installed). "
            f'In the project\'s directory, run: pip install ".[{extra}]"'
        )
