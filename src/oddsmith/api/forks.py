"""In a fork that has lost polars' threads, rows are scored by a fresh process and all else is refused."""

import contextlib
import io
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from functools import cache, wraps
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

from oddsmith.errors import OddsmithError
from oddsmith.messages import default_language
from oddsmith.process import has_lost_threads, is_forked
from oddsmith.result_tables import for_caller

F = TypeVar("F", bound=Callable[..., Any])
C = TypeVar("C", bound=type)

_NEEDS_NO_THREADS = {"threshold", "cutoff", "statistics", "load", "set_language", "set_output", "connect"}
_SINGLE_ROW_OPTIONS = {"unseen", "intervals", "level", "language"}
_GUARDED = "_is_fork_guarded"
_START = """
import pickle, sys
sys.path[:] = pickle.load(sys.stdin.buffer)
from oddsmith.api.scoring_process import serve
serve()
"""


def guard_function(function: F) -> F:
    """An error in place of a call that would never return."""
    if function.__name__ in _NEEDS_NO_THREADS or hasattr(function, _GUARDED):
        return function

    @wraps(function)
    def guarded(*args: Any, **keywords: Any) -> Any:
        if has_lost_threads():
            raise OddsmithError("forked", call=function.__name__)
        return for_caller(function(*args, **keywords), is_data=function.__name__ == "read")

    setattr(guarded, _GUARDED, True)
    return cast(F, guarded)


def guard_methods(cls: C) -> C:
    """Guards the public methods and properties of a class and of its bases."""
    for owner in cls.__mro__[:-1]:
        for name, member in list(vars(owner).items()):
            if isinstance(member, FunctionType) and not name.startswith("_"):
                setattr(owner, name, guard_function(member))
            elif isinstance(member, property) and member.fget and not name.startswith("_"):
                setattr(owner, name, member.getter(guard_function(member.fget)))
    return cls


def works_after_fork(method: F) -> F:
    """For a method that needs only the model's record and the rows that it is given."""

    @wraps(method)
    def forwarded(self: Any, data: Any, *args: Any, **keywords: Any) -> Any:
        if not is_forked() or _is_plain_row(self, method.__name__, data, keywords) or not has_lost_threads():
            return for_caller(method(self, data, *args, **keywords), is_data=True)
        if isinstance(data, str) and data == "-":  # The other process has another standard input.
            raise OddsmithError("forked", call=method.__name__)
        call = method.__name__, (data, *args), keywords
        request = pickle.dumps(self._record), default_language(), Path.cwd(), call
        return for_caller(_scoring_process(os.getpid()).ask(request), is_data=True)

    setattr(forwarded, _GUARDED, True)
    return cast(F, forwarded)


def _is_plain_row(model: Any, name: str, data: Any, keywords: Mapping[str, Any]) -> bool:
    """Whether `predict` will score it without a table, and so without threads."""
    is_one_row = name == "predict" and isinstance(data, Mapping) and keywords.keys() <= _SINGLE_ROW_OPTIONS
    return (
        is_one_row
        and not model._record.design.has_text
        and model._state.predictor.score_row(data, None) is not None
    )


class _SerialPickler(pickle.Pickler):
    """polars joins a frame's chunks on its threads before it is pickled, so they are joined here instead."""

    def reducer_override(self, value: Any) -> Any:
        polars = sys.modules.get("polars")
        if polars and isinstance(value, polars.LazyFrame):
            raise OddsmithError("forked", call="LazyFrame.collect")
        if polars and isinstance(value, polars.DataFrame):
            return polars.DataFrame, (value.get_columns(),)
        if polars and isinstance(value, polars.Series) and value.n_chunks() > 1:
            return value.rechunk().__reduce_ex__(pickle.DEFAULT_PROTOCOL)
        return NotImplemented


def pickled(value: object) -> bytes:
    _SerialPickler(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()


class _ScoringProcess:
    """Started at the first question. It ends when this process does, which closes its input."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None

    def ask(self, request: object) -> Any:
        question = pickled(request)
        with self._lock:
            try:
                answer = self._exchange(question)
            except BaseException as error:
                self._end()  # Or the next question would get this one's answer.
                if isinstance(error, EOFError | BrokenPipeError | pickle.UnpicklingError):
                    raise OddsmithError("scoring_process_ended") from error
                raise
        result = pickle.loads(answer)
        if isinstance(result, Exception):
            raise result
        return result

    def _exchange(self, question: bytes) -> bytes:
        messages: list[object] = [question]
        if self._child is None:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-c", _START], stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
            messages.insert(0, sys.path)
        assert self._child.stdin and self._child.stdout
        for message in messages:
            pickle.dump(message, self._child.stdin)
        self._child.stdin.flush()
        return cast(bytes, pickle.load(self._child.stdout))

    def _end(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            with contextlib.suppress(BrokenPipeError), child:
                child.kill()


@cache
def _scoring_process(process: int) -> _ScoringProcess:
    return _ScoringProcess()
