"""The argument parser and its translated help."""

import argparse
import gettext
import os
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from tracker import __version__
from tracker.core.dice.answers import DiceMode
from tracker.core.i18n.messages import Message, _
from tracker.presentation.recap.markup import MARKUP_FORMATS
from tracker.presentation.translator import GETTEXT_DOMAIN, LANGUAGE_NAMES, LOCALE_DIRECTORY, Translator

SUBCOMMAND_SUMMARIES = {
    "run": _("run a script of commands with no screen, and print the journal"),
    "show": _("print an encounter’s state"),
    "watch": _("show the players’ view, live"),
    "recap": _("print the story of a campaign"),
    "rules": _("list the rulesets, or print one to start house rules from"),
}
# argparse translates its messages in the current text domain. Listing them here adds them to this project's catalog.
_ARGPARSE_MESSAGES = (
    _("usage: "),
    _("positional arguments"),
    _("options"),
    _("show this help message and exit"),
    _("%(prog)s: error: %(message)s\n"),
    _("argument %(argument_name)s: %(message)s"),
    _("unrecognized arguments: %s"),
    _("the following arguments are required: %s"),
    _("expected one argument"),
    _("invalid choice: %(value)r (choose from %(choices)s)"),
    _("invalid %(type)s value: %(value)r"),
)
_OPTIONS_WITH_VALUE = (
    "--rules", "--seed", "--dice", "--lang", "--load", "--save", "--output", "--format", "--scene", "--host", "--port",
)  # fmt: skip


def find_language_option(arguments: Sequence[str]) -> str | None:
    """Return the language that `--lang` selects in `arguments`. It is read before parsing, to translate the help."""
    tokens = [token for argument in arguments for token in argument.split("=", 1)]
    for option, value in pairwise(tokens):
        if option == "--lang" and value in LANGUAGE_NAMES:
            return value
    return None


def parse_command_line(arguments: Sequence[str], translate: Translator) -> argparse.Namespace:
    """Return the options in `arguments`, including `subcommand`. Also sets the process's gettext language."""
    os.environ["LANGUAGE"] = translate.language
    gettext.bindtextdomain(GETTEXT_DOMAIN, str(LOCALE_DIRECTORY))
    gettext.textdomain(GETTEXT_DOMAIN)
    subcommand, remaining_arguments = _split_subcommand(list(arguments))
    options = _build_parser(subcommand, translate).parse_args(remaining_arguments)
    options.subcommand = subcommand
    if subcommand == "watch" and (options.host is not None or options.port is not None):
        options.web = True
    return options


def _split_subcommand(arguments: list[str]) -> tuple[str, list[str]]:
    """Return the subcommand in `arguments`, or "" if there is none, and the remaining arguments.

    Options may precede the subcommand. Any other first positional argument is the file to open.
    """
    for index, argument in enumerate(arguments):
        is_option_value = index > 0 and arguments[index - 1] in _OPTIONS_WITH_VALUE
        if argument.startswith("-") or is_option_value:
            continue
        if argument in SUBCOMMAND_SUMMARIES:
            return argument, arguments[:index] + arguments[index + 1 :]
        break
    return "", arguments


def _format_subcommand_list(translate: Translator) -> str:
    return "\n".join(f"tracker {name:6} {translate(summary)}" for name, summary in SUBCOMMAND_SUMMARIES.items())


def _build_parser(subcommand: str, translate: Translator) -> argparse.ArgumentParser:
    description = SUBCOMMAND_SUMMARIES.get(subcommand, _("A combat tracker whose clock does the bookkeeping."))
    parser = argparse.ArgumentParser(
        prog=f"tracker {subcommand}".strip(),
        description=translate(description),
        epilog=None if subcommand else _format_subcommand_list(translate),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    file_metavar = translate(_("FILE"))
    name_metavar = translate(_("NAME"))

    def add_argument(name: str, help_text: Message, **kwargs: Any) -> None:
        parser.add_argument(name, help=translate(help_text), **kwargs)

    add_argument("--version", _("print the version"), action="version", version=f"tracker {__version__}")
    if subcommand == "run":
        add_argument("script", _("a file of commands, or - for standard input"), metavar="SCRIPT")
        add_argument("--load", _("start from this encounter"), metavar=file_metavar)
        add_argument("--save", _("write the result here; otherwise nothing is written"), metavar=file_metavar)
        add_argument("--keep-going", _("go on after a refused command"), action="store_true")
    elif subcommand == "rules":
        add_argument("name", _("a ruleset’s name or file"), metavar=name_metavar, nargs="?")
    elif subcommand in ("show", "recap"):
        add_argument("file", _("a save, an encounter or a roster"), metavar=file_metavar)
    else:
        add_argument(
            "file",
            _("a save, an encounter or a roster; by default, the last one played"),
            metavar=file_metavar,
            nargs="?",
        )
    if subcommand in ("run", "show"):
        add_argument(
            "--json", _("print only JSON, a line for each state, odds, check or forecast"), action="store_true"
        )
    if subcommand == "recap":
        add_argument("--players", _("leave out what the players’ view hides"), action="store_true")
        add_argument("--format", _("default: markdown"), choices=list(MARKUP_FORMATS), default="markdown")
        add_argument("--scene", _("only this scene: its number, or “last”"), metavar="N")
    if subcommand in ("recap", "rules"):
        add_argument("--output", _("write to this new file, in UTF-8"), metavar=file_metavar)
    if subcommand == "watch":
        add_argument("--web", _("serve it to the browsers of the local network"), action="store_true")
        add_argument("--host", _("the address to serve on; default: this machine’s"), metavar="H")
        add_argument("--port", _("the port to serve on; 0 takes any free one"), metavar="N", type=int)
    add_argument("--rules", _("the ruleset of a new encounter, by name or file"), metavar=name_metavar)
    add_argument("--seed", _("repeatable dice"), metavar="N", type=int)
    dice_modes = [mode.value for mode in DiceMode]
    add_argument(
        "--dice", _("which dice are rolled at the table and typed in: none, the party’s, all"), choices=dice_modes
    )
    add_argument("--lang", _("default: the setting, else the system’s language"), choices=list(LANGUAGE_NAMES))
    return parser
