"""Progress and notes, on stderr."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import TypeVar

T = TypeVar("T")
_FIRST_LOG_S, _LOG_EVERY_S = 5, 60


def note(message: str) -> None:
    print(f"{message}\n", end="", file=sys.stderr, flush=True)  # In one piece, as threads may share it.


def with_progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield the items under a bar with the time left. A log file gets no bar."""
    if not sys.stderr.isatty():
        yield from items
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield from bar.track(items, total, description=description)


@contextmanager
def status_lines(lines: Callable[[], list[str]]) -> Iterator[None]:
    """Keep lines up to date at the foot of a terminal. A log file gets them once a minute."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        console = Console(stderr=True)
        with Live(
            console=console, get_renderable=lambda: Text("\n".join(lines())), transient=True, redirect_stdout=False
        ):
            yield
        return
    ended = Event()

    def log() -> None:
        wait_s = _FIRST_LOG_S
        while not ended.wait(wait_s):
            for line in lines():
                note(line)
            wait_s = _LOG_EVERY_S

    (thread := Thread(target=log, name="hullspot-status", daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
