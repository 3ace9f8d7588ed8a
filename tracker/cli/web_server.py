"""The `tracker watch --web` subcommand, and the save watcher that it shares with `tracker watch`."""

import gc
import os
import sys

from tracker.cli.invocation import Invocation
from tracker.core.i18n.messages import _
from tracker.session.save_watcher import SaveWatcher
from tracker.storage.files import parse_user_path
from tracker.web.process import CHILD_PROCESS_ENV_VAR, render_qr_code
lazy from tracker.web import address, server

_ANSI_BLACK_ON_WHITE = "\x1b[30;107m"
_ANSI_RESET = "\x1b[0m"


def create_save_watcher(invocation: Invocation) -> SaveWatcher:
    """Return a watcher for the given file or, if none is given, for the encounter currently being played."""
    options = invocation.options
    path = None
    if options.file:
        invocation.open_encounter(options.file)  # raises for an unreadable file, which the watcher would wait for
        path = parse_user_path(options.file)
    return SaveWatcher(
        invocation.directories, path, invocation.translate.language, invocation.settings.theme, options.rules
    )


def serve_player_view(invocation: Invocation) -> int:
    """Print the URL of the players' view, serve it until the server stops, and return the exit code."""
    options = invocation.options
    settings = invocation.settings
    watcher = create_save_watcher(invocation)
    token = address.load_or_create_token(invocation.directories)
    port = settings.web_port if options.port is None else options.port
    host = options.host or settings.web_host
    has_gm_connection = CHILD_PROCESS_ENV_VAR in os.environ
    with address.create_listening_socket(host, port) as listener:
        url = address.build_page_url(listener, token)
        invocation.write_stdout(f"{url}\n")
        if not has_gm_connection:
            if sys.stdout.isatty():
                invocation.write_stdout(
                    "".join(f"{_ANSI_BLACK_ON_WHITE}{row}{_ANSI_RESET}\n" for row in render_qr_code(url))
                )
            invocation.print_message(_("The players open this address, on the same network. Ctrl+C stops it."))
        invocation.flush_stdout()
        gc.enable()
        server.run_server(server.create_app(watcher, token, host, has_gm_connection=has_gm_connection), listener)
    return 0
