"""The `oddsmith` command. Each subcommand is imported only when it is run."""

import gc
import os
import signal
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from oddsmith.cli.output import BAD_INPUT, note, showing_progress
from oddsmith.errors import OddsmithError
from oddsmith.version import __version__

COMMANDS = {
    "demo": "Run a worked example on data that comes with the package.",
    "fit": "Fit a model to a file, and write the model and its report.",
    "score": "Add probabilities, decisions and reasons to a file.",
    "explain": "Show why rows got their scores.",
    "evaluate": "Measure a saved model on rows with known outcomes.",
    "monitor": "Check new rows for drift. Exits with status 3 on an alarm.",
    "export": "Write a model as SQL, Python, ONNX or PMML.",
    "scorecard": "Build a credit scorecard, with bins and points.",
}

app = App(
    name="oddsmith",
    help="Logistic regression that you can defend.",
    help_format="plaintext",
    version=__version__,
    default_parameter=Parameter(negative=(), json_list=False, json_dict=False),
    result_action="return_int_as_exit_code_else_zero",
    suppress_keyboard_interrupt=False,
)
for _order, (_name, _summary) in enumerate(COMMANDS.items()):
    app.command(f"oddsmith.cli.{_name}:{_name}", name=_name, help=_summary, sort_key=_order)


def run(arguments: Sequence[str]) -> int:
    """The exit status of the command with these arguments."""
    try:
        with showing_progress():
            return int(app(arguments, exit_on_error=False))
    except CycloptsError:
        return BAD_INPUT
    except OddsmithError as error:
        note(f"Error: {error}", style="red")
        return BAD_INPUT
    except KeyboardInterrupt:
        note("Stopped.")
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # The reader has gone, as `head` does. This keeps Python's last flush from complaining.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # As an interrupt, a request to end also removes scratch files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Imports make many objects that live to the end. Collecting among them costs a tenth of a short run.
    gc.set_threshold(200_000)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
