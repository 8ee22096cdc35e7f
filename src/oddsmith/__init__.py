"""Logistic regression that its user can defend."""

# `__init__.pyi` is the one list of the public names. Type checkers read it instead of this file, and here each
# name is imported at first use, so that `import oddsmith` and the command's help are instant.

import ast
import os
from importlib import import_module
from pathlib import Path
from types import FunctionType

_FIRST_PROCESS = os.getpid()  # By which `process.py` knows a fork.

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
    found = getattr(import_module(module), name)
    if isinstance(found, FunctionType):
        found = import_module("oddsmith.api.forks").guard_function(found)
        found.__module__ = __name__  # Where pickle will find it.
    globals()[name] = found
    return found


def __dir__() -> list[str]:
    return __all__
