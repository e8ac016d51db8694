"""Where compiled kernels are cached, under a key that covers every module they can depend on.

numba's own key covers only the kernel's file, so an edit to an imported function would leave stale
machine code in use.
"""

import ast
import hashlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache, InTreeCacheLocator
from platformdirs import user_cache_path


class _Locator(InTreeCacheLocator):
    """Gives each version of a module and its dependencies a directory in the user's cache."""

    def __init__(self, function: Callable[..., Any], source_path: str) -> None:
        super().__init__(function, source_path)
        root = numba.config.CACHE_DIR or user_cache_path("cocktail-listener")
        self._directory = Path(root, _compute_source_digest(Path(source_path), function.__module__))

    @classmethod
    def from_function(cls, function: Callable[..., Any], source_path: str) -> Self:
        return cls(function, source_path)

    def get_cache_path(self) -> str:
        return str(self._directory)


class _CacheImplementation(CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class KernelCache(FunctionCache):
    """A corrupt entry is compiled again, and a cache that cannot be written is skipped."""

    _impl_class = _CacheImplementation

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling damaged bytes can raise any type
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, result)


@cache
def _compute_source_digest(path: Path, module_name: str) -> str:
    """Hash a module and all that it imports from its own top-level package, however indirectly."""
    sources: dict[str, bytes] = {}
    pending = [(path, module_name)]
    while pending:
        path, module_name = pending.pop()
        if module_name not in sources:
            sources[module_name] = path.read_bytes()
            pending += _find_dependencies(path, module_name)
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()[:16]


@cache
def _find_dependencies(path: Path, module_name: str) -> list[tuple[Path, str]]:
    package = module_name.split(".")[: None if path.name == "__init__.py" else -1]
    if not package:
        return []
    root = path.parents[len(package) - 1]
    dependencies = []
    for top_level, *parts in _list_imported_names(ast.parse(path.read_bytes()).body, package):
        base = root.joinpath(*parts)
        for candidate in (base.with_name(f"{base.name}.py"), base / "__init__.py"):
            if top_level == package[0] and candidate.is_file():
                dependencies.append((candidate, ".".join([top_level, *parts])))
    return dependencies


def _list_imported_names(statements: list[ast.stmt], package: list[str]) -> Iterator[list[str]]:
    """Absolute names, split at the dots. A kernel cannot see the imports inside a function."""
    for statement in statements:
        match statement:
            case ast.Import(names):
                yield from (alias.name.split(".") for alias in names)
            case ast.ImportFrom(module, names, level):
                parent = package[: len(package) + 1 - level] if level else []
                parent += module.split(".") if module else []
                yield parent
                yield from ([*parent, alias.name] for alias in names)
            case ast.If() | ast.Try() | ast.With() | ast.ExceptHandler():
                children: list[Any] = list(ast.iter_child_nodes(statement))
                yield from _list_imported_names(children, package)
