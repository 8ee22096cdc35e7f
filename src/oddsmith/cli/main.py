"""The `oddsmith` command. Each subcommand is imported only when it is run."""

import gc
import signal
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Group

from oddsmith.cli.help import HelpFormatter
from oddsmith.cli.output import BAD_INPUT, discard, note, show_progress, show_warnings
from oddsmith.cli.parsing import COMMAND_PANELS, new_app, parse_error, take_language
from oddsmith.errors import OddsmithError
from oddsmith.messages import Message, audience, say


def _command_app() -> App:
    app = new_app(
        help_formatter=HelpFormatter(), group_commands=Group("Parameters", sort_key=len(COMMAND_PANELS))
    )
    for place, (title, commands) in enumerate(COMMAND_PANELS.items()):
        panel = Group(title, sort_key=place)
        for order, (name, module) in enumerate(commands.items()):
            function = f"oddsmith.cli.{module}:{name.replace('-', '_')}"
            # The formatter replaces `help`. Without one, cyclopts would import every command for its docstring.
            app.command(
                function,
                name=name,
                help=name,
                help_formatter=HelpFormatter(name),
                group=panel,
                sort_key=order,
            )
    return app


app = _command_app()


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
