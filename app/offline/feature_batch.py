"""Maps many recordings to their feature files."""

import os
from collections.abc import Iterable
from pathlib import Path

from ...dsp.errors import InputError
from ...dsp.formats.atomic_write import check_outputs
from .batch import find_recordings


def plan_feature_files(sources: Iterable[Path], output_directory: Path) -> dict[Path, Path]:
    """Return each recording's `.npz` path.

    A source directory's layout is reproduced in `output_directory`, under that directory's name.
    """
    targets: dict[Path, Path] = {}
    for source in sources:
        root = Path(os.path.abspath(source))  # noqa: PTH100, as a symlink keeps its own name
        for path in find_recordings(root) if root.is_dir() else [root]:
            target = output_directory.resolve() / f"{path.relative_to(root.parent)}.npz"
            targets.setdefault(path, target)
    owners: dict[Path, Path] = {}
    for path, target in targets.items():
        if owners.setdefault(target, path) != path:
            raise InputError(
                f"{owners[target]} and {path} would share {target}: give their directories"
            )
    check_outputs(targets.values(), targets)
    return targets
