"""Results go to standard output; notes and progress go to standard error."""

import os
import re
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from rich.console import Console

from oddsmith.errors import OddsmithWarning
from oddsmith.messages import Message, say
from oddsmith.progress import listen

BAD_INPUT = 2
ALARM = 3
# The seconds before the first line of progress, so that quick work shows none, and between the later ones.
_TERMINAL_PACE = (1.0, 0.2)
_LOG_PACE = (3.0, 10.0)
# A file or a pipe has no width, and tables read best unfolded.
_PIPED_WIDTH = 140
_ERASE_LINE = "\r\x1b[K"
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def discard(stream: IO[str]) -> None:
    """For a stream that takes no more: the run goes on to its own exit status, and the last flush is quiet."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class _Console(Console):
    """Never takes users' text for markup, nor a reader that has gone, as `head` does, for a failure."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(markup=False, highlight=False, emoji=False, **settings)

    def on_broken_pipe(self) -> None:
        discard(self.file)


def show(result: Any) -> None:
    """Print anything that rich can render."""
    _progress.clear()
    console = _Console()
    if not console.is_terminal:
        console.width = max(console.width, _PIPED_WIDTH)
    console.print(result)


def note(text: str, style: str | None = None) -> None:
    """Control characters from a user's file are shown as escapes, so that they cannot drive the terminal."""
    text = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
    _progress.clear()
    _Console(stderr=True, soft_wrap=True).print(text, style=style)


def note_written(*paths: Path | None) -> None:
    """Standard output, which is "-", is not worth a note."""
    if files := [path for path in paths if path and str(path) != "-"]:
        note(say("cli.wrote", paths=files))


@contextmanager
def show_warnings() -> Iterator[None]:
    """Ours become notes, each once and without the line of source that Python would add."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", OddsmithWarning)
        show_other = warnings.showwarning
        shown: set[str] = set()

        def show_warning(message: Warning | str, *details: Any, **keywords: Any) -> None:
            if not isinstance(message, OddsmithWarning):
                show_other(message, *details, **keywords)
            elif str(message) not in shown:
                shown.add(str(message))
                note(str(message), style="yellow")

        warnings.showwarning = show_warning
        yield


def show_json(result: Any) -> None:
    """Tables become lists of rows, and findings gain their message. NaN and infinity become null."""
    import msgspec  # Here, like Finding, so that --help does not wait for it.

    from oddsmith.findings import Finding

    def to_plain(value: Any) -> Any:
        if isinstance(value, Finding):
            return {name: getattr(value, name) for name in ("code", "severity", "columns", "message")}
        if isinstance(value, dict):
            return {key: to_plain(member) for key, member in value.items()}
        if isinstance(value, list | tuple):
            return list(map(to_plain, value))
        return value.to_dicts() if hasattr(value, "to_dicts") else value

    content = msgspec.json.encode(
        to_plain(result), enc_hook=lambda value: value.tolist() if hasattr(value, "tolist") else str(value)
    )
    show_bytes(msgspec.json.format(content) + b"\n")


def show_bytes(content: bytes) -> None:
    """For what is UTF-8 whatever the terminal uses."""
    _progress.clear()
    try:
        sys.stdout.flush()
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        discard(sys.stdout)


@dataclass(frozen=True)
class TaskProgress:
    """How far a task is, as `progress.announce` gave it."""

    task: Message
    done: int
    total: int | None
    unit: str

    def continues(self, earlier: "TaskProgress") -> bool:
        return vars(self.task) == vars(earlier.task) and self.done >= earlier.done

    def line(self, seconds: float) -> str:
        if not self.done or seconds <= 0:
            return say("cli.progress.waiting", task=self.task, seconds=seconds)
        count = (
            say("cli.progress.done_of", done=self.done, total=self.total) if self.total else f"{self.done:,}"
        )
        parts = [f"{count} {say(f'unit.{self.unit}')}" if self.unit else count]
        if self.unit == "rows":
            parts.append(say("cli.progress.rate", rate=self.done / seconds))
        if self.total:
            remaining = max(0, self.total - self.done)
            parts.append(say("cli.progress.left", seconds=remaining * seconds / self.done))
        return say("cli.progress.line", task=self.task, parts=say("cli.progress.separator").join(parts))


class _ProgressLine:
    """One line that is rewritten on a terminal, or an occasional line in a log."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._latest: TaskProgress | None = None
        self._start = 0.0
        self._is_on_screen = False

    def hear(self, task: Message, done: int, total: int | None, unit: str) -> None:
        progress = TaskProgress(task, done, total, unit)
        if self._latest is None or not progress.continues(self._latest):
            self._start = time.monotonic()
        self._latest = progress

    def draw(self) -> None:
        with self._lock:
            if self._latest is not None:
                line = self._latest.line(time.monotonic() - self._start)
                self._is_on_screen = sys.stderr.isatty()
                text = _ERASE_LINE + line if self._is_on_screen else line + "\n"
                print(text, end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        with self._lock:
            if self._is_on_screen:
                print(_ERASE_LINE, end="", file=sys.stderr, flush=True)
            self._latest = None
            self._is_on_screen = False


_progress = _ProgressLine()


@contextmanager
def show_progress() -> Iterator[None]:
    finished = threading.Event()
    delay, interval = _TERMINAL_PACE if sys.stderr.isatty() else _LOG_PACE

    def keep_drawing() -> None:
        wait = delay
        while not finished.wait(wait):
            _progress.draw()
            wait = interval

    threading.Thread(target=keep_drawing, daemon=True).start()
    try:
        with listen(_progress.hear):
            yield
    finally:
        finished.set()
        _progress.clear()
