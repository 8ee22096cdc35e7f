"""Results go to standard output; notes and progress go to standard error."""

import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import msgspec
from rich.console import Console

from oddsmith.findings import Finding
from oddsmith.messages import Language, Message
from oddsmith.progress import listening

BAD_INPUT = 2
ALARM = 3
_QUIET_SECONDS = 1.0
_LOG_SECONDS = 10.0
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
        console.width = max(console.width, 140)
    console.print(result)


def note(text: str, style: str | None = None) -> None:
    """Control characters from a user's file are shown as escapes, so that they cannot drive the terminal."""
    text = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
    _progress.clear()
    _Console(stderr=True, soft_wrap=True).print(text, style=style)


def show_json(result: Any, language: Language = "en") -> None:
    """Tables become lists of rows, and findings gain their message. NaN and infinity become null."""

    def plain(value: Any) -> Any:
        if isinstance(value, Finding):
            return {
                "code": value.code,
                "severity": value.severity,
                "columns": value.columns,
                "message": value.text(language),
            }
        if isinstance(value, dict):
            return {key: plain(own) for key, own in value.items()}
        if isinstance(value, list | tuple):
            return [plain(own) for own in value]
        return value.to_dicts() if hasattr(value, "to_dicts") else value

    content = msgspec.json.encode(
        plain(result), enc_hook=lambda value: value.tolist() if hasattr(value, "tolist") else str(value)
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


class _Progress:
    """One line that is rewritten on a terminal, or an occasional line in a log. Quick work shows nothing."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._state: tuple[str, int, int | None, str] | None = None
        self._began = 0.0
        self._drawn = False

    def hear(self, message: Message, done: int, total: int | None, unit: str) -> None:
        task = message.text()
        if self._state is None or self._state[0] != task or done < self._state[1]:
            self._began = time.monotonic()
        self._state = (task, done, total, unit)

    def draw(self) -> None:
        with self._lock:
            if self._state is not None:
                line = progress_line(*self._state, time.monotonic() - self._began)
                self._drawn = sys.stderr.isatty()
                print(
                    f"\r\x1b[K{line}" if self._drawn else line,
                    end="" if self._drawn else "\n",
                    file=sys.stderr,
                    flush=True,
                )

    def clear(self) -> None:
        with self._lock:
            if self._drawn:
                print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            self._state, self._drawn = None, False


_progress = _Progress()


def progress_line(task: str, done: int, total: int | None, unit: str, seconds: float) -> str:
    if not done or seconds <= 0:
        return f"{task}... {seconds:.0f} s"
    parts = [f"{done:,}{f' of {total:,}' if total else ''} {unit}".strip()]
    if unit == "rows":
        parts.append(f"{done / seconds:,.0f} rows/s")
    if total:
        parts.append(f"{max(0, total - done) * seconds / done:.0f} s left")
    return f"{task}: {', '.join(parts)}"


@contextmanager
def showing_progress() -> Iterator[None]:
    finished = threading.Event()
    first, then = (_QUIET_SECONDS, 0.2) if sys.stderr.isatty() else (3 * _QUIET_SECONDS, _LOG_SECONDS)

    def keep_drawing() -> None:
        wait = first
        while not finished.wait(wait):
            _progress.draw()
            wait = then

    threading.Thread(target=keep_drawing, daemon=True).start()
    try:
        with listening(_progress.hear):
            yield
    finally:
        finished.set()
        _progress.clear()
