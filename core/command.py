"""How every command starts and ends."""

import os
import signal
import sys

import typer

from hullspot.core.errors import HullspotError
from hullspot.core.progress import note

_READER_LEFT = 141  # As other tools end under `| head`: without a word, and with the code of SIGPIPE.


def new_app() -> typer.Typer:
    return typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def run_app(app: typer.Typer) -> None:
    """Run it, and turn a `HullspotError` into one message and exit code 1."""
    # Ending by an exception lets half-written drafts be removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app()
    except HullspotError as error:
        if isinstance(error.__cause__, BrokenPipeError) and "stdout" in str(error):
            # Python would try to flush stdout again as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(_READER_LEFT)
        note(f"error: {error}")
        sys.exit(1)
