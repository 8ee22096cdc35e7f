import signal
import subprocess
import sys

import pytest

from tests.support import GERMAN

# The signal comes in the midst of an import, which turns an interrupt into another error, as compiled modules do.
SCRIPT = """
import runpy, signal, sys, time

class Finder:
    def find_spec(self, name, *_):
        if name == {module!r}:
            sys.meta_path.remove(self)
            try:
                signal.raise_signal({number})
                time.sleep(0.05)
            except KeyboardInterrupt:
                raise ImportError(name)

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Finder())
runpy.run_module("oddsmith", run_name="__main__")
"""


@pytest.mark.parametrize(
    ("module", "number"), [("cyclopts", signal.SIGINT), ("numpy", signal.SIGINT), ("polars", signal.SIGTERM)]
)
def test_an_interrupt_during_start_up_ends_quietly(tmp_path, module, number):
    arguments = ["fit", GERMAN, "--target", "creditability", "--event", "bad"]
    script = SCRIPT.format(module=module, number=int(number))
    run = subprocess.run(
        [sys.executable, "-c", script, *arguments], cwd=tmp_path, capture_output=True, text=True
    )
    assert (run.returncode, "Traceback" in run.stderr, list(tmp_path.iterdir())) == (130, False, [])
