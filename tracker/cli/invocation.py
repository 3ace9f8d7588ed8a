"""The context shared by the subcommands: options, settings and output."""

import argparse
import errno
import os
import sys
from collections.abc import Callable
from contextlib import suppress
lazy import json

from msgspec.structs import replace

from tracker.core.i18n.messages import Translatable, _
from tracker.engine.ruleset import Ruleset
from tracker.presentation.translator import Translator, get_translator
from tracker.session.encounter_loader import LoadedEncounter, load_encounter_file
from tracker.storage.directories import AppDirectories
from tracker.storage.files import describe_os_error, parse_user_path, write_new_file
from tracker.storage.settings import Settings


class Invocation:
    """One run of the `tracker` command, with its parsed options and its output streams."""

    def __init__(
        self, options: argparse.Namespace, directories: AppDirectories, settings: Settings, translate: Translator
    ) -> None:
        self.options = options
        self.directories = directories
        self.settings = settings
        self.translate = translate
        # An output error is recorded, not raised, so that a script still writes its save after a broken pipe.
        self.has_output_failed = False

    def write_stdout(self, text: str) -> None:
        self._try_stdout_operation(lambda: sys.stdout.write(text))

    def flush_stdout(self) -> None:
        self._try_stdout_operation(sys.stdout.flush)

    def _try_stdout_operation(self, operation: Callable[[], object]) -> None:
        """Call `operation` unless standard output has already failed. On `OSError`, set `has_output_failed`."""
        if self.has_output_failed:
            return
        try:
            operation()
        except OSError as error:
            self.has_output_failed = True
            # Without this redirection, Python reports the error again when it flushes at exit.
            with suppress(OSError, ValueError):
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # a closed pipe is EINVAL on Windows
                self.print_warning(_("The output could not be written, since {cause}.", cause=describe_os_error(error)))

    def print_message(self, message: Translatable) -> None:
        self.write_stdout(self.translate(message) + "\n")

    def print_json(self, data: dict[str, object]) -> None:
        self.write_stdout(json.dumps(data) + "\n")

    def print_warning(self, message: Translatable) -> None:
        """Print `message` to standard error, ignoring write errors."""
        with suppress(OSError):
            print(self.translate(message), file=sys.stderr)

    def write_to_file_or_stdout(self, text: str) -> None:
        """Write `text` to the new file named by `--output`, or to standard output without that option."""
        if self.options.output:
            write_new_file(parse_user_path(self.options.output), text)
        else:
            self.write_stdout(text)

    def set_translator_ruleset(self, ruleset: Ruleset) -> None:
        self.translate = get_translator(self.translate.language, ruleset)

    def open_encounter(self, file_name: str) -> LoadedEncounter:
        """Load `file_name` with the `--rules` and `--seed` options, and switch the translator to its ruleset."""
        seed: int | None = self.options.seed
        loaded = load_encounter_file(self.directories, parse_user_path(file_name), self.options.rules, seed)
        self.set_translator_ruleset(loaded.state.ruleset)
        return loaded if seed is None else replace(loaded, state=loaded.state.with_seed(seed))

    def open_encounter_and_print_notices(self, file_name: str) -> LoadedEncounter:
        """Load `file_name` for a non-interactive subcommand, and print its recovery notices as warnings."""
        loaded = self.open_encounter(file_name)
        for notice in loaded.recovery_notices:
            self.print_warning(notice)
        return loaded
