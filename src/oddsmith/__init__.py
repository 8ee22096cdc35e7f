"""Logistic regression that its user can defend."""

# `__init__.pyi` is the one list of the public names. Type checkers read it instead of this file, and here each
# name is imported at first use, so that `import oddsmith` and the command's help are instant.

import ast
from importlib import import_module
from pathlib import Path

_MODULES = {
    alias.name: statement.module
    for statement in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(statement, ast.ImportFrom)
    for alias in statement.names
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> object:
    if not (module := _MODULES.get(name)):
        raise AttributeError(f"module 'oddsmith' has no attribute {name!r}")
    globals()[name] = getattr(import_module(module), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
