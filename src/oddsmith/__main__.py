"""Starts the `oddsmith` command. It takes charge of interrupts before anything slow is imported."""

import _thread
import signal
import sys
import threading
import traceback
from types import FrameType

_RETRY_SECONDS = 0.02


def _interrupt(number: int, frame: FrameType | None) -> None:
    """Waits for an import to end, since compiled libraries turn an interrupt there into other errors or lose it."""
    files = (caller.f_code.co_filename for caller, _ in traceback.walk_stack(frame))
    if "<frozen importlib._bootstrap>" not in files:
        raise KeyboardInterrupt
    retry = threading.Timer(_RETRY_SECONDS, _thread.interrupt_main, [number])
    retry.daemon = True
    retry.start()


def main() -> None:
    # As an interrupt, a request to end also removes scratch files.
    numbers = [
        number for number in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(number) != signal.SIG_IGN
    ]
    try:
        for number in numbers:
            signal.signal(number, _interrupt)
        from oddsmith.cli.main import main as run_command

        run_command()
    except KeyboardInterrupt:  # It came before the command began, or as it ended.
        sys.exit(128 + signal.SIGINT)
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)


if __name__ == "__main__":
    main()
