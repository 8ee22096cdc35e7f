"""The `oddsmith` command. Each subcommand is imported only when it is run."""

import gc
import signal
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from oddsmith.cli.output import BAD_INPUT, discard, note, showing_progress
from oddsmith.errors import OddsmithError, list_text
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
            return int(app(arguments, exit_on_error=False, print_error=False))
    except KeyboardInterrupt:
        note("Stopped.")
        return 128 + signal.SIGINT
    except BrokenPipeError:  # The reader of a table has all that it wants.
        discard(sys.stdout)
        return 0
    except (CycloptsError, OddsmithError, OSError, MemoryError) as error:
        note(f"Error: {_message(error)}", style="red")
        return BAD_INPUT


def _message(error: Exception) -> str:
    if isinstance(error, UnusedCliTokensError):
        advice = "Each option needs its name, such as --target, and a pattern of files needs quotes."
        return f"Too many arguments: {list_text(error.unused_tokens or ())}. {advice}"
    if isinstance(error, MemoryError):
        return "The computer ran out of memory. Use fewer rows or columns, or let fit stream with a lower --memory."
    return str(error)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # As an interrupt, a request to end also removes scratch files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Imports make many objects that live to the end. Collecting among them costs a tenth of a short run.
    gc.set_threshold(200_000)
    status = run(sys.argv[1:])
    if status == BAD_INPUT:
        discard(sys.stdout)  # What a full disk would not take must not fail again at exit.
    gc.freeze()
    sys.exit(status)
