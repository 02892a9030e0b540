"""Progress on standard error. Short work shows none, and does not pay for importing rich."""

import sys
import time
from typing import TYPE_CHECKING

from warpglass.views.safe import printable

if TYPE_CHECKING:
    import rich.progress

_BAR_AFTER_SECONDS = 0.7
_BAR_EVERY_SECONDS = 0.2
_LINE_EVERY_SECONDS = 5.0


class Progress:
    """A bar on a terminal. Elsewhere, with `lines`, a plain line now and then."""

    def __init__(self, program: str, *, lines: bool = True) -> None:
        self._program, self._terminal = program, sys.stderr.isatty()
        self._wanted = self._terminal or lines
        # Time spent waiting for a pager must not count, or the bar would be drawn over the pager's screen.
        self._clock = time.process_time if self._terminal else time.monotonic
        self._due = self._clock() + (_BAR_AFTER_SECONDS if self._terminal else _LINE_EVERY_SECONDS)
        self._bar: rich.progress.Progress | None = None

    def show(self, activity: str, fraction: float | None = None) -> None:
        if not self._wanted or self._clock() < self._due:
            return
        if self._terminal:
            bar = self._bar = self._bar or _start_bar()
            total = None if fraction is None else 1
            text = printable(activity)
            bar.update(bar.task_ids[0], description=text, completed=fraction, total=total, refresh=True)
        else:
            share = "" if fraction is None else f" ({fraction:.0%})"
            print(f"{self._program}: {printable(activity)}{share}", file=sys.stderr, flush=True)
        self._due = self._clock() + (_BAR_EVERY_SECONDS if self._terminal else _LINE_EVERY_SECONDS)

    def leave_terminal(self) -> None:
        """Results are about to scroll by where the bar would be."""
        self.clear()
        self._wanted = self._wanted and not self._terminal

    def clear(self) -> None:
        """Take the bar off the screen, before a message or at the end."""
        if self._bar:
            self._bar.stop()
            self._bar = None


def _start_bar() -> "rich.progress.Progress":
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task("", total=None)
    bar.start()
    return bar
