"""The `oddsmith` command. Each subcommand is imported only when it is run."""

import gc
import signal
import sys
from collections.abc import Sequence

from cyclopts import CycloptsError

from oddsmith.cli.help import HelpFormatter
from oddsmith.cli.output import BAD_INPUT, discard, note, show_progress, show_warnings
from oddsmith.cli.parsing import COMMANDS, new_app, parse_error, take_language
from oddsmith.errors import OddsmithError
from oddsmith.messages import Message, audience, say

_MODULES = {"demo": "demo", "serve": "serve_command", "fit": "fit_commands", "scorecard": "fit_commands"}
_MODULES |= dict.fromkeys(("update", "from-coefficients"), "update_commands")
_MODULES |= dict.fromkeys(("table-one", "sample-size", "equation"), "paper_commands")
_MODULES |= dict.fromkeys(("screen", "bins", "strategy", "verify"), "card_commands")

app = new_app(help_formatter=HelpFormatter())
for _order, _name in enumerate(COMMANDS):
    # The formatter replaces `help`. Without one, cyclopts would import every command for its docstring.
    _function = f"oddsmith.cli.{_MODULES.get(_name, 'model_commands')}:{_name.replace('-', '_')}"
    app.command(_function, name=_name, help=_name, help_formatter=HelpFormatter(_name), sort_key=_order)


def run(arguments: Sequence[str]) -> int:
    """The exit status of the command with these arguments."""
    before = audience.language, audience.command_line
    audience.language = None
    audience.command_line = True
    try:
        audience.language, arguments = take_language(arguments)
        with show_progress(), show_warnings():
            return int(app(arguments, exit_on_error=False, print_error=False))
    except KeyboardInterrupt:
        note(say("cli.stopped"))
        return 128 + signal.SIGINT
    except BrokenPipeError:  # The reader of a table has all that it wants.
        discard(sys.stdout)
        return 0
    except (CycloptsError, OddsmithError, OSError, MemoryError) as error:
        note(say("cli.error", error=_reason(error)), style="red")
        return BAD_INPUT
    finally:
        audience.language, audience.command_line = before


def _reason(error: Exception) -> Exception | Message:
    if isinstance(error, CycloptsError):
        return parse_error(error)
    return Message("cli.out_of_memory") if isinstance(error, MemoryError) else error


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Imports make many objects that live to the end. Collecting among them costs a tenth of a short run.
    gc.set_threshold(200_000)
    status = run(sys.argv[1:])
    if status == BAD_INPUT:
        discard(sys.stdout)  # What a full disk would not take must not fail again at exit.
    gc.freeze()
    sys.exit(status)
