"""How arguments are parsed, and what is said when they cannot be."""

from collections.abc import Sequence
from typing import Any, Literal, get_args, get_origin

from cyclopts import App, CycloptsError, Parameter, exceptions

from oddsmith.errors import OddsmithError, suggest_nearest
from oddsmith.messages import LANGUAGES, Language, Message
from oddsmith.version import __version__

# By their panel of the help, each with the module that has its function.
COMMAND_PANELS = {
    "building": {
        "demo": "demo",
        "fit": "fit_commands",
        "update": "update_commands",
        "from-coefficients": "update_commands",
    },
    "using": {
        "score": "model_commands",
        "explain": "model_commands",
        "evaluate": "model_commands",
        "monitor": "model_commands",
        "export": "model_commands",
        "serve": "serve_command",
        "verify": "card_commands",
    },
    "scorecards": {
        "screen": "card_commands",
        "bins": "card_commands",
        "scorecard": "fit_commands",
        "strategy": "card_commands",
    },
    "articles": {
        "table-one": "paper_commands",
        "sample-size": "paper_commands",
        "equation": "paper_commands",
    },
}
COMMANDS = tuple(name for commands in COMMAND_PANELS.values() for name in commands)
LANGUAGE_FLAG = "--language"


def new_app(**settings: Any) -> App:
    return App(
        name="oddsmith",
        help_format="plaintext",
        version=__version__,
        default_parameter=Parameter(negative=(), json_list=False, json_dict=False),
        result_action="return_int_as_exit_code_else_zero",
        suppress_keyboard_interrupt=False,
        verbose=False,
        **settings,
    )


def take_language(arguments: Sequence[str]) -> tuple[Language | None, list[str]]:
    """The language, and the other arguments. It is taken first, since help and the parser's errors need it."""
    language: Language | None = None
    others = []
    remaining = iter(arguments)
    for argument in remaining:
        flag, has_value, value = argument.partition("=")
        if argument == "--":  # What follows is never a flag.
            others += [argument, *remaining]
        elif flag != LANGUAGE_FLAG:
            others.append(argument)
        elif (value := value if has_value else next(remaining, "")) in LANGUAGES:
            language = value
        elif value:
            raise _bad_choice(flag, value, LANGUAGES)
        else:
            raise OddsmithError("flag_needs_value", flag=flag)
    return language, others


def parse_error(error: CycloptsError) -> Exception:
    """The same error as a code with values. One that is too rare to have a phrase keeps cyclopts' words."""
    if isinstance(error.__cause__, OddsmithError):  # From a converter or a validator.
        return error.__cause__
    unused = error.unused_tokens or []
    match error:
        case exceptions.UnknownCommandError():
            kind = "unknown_flag" if unused[0].startswith("-") else "unknown_command"
            choices = Message("advice.commands", commands=COMMANDS)
            return OddsmithError(kind, suggest_nearest(unused[0], COMMANDS), choices, name=unused[0])
        case exceptions.UnknownOptionError(token=token):
            flag = token.keyword or token.value
            flags = [name for argument in error.argument_collection for name in argument.names]
            nearest = suggest_nearest(flag, [name for name in flags if name.startswith("--")])
            return OddsmithError("unknown_flag", nearest, name=flag)
        case exceptions.UnusedCliTokensError():
            return OddsmithError("too_many_arguments", arguments=unused)
        case exceptions.RepeatArgumentError(token=token):
            return OddsmithError("repeated_flag", flag=token.keyword)
        case exceptions.MissingArgumentError(argument=argument) if argument is not None:
            if argument.name.startswith("-"):
                return OddsmithError("flag_needs_value", flag=argument.name)
            command = " ".join(error.command_chain or ())
            return OddsmithError("missing_argument", command=command, name=argument.name)
        case exceptions.CoercionError(token=token, argument=argument) if token and argument is not None:
            return _bad_value(token.keyword or argument.name, token.value, error.target_type) or error
    return error


def _bad_value(flag: str, value: str, expected: Any) -> OddsmithError | None:
    if get_origin(expected) is Literal:
        return _bad_choice(flag, value, get_args(expected))
    if expected in (int, float, bool):
        return OddsmithError(f"flag_takes_{expected.__name__}", flag=flag, value=value)
    return None


def _bad_choice(flag: str, value: str, choices: Sequence[str]) -> OddsmithError:
    quoted = [f'"{choice}"' for choice in choices]
    nearest = suggest_nearest(value, choices)
    return OddsmithError("flag_takes_choice", nearest, flag=flag, value=value, choices=quoted)
