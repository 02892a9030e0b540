"""One run of a command that reads its input as a stream: `push` and `header`."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

import click

from warpglass.cli.output import open_output
from warpglass.cli.status import Incomplete, tell
from warpglass.containers import dumps
from warpglass.containers.files import identity
from warpglass.driver import sources
from warpglass.errors import Error
from warpglass.views.progress import Progress

_MOST_MESSAGES_SHOWN = 20


class Streaming:
    def __init__(self, name: str, source: io.BufferedReader, output: BinaryIO) -> None:
        self.source, self._name, self._output = source, name, output
        self._size_bytes = os.fstat(source.fileno()).st_size if source.seekable() else 0
        self.progress = Progress("warpglass")
        self.messages, self.failed = 0, False

    def warn(self, message: str) -> None:
        self.messages += 1
        if self.messages <= _MOST_MESSAGES_SHOWN:
            self.progress.clear()
            tell("warpglass", f"{self._name}: {message}")

    def complain(self, message: str) -> None:
        """The job goes on, and ends with status 2."""
        self.failed = True
        self.warn(message)

    def text(self) -> Iterator[str]:
        if (text := dumps.as_text(self.source)) is None:
            raise Error("is binary, and --encode reads the text that this command prints")
        if self._output.isatty():
            raise click.UsageError("The result is binary, so -o must name a file.")
        return text

    def write(self, chunks: Iterable[str | bytes]) -> None:
        size_bytes = self._size_bytes
        if self._output.isatty():
            self.progress.leave_terminal()
        for chunk in chunks:
            self._output.write(chunk.encode() if isinstance(chunk, str) else chunk)
            done = size_bytes and not self.source.closed and self.source.tell()
            self.progress.show(f"reading {self._name}", done / size_bytes if done else None)


@contextmanager
def streaming(file: str, output: str | None) -> Iterator[Streaming]:
    path = None if file == "-" else file
    with sources.opened(path) as source, open_output(output, [identity(os.fstat(source.fileno()))]) as stream:
        run = Streaming(sources.name_of(path), source, stream)
        try:
            yield run
        finally:
            run.progress.clear()
    if run.messages > _MOST_MESSAGES_SHOWN:
        tell("warpglass", f"{run.messages - _MOST_MESSAGES_SHOWN:,} more messages are not shown")
    if run.failed:
        raise Incomplete
