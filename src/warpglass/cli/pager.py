"""Long output on a terminal goes through the user's pager."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, cast

UNPAGED = "warpglass.unpaged"
"""Set in click's `meta` by a command that runs others in a row."""

# Quit if it fits one screen, pass colours on, cut long lines rather than fold them, and leave the text shown.
_LESS_OPTIONS = "FRSX"


def _pager_command() -> list[str]:
    import shlex
    import shutil

    try:
        command = shlex.split(os.environ.get("PAGER", "less"))
    except ValueError:
        return []
    return command if command and shutil.which(command[0]) and os.environ.get("TERM") != "dumb" else []


@contextmanager
def paged(terminal: BinaryIO) -> Iterator[BinaryIO]:
    """A stream into $PAGER, or into less; the terminal itself if PAGER is empty or names no program."""
    command = _pager_command()
    if not command:
        yield terminal
        return
    import subprocess

    if command == ["less"]:
        command.append("-R")
    pager = subprocess.Popen(command, stdin=subprocess.PIPE, env={"LESS": _LESS_OPTIONS, **os.environ})
    pipe = cast(BinaryIO, pager.stdin)
    try:
        yield pipe
    finally:
        with suppress(BrokenPipeError):
            pipe.close()
        while pager.returncode is None:
            with suppress(KeyboardInterrupt):  # It is meant for the pager, which stays open.
                pager.wait()
